"""`holdfast data check` and `holdfast data view`, from outside. $HOLDFAST is the program."""

import json
import os
import random
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

USER_FILES = Path(__file__).parents[1] / "user-files"


def holdfast(*words: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([os.environ["HOLDFAST"], *map(str, words)], capture_output=True, text=True)


def data(*words: object) -> subprocess.CompletedProcess[str]:
    return holdfast("data", *words)


class DataCommands(unittest.TestCase):
    def setUp(self) -> None:
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.root = self.scratch / "set"
        for index in range(4):
            self.add(f'day/say "cat"/{index}.ppm', b"P6 1 1 255\n" + bytes([index, 20, 30]))

    def add(self, name: str, content: bytes) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(content)

    def test_json_has_every_sample_under_the_flags_and_the_runs_classes(self) -> None:
        results = json.loads((Path(__file__).parents[1] / "formats/2/run/results.json").read_text())
        (self.scratch / "results.json").write_text(json.dumps(results | {"classes": ["ant", 'say "cat"']}))
        done = data("check", self.root, "--json", "--run", self.scratch, "--hold-back=order", "--test-fraction=0.5")
        self.assertEqual(done.returncode, 0, done.stderr)
        samples = [
            {"path": f'{self.root}/day/say "cat"/{index}.ppm', "domain": "day", "class": 'say "cat"', "label": 1}
            | {"split": split, "mean": [index, 20, 30]}
            for index, split in enumerate(["train", "train", "test", "test"])
        ]
        report = {"domains": ["day"], "classes": ["ant", 'say "cat"'], "errors": [], "samples": samples}
        self.assertEqual(json.loads(done.stdout), report)

    def test_errors_come_with_the_table_and_a_failing_status(self) -> None:
        self.add("day/dog/empty.png", b"")
        done = data("check", self.root)
        self.assertEqual(done.returncode, 1)
        self.assertIn("empty.png: the file is empty", done.stderr)
        self.assertRegex(done.stdout, r'say "cat" +3 / 1')
        self.assertEqual(data("check", self.root, "--skip-damaged", "on").returncode, 0)

    def test_a_run_without_classes_is_named(self) -> None:
        (self.scratch / "results.json").write_text("{}")
        done = data("check", self.root, "--run", self.scratch)
        self.assertEqual(done.returncode, 1)
        self.assertIn("results.json is damaged", done.stderr)

    def test_view_writes_the_upright_picture_at_its_own_or_the_given_size(self) -> None:
        out = self.scratch / "seen.ppm"
        expected = json.loads((USER_FILES / "expected.json").read_text())
        case = next(image for image in expected["images"] if image["file"] == "images/png_exif_6.png")
        for key, flags in (("decoded", []), ("resized", ["--image-size", case["resized"]["width"]])):
            self.assertEqual(data("view", USER_FILES / case["file"], out, *flags).returncode, 0)
            self.assertEqual(out.read_bytes(), (USER_FILES / case[key]["pixels"]).read_bytes())

    def test_view_never_overwrites_a_photograph_or_its_input(self) -> None:
        self.add("other.jpg", b"kept")
        picture = self.root / 'day/say "cat"/0.ppm'
        for out in (self.root / "other.jpg", picture):
            before = out.read_bytes()
            self.assertEqual(data("view", picture, out, "--image-size", 4).returncode, 2)
            self.assertEqual(out.read_bytes(), before)


class DeepImages(unittest.TestCase):
    """A run on 16-bit files must equal, to the bit, the run on their 8-bit copies."""

    def setUp(self) -> None:
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def run_well(self, *words: object) -> subprocess.CompletedProcess[str]:
        done = holdfast(*words)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done

    def domain(self, name: str, brightest: int, deep: bool) -> Path:
        generator, folder = random.Random(name), self.scratch / ("deep" if deep else "plain") / name
        for label in "ab":
            (folder / label).mkdir(parents=True)
            for index in range(3):
                samples = [generator.randint(0, brightest) >> (0 if deep else 2) for _ in range(64)]
                (folder / label / f"{index}.pgm").write_text(
                    f"P2 8 8 {65535 if deep else 255} " + " ".join(map(str, samples))
                )
        return folder

    def train(self, folder: Path) -> Path:
        run = folder.parent / "run"
        options = (
            "--method",
            "er",
            "--width",
            4,
            "--epochs",
            1,
            "--hold-back",
            "order",
            "--device",
            "cpu",
            "--threads",
            1,
        )
        self.run_well("train", "--data", folder, "--out", run, *options)
        return run

    def logits(self, run: Path, folder: Path) -> list[object]:
        lines = self.run_well("predict", run / "model.safetensors", folder, "--json", "--threads", 1).stdout
        return [json.loads(line)["logits"] for line in lines.splitlines()]

    def format_of(self, run: Path) -> str:
        model = (run / "model.safetensors").read_bytes()
        return str(json.loads(model[8 : 8 + int.from_bytes(model[:8], "little")])["__metadata__"]["holdfast_format"])

    def test_every_command_keeps_the_first_domains_bit_depth(self) -> None:
        outcomes, seen = [], self.scratch / "seen.ppm"
        for deep in (False, True):
            day, night = self.domain("day", 1023, deep), self.domain("night", 300, deep)
            run = self.train(day)
            self.run_well("learn", run, "--data", night)
            self.run_well("data", "view", night / "a/0.pgm", seen, "--run", run)
            scores = self.run_well("eval", run, "--data", day, "--json", "--threads", 1)
            self.assertNotIn("bit depth", scores.stderr)
            matrix = json.loads((run / "results.json").read_text())["accuracy_matrix"]
            outcomes.append((self.logits(run, night), seen.read_bytes(), json.loads(scores.stdout)["accuracy"], matrix))
            self.assertEqual(self.format_of(run), "2" if deep else "1")
        self.assertEqual(*outcomes)
        self.assertIn("clips 6 of 6", self.run_well("predict", run, self.domain("sun", 4095, deep=True)).stderr)

    def test_a_run_takes_its_bit_depth_from_the_first_deep_images_that_it_learns(self) -> None:
        run, night = self.train(self.domain("day", 1023, deep=False)), self.domain("night", 1023, deep=True)
        self.run_well("learn", run, "--data", night)
        self.assertEqual(self.logits(run, night), self.logits(run, self.domain("night", 1023, deep=False)))

    def test_a_run_from_before_bit_depths_keeps_the_full_range(self) -> None:
        run = shutil.copytree(USER_FILES.parent / "formats/1/held-back", self.scratch / "run")
        done = self.run_well("learn", run, "--data", self.domain("deep", 1023, deep=True), "--epochs", 1)
        self.assertIn("the bit depth is 16", done.stderr)
        self.assertEqual(self.format_of(run), "1")


if __name__ == "__main__":
    unittest.main()
