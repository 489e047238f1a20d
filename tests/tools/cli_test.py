"""The program as its users meet it. $HOLDFAST names the binary."""

import csv
import json
import math
import os
import re
import resource
import shutil
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

PROGRAM = os.environ["HOLDFAST"]
GOLDEN = Path(__file__).parent.parent / "golden"
TINY = GOLDEN / "tiny"
PICTURE = TINY / "d0/test/c1/0.png"
SMALL = ["--device", "cpu", "--threads", "1", "--precision", "fp32", "--width", "8", "--epochs", "3"]


def read_model(path):
    raw = path.read_bytes()
    (length,) = struct.unpack("<Q", raw[:8])
    return json.loads(raw[8 : 8 + length]), raw[8 + length :]


def write_model(path, header, data):
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


class ProgramTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.out = self.folder / "run"

    def attempt(self, *words, limit=None):
        return subprocess.run(
            [PROGRAM, *map(str, words)],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=120,
            preexec_fn=limit and (lambda: resource.setrlimit(limit[0], (limit[1], limit[1]))),
        )

    def succeed(self, *words):
        done = self.attempt(*words)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done

    def train_words(self, *more):
        return ["train", "--data", TINY, "--out", self.out, *SMALL, *more]

    def train(self, *more):
        self.succeed(*self.train_words(*more))
        return json.loads((self.out / "results.json").read_text())

    def assert_fails(self, words, status, *mentions, limit=None):
        done = self.attempt(*words, limit=limit)
        self.assertEqual(done.returncode, status, done.stderr)
        errors = [line for line in done.stderr.splitlines() if line.startswith("holdfast: ")]
        self.assertEqual(errors, done.stderr.splitlines()[-1:])
        for text in mentions:
            self.assertIn(str(text), errors[0])
        return done

    def steps(self):
        with (self.out / "steps.csv").open(newline="") as file:
            return list(csv.DictReader(file))


class Training(ProgramTest):
    def test_a_run_folder_holds_results_steps_and_model(self):
        done = self.succeed(*self.train_words("--variant", "paper", "--epochs", 4, "--domains", "d2, d0"))
        self.assertIn("dare (paper variant)", done.stderr)
        self.assertIn("last accuracy", done.stdout)
        names = {"results.json", "steps.csv", "model.safetensors", "checkpoint.safetensors"}
        self.assertEqual({file.name for file in self.out.iterdir()}, names)

        results = json.loads((self.out / "results.json").read_text())
        self.assertEqual((results["domains"], results["test_counts"]), (["d2", "d0"], [8, 8]))
        matrix = results["accuracy_matrix"]
        self.assertEqual(results["last_accuracy"], sum(matrix[1]) / 2)
        self.assertEqual(results["bwt"], matrix[1][0] - matrix[0][0])
        resolved = {"lr": 0.06, "alpha": 0.5, "irs-sigma": 1, "image-size": "16x16", "augment": "crop-flip"}
        self.assertEqual({name: results["options"][name] for name in resolved}, resolved)

        steps = self.steps()
        self.assertEqual(
            [(row["epoch"], row["stage"][:3]) for row in steps[4:]],
            [("0", "div"), ("1", "ada"), ("2", "ref"), ("3", "div"), ("3", "ref")],
        )
        for row in steps:
            terms = [float(value) for value in list(row.values())[5:] if value]
            self.assertAlmostEqual(float(row["loss"]), sum(terms), places=4)

    def test_the_stored_options_repeat_the_run(self):
        options = self.train("--method", "darepp", "--batch-size", 3, "--seed", 4)["options"]
        first = (self.out / "model.safetensors").read_bytes()
        config = self.folder / "again.toml"
        config.write_text("".join(f"{name} = {json.dumps(value)}\n" for name, value in options.items() if value != ""))
        self.succeed("train", "--config", config, "--out", self.folder / "again")
        self.assertEqual((self.folder / "again/model.safetensors").read_bytes(), first)

    def test_a_flag_beats_a_config_file_as_windows_saves_it(self):
        config = self.folder / "a.toml"
        config.write_bytes(b'\xef\xbb\xbflr = 0.02\r\nbatch_size = 4\r\nbeta = 1\r\ndomains = ["d1", "d0"]\r\n')
        options = self.train("--config", config, "--beta", 0.3)["options"]
        self.assertEqual([options[name] for name in ("lr", "batch-size", "beta", "domains")], [0.02, 4, 0.3, "d1,d0"])

    def test_a_head_that_does_not_fit_is_replaced_or_kept(self):
        data = self.folder / "data"
        shutil.copytree(TINY, data, ignore=shutil.ignore_patterns("c3"))
        for head, outputs in (("classes", 3), ("keep", 4)):
            shutil.rmtree(self.out, ignore_errors=True)
            self.train("--data", data, "--init", GOLDEN / "init-small-stem.safetensors", "--head", head)
            row = json.loads(self.succeed("predict", self.out, PICTURE, "--json").stdout)
            self.assertEqual(len(row["logits"]), outputs)
            self.assertEqual(row["class"], f"c{max(range(3), key=row['logits'].__getitem__)}")

    def test_uneven_classes_get_balanced_accuracy_and_recall(self):
        self.assertNotIn("recall", self.succeed(*self.train_words("--out", self.folder / "even")).stdout)
        data = shutil.copytree(TINY, self.folder / "data")
        (data / "d2/test/c1/0.png").unlink()
        shutil.rmtree(data / "d2/test/c3")
        done = self.succeed(*self.train_words("--data", data, "--epochs", 20, "--class-weights", "balanced"))
        self.assertRegex(done.stdout, r"last balanced accuracy(.|\n)*\nc3 .* -\n")
        results = json.loads((self.out / "results.json").read_text())
        c0, c1, c2, c3 = results["recall"][2]
        self.assertIsNone(c3)
        self.assertAlmostEqual(results["accuracy_matrix"][2][2], (2 * c0 + c1 + 2 * c2) / 5)
        self.assertAlmostEqual(results["balanced_accuracy_matrix"][2][2], (c0 + c1 + c2) / 3)

    def test_joint_learns_all_domains_at_once(self):
        results = self.train("--method", "joint", "--batch-size", 24)
        (row,) = results["accuracy_matrix"]
        self.assertEqual((len(row), len(self.steps()), results["bwt"], results["domains_learnt"]), (3, 3, None, 3))
        self.assertAlmostEqual(results["last_accuracy"], sum(row) / 3)

    def test_replay_cures_most_of_the_forgetting_on_the_demo(self):
        bwt = {}
        for method in ("sgd", "dare"):
            self.succeed("train", "--data", "demo", "--method", method, "--out", self.folder / method)
            bwt[method] = json.loads((self.folder / method / "results.json").read_text())["bwt"]
        self.assertLess(bwt["sgd"], -0.3)
        self.assertGreater(bwt["dare"], bwt["sgd"] + 0.2)


class BadInput(ProgramTest):
    def test_bad_options_are_named_before_anything_is_written(self):
        init = GOLDEN / "init-small-stem.safetensors"
        for words, *mentions in [
            (["--epoch", 3], "--epoch;", "--epochs"),
            (["--dropout", 0.1], "--dropout; see holdfast train --help"),
            (["--epochs", 0], "--epochs"),
            (["--lr", "fast"], "--lr", "fast"),
            (["--lr"], "--lr"),
            (["--init", "--lr", 0.1], "--init"),
            (["--method", "dear"], "--method", "dare|"),
            (["--method", "sgd", "--alpha", 1], "--alpha", "sgd"),
            (["--ema-rate", 0.5], "--ema-rate", "dare++"),
            (["--image-size", "32x"], "--image-size"),
            (["--device", "gpu"], "--device"),
            (["--init", init, "--width", 16], "--width", init),
            (["--init", init, "--stem", "imagenet"], "--stem", init),
            (["stray"], "stray"),
        ]:
            with self.subTest(words):
                done = self.assert_fails(self.train_words(*words), 2, *mentions)
                self.assertEqual(len(done.stderr.splitlines()), 1)
                self.assertFalse(self.out.exists())
        self.assert_fails(self.train_words("--batch-size", 1, "--image-size", 8), 2, "--batch-size")
        self.assert_fails(["train", "--out", self.out], 2, "--data")
        self.assert_fails(["train", "--data", TINY], 2, "--out")
        self.assert_fails(["trian"], 2, "train")

    def test_bad_files_are_named_before_anything_is_written(self):
        data, config = self.folder / "data", self.folder / "a.toml"
        shutil.copytree(TINY, data)
        (data / "d1/train/c2/0.png").write_bytes(PICTURE.read_bytes()[:100])
        done = self.attempt(*self.train_words("--data", data))
        self.assertEqual(done.returncode, 1)
        self.assertIn("d1/train/c2/0.png", done.stderr)
        self.assert_fails(self.train_words("--data", self.folder / "absent"), 1, "absent")
        self.assert_fails(self.train_words("--init", PICTURE), 1, PICTURE)
        self.assert_fails(self.train_words("--device", "cuda:99"), 1, "--device cuda:99")
        self.assert_fails(self.train_words("--config", config), 1, config)
        for text, mention in (("lr = 0.1\nbeta 3", "line 2"), ("[train]\nlr = 1", "line 1"), ("btea = 1", "beta")):
            config.write_text(text)
            self.assert_fails(self.train_words("--config", config), 2, config, mention)
        self.assertFalse(self.out.exists())

    def test_an_earlier_run_is_never_overwritten(self):
        self.train()
        before = {file: file.read_bytes() for file in self.out.iterdir()}
        self.assert_fails(self.train_words(), 2, self.out, "resume")
        self.assert_fails(self.train_words("--out", self.out / "steps.csv/below"), 2, "--out")
        self.assertEqual({file: file.read_bytes() for file in self.out.iterdir()}, before)


class Trouble(ProgramTest):
    def test_a_nan_names_step_and_term_and_leaves_the_last_model(self):
        # The adaptation stage, and so this weight, first comes in the second domain.
        self.train("--domains", "d0", "--adaptation-weight", 1e38)
        healthy = (self.out / "model.safetensors").read_bytes()
        shutil.rmtree(self.out)
        self.assert_fails(self.train_words("--adaptation-weight", 1e38), 1, "step 5", "domain d1", "'ce' is NaN")
        self.assertEqual((self.out / "model.safetensors").read_bytes(), healthy)
        self.assertEqual(json.loads((self.out / "results.json").read_text())["accuracy_matrix"][1], [None] * 3)
        self.assertTrue(math.isnan(float(self.steps()[-1]["loss"])))

    def test_a_last_step_that_ruins_the_weights_saves_no_model(self):
        self.assert_fails(self.train_words("--epochs", 1, "--lr", 1e38), 1, "diverged")
        self.assertFalse((self.out / "model.safetensors").exists())

    def test_running_out_of_memory_says_how_much_and_what_to_lower(self):
        limit = (resource.RLIMIT_AS, 1 << 30)
        for words, *mentions in [
            (["--buffer-size", 10**7], "the replay memory needs 7.7 GB", "--buffer-size"),
            (["--width", 1024], "the network needs 11.4 GB", "--width"),
            (["--width", 64, "--image-size", 512], "one step needs", "GB", "--batch-size"),
        ]:
            with self.subTest(words):
                self.assert_fails(self.train_words(*words), 1, *mentions, limit=limit)

    def test_a_run_that_could_save_nothing_may_be_started_again(self):
        self.assert_fails(self.train_words(), 1, "checkpoint.safetensors", limit=(resource.RLIMIT_FSIZE, 100_000))
        self.assertEqual([file.name for file in self.out.iterdir() if file.stat().st_size > 0], [])
        self.train()


class OtherCommands(ProgramTest):
    def test_predict_from_the_model_file_alone_agrees_with_the_run(self):
        results = self.train("--epochs", 20, "--normalize", "cifar", "--image-size", "20x12")
        model = (self.out / "model.safetensors").rename(self.folder / "alone.safetensors")
        pictures = sorted(TINY.glob("d2/test/*/*.png"))
        lines = self.succeed("predict", model, *pictures, "--json", "--precision", "fp32").stdout.splitlines()
        rows = [json.loads(line) for line in lines]
        self.assertEqual([row["file"] for row in rows], list(map(str, pictures)))
        right = sum(row["class"] == Path(row["file"]).parent.name for row in rows)
        self.assertEqual(right / 8, results["accuracy_matrix"][2][2])
        weights = [math.exp(logit) for logit in rows[0]["logits"]]
        self.assertAlmostEqual(rows[0]["probability"], max(weights) / sum(weights), places=5)

    def test_predict_names_a_bad_picture_and_does_the_rest(self):
        self.train()
        odd = shutil.copy(PICTURE, self.folder / "a\x1b[31m, b.png")
        done = self.assert_fails(["predict", self.out, odd, self.folder / "absent.png", PICTURE], 1, "absent.png")
        first, second = (line.split("\t") for line in done.stdout.splitlines())
        self.assertEqual((first[0], first[1:]), (f"{self.folder}/a?[31m, b.png", second[1:]))

    def test_predict_refuses_a_file_that_is_not_a_model_of_this_format(self):
        self.train()
        model = self.out / "model.safetensors"
        header, data = read_model(model)
        for change, mention in (({"holdfast_format": "3"}, "format 3"), ({"classes": "[1"}, "damaged")):
            write_model(model, header | {"__metadata__": header["__metadata__"] | change}, data)
            self.assert_fails(["predict", self.out, PICTURE], 1, model, mention)
        self.assert_fails(["predict", GOLDEN / "init-small-stem.safetensors", PICTURE], 1, "no classes")

    def test_eval_agrees_with_the_run_and_needs_no_training_pictures(self):
        last_row = self.train("--epochs", 20)["accuracy_matrix"][2]
        data = shutil.copytree(TINY, self.folder / "data", ignore=shutil.ignore_patterns("train"))
        report = json.loads(self.succeed("eval", self.out, "--data", data, "--precision", "fp32", "--json").stdout)
        self.assertEqual((report["domains"], report["accuracy"]), (["d0", "d1", "d2"], last_row))
        self.assertRegex(
            self.succeed("eval", self.out, "--data", TINY).stdout, r"accuracy %.*\nd0 (.|\n)*mean accuracy"
        )
        (data / "d1/test/c2").rename(data / "d1/test/zebra")
        done = self.succeed("eval", self.out, "--data", data, "--json")
        report = json.loads(done.stdout)
        self.assertEqual((report["test_counts"], report["unknown_classes"]), ([8, 6, 8], [{}, {"zebra": 2}, {}]))
        self.assertIn("zebra (2)", done.stderr)
        shutil.copytree(data / "d1/test/zebra", self.folder / "zoo/zebra")
        self.assert_fails(["eval", self.out, "--data", self.folder / "zoo"], 1, "zebra", "c0, c1")

    def test_eval_ranks_only_the_named_classes_as_predict_does(self):
        self.train("--method", "sgd", "--epochs", 60, "--domains", "d0")
        data = shutil.copytree(TINY / "d0", self.folder / "d0", ignore=shutil.ignore_patterns("c2", "c3"))
        first, self.out = self.out, self.folder / "second"
        self.train("--data", data, "--init", first, "--head", "keep", "--method", "sgd", "--lr", 1e-9)
        for name, source in (("c0", "c2"), ("c1", "c3")):  # images on which an unnamed output wins
            shutil.copytree(TINY / "d0/test" / source, self.folder / "other" / name)
        lines = self.succeed("predict", self.out, self.folder / "other", "--json").stdout.splitlines()
        named = [row["class"] == Path(row["file"]).parent.name for row in map(json.loads, lines)]
        report = json.loads(self.succeed("eval", self.out, "--data", self.folder / "other", "--json").stdout)
        self.assertEqual((report["accuracy"], any(named)), ([sum(named) / 4], True))

        shutil.rmtree(data / "test")
        shutil.copytree(self.folder / "other", data / "test")
        scores = {}
        for variant in ("tuned", "paper"):
            self.out = self.folder / variant
            options = ["--init", first, "--head", "keep", "--method", "sgd", "--lr", 1e-9, "--variant", variant]
            scores[variant] = self.train("--data", data, "--batch-norm", "frozen", *options)["last_accuracy"]
            report = json.loads(self.succeed("eval", self.out, "--data", data, "--json").stdout)
            self.assertEqual(report["accuracy"], [scores[variant]])
        self.assertLess(scores["paper"], scores["tuned"])

    def test_the_closing_words_say_what_a_mean_hides(self):
        untrained = self.succeed(*self.train_words("--lr", 1e-9, "--method", "sgd")).stdout
        self.assertIn("The model is no better than chance (25.0%)", untrained)
        self.assertRegex(untrained, r"test images +8 +8 +8\nlast accuracy [\d.]+% \(95% interval .* 24 test images")
        shutil.rmtree(self.out)
        self.train("--method", "sgd", "--domains", "d0", "--epochs", 60, "--augment", "none")
        for name, source in (("c0", "c1"), ("c1", "c2"), ("c2", "c3"), ("c3", "c0")):
            shutil.copytree(TINY / "d0/train" / source, self.folder / "shifted/train" / name)
            shutil.copytree(TINY / "d0/test" / source, self.folder / "shifted/test" / name)
        learnt = self.succeed("learn", self.out, "--data", self.folder / "shifted").stdout
        self.assertRegex(learnt, r"Learning the new data lowered the earlier domain d0 from [\d.]+% to [\d.]+%")
        self.assertRegex(learnt, r"average forgetting [1-9]")

    def test_eval_without_a_split_scores_all_pictures_except_those_that_the_run_trained_on(self):
        known, other = TINY / "d0/train", TINY / "d1/train"
        self.train("--data", known, "--seed", 3, "--test-fraction", 0.5)
        for data, count in ((known, 4), (other, 8)):
            report = json.loads(self.succeed("eval", self.out, "--data", data, "--json").stdout)
            self.assertEqual(report["test_counts"], [count])

    def test_bench_step_times_every_stage(self):
        words = [
            "bench",
            "step",
            "--variant",
            "paper",
            "--device",
            "cpu",
            "--width",
            4,
            "--image-size",
            9,
            "--steps",
            2,
        ]
        stages = json.loads(self.succeed(*words, "--json", "--profile", "on").stdout)["stages"]
        self.assertEqual([row["stage"] for row in stages], ["divergence", "adaptation", "refinement", "evaluation"])
        self.assertEqual(["BatchNormBackward" in row["profile"] for row in stages], [False, True, True, False])
        self.assert_fails([*words, "--method", "clue", "--stage", "refinement"], 2, "train|evaluation")

    def test_info_and_help(self):
        self.assertRegex(self.succeed("info").stdout, r"holdfast \d.*\ncpu: \d+ thread(.|\n)*cuda")
        for command in (["train"], ["resume"], ["learn"], ["eval"], ["predict"], ["bench", "step"]):
            self.assertIn(
                f"holdfast {' '.join(command)} ", self.succeed(*command, "--help").stdout.split("Examples")[1]
            )

    def test_a_run_that_goes_on_takes_only_the_options_that_may_change(self):
        resume, learn = (
            set(re.findall(r"^  --([a-z-]+)", self.succeed(name, "-h").stdout, re.M)) for name in ("resume", "learn")
        )
        self.assertLessEqual({"data", "image-root", "device", "precision", "threads", "cuda-graphs", "cache"}, resume)
        self.assertLessEqual({"out", "domains", "epochs", "batch-size", "lr", "augment", "analyze"}, learn - resume)
        self.assertLess(resume, learn)
        self.assertEqual(learn & {"method", "seed", "width", "init", "buffer-size", "image-size", "momentum"}, set())


if __name__ == "__main__":
    unittest.main()
