"""Stopping, going on and learning more, through the program. $HOLDFAST names the binary."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import time
import unittest
from pathlib import Path

from cli_test import PICTURE, PROGRAM, TINY, ProgramTest, read_model, write_model

CHECKPOINT = "checkpoint.safetensors"
FORMATS = Path(__file__).parent.parent / "formats"
# Batches of 3, 3 and 2, a memory that evicts, momentum and an average: every kind of state matters.
EVENTFUL = ["--method", "dare++", "--batch-size", 3, "--buffer-size", 6, "--momentum", 0.9, "--lr", 0.002]
LONG = [*EVENTFUL, "--width", 2, "--epochs", 30]


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def results_of(run):
    return json.loads((run / "results.json").read_text())


def identity(file):
    return file.exists() and (file.stat().st_ino, file.stat().st_mtime_ns)


class GoingOn(ProgramTest):
    def start(self, *words):
        """Returns once the process has written a checkpoint."""
        before = identity(self.out / CHECKPOINT)
        process = self.enterContext(
            subprocess.Popen([PROGRAM, *map(str, words)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        )
        self.addCleanup(process.kill)
        while process.poll() is None and identity(self.out / CHECKPOINT) == before:
            time.sleep(0.001)
        return process

    def stop_early(self, *more, stop=signal.SIGTERM):
        process = self.start(*self.train_words(*LONG, *more))
        process.send_signal(stop)
        self.assertEqual(process.wait(timeout=60), 128 + stop)

    def unbroken(self, *more):
        self.succeed(*self.train_words(*more, "--out", self.folder / "unbroken"))
        return self.folder / "unbroken"

    def assert_same_run(self, run, other):
        for name in ("steps.csv", "model.safetensors"):
            self.assertTrue((run / name).read_bytes() == (other / name).read_bytes(), name)

    def data_of(self, name, *domains):
        for domain in domains:
            shutil.copytree(TINY / domain, self.folder / name / domain)
        return self.folder / name


class Resume(GoingOn):
    def test_kills_in_the_middle_of_writing_lose_nothing(self):
        words = self.train_words(*LONG, "--checkpoint-every", 0.001)
        chance, torn_writes = random.Random(0), 0
        while torn_writes < 3:
            process = self.start(*words)
            time.sleep(chance.uniform(0, 0.02))
            while process.poll() is None and not any(self.out.glob("*.partial")):
                pass
            process.kill()
            self.assertEqual(process.wait(), -signal.SIGKILL)
            torn_writes += any(self.out.glob("*.partial"))
            words = ["resume", self.out]
        self.succeed(*words, "--checkpoint-every", 0)
        whole = self.unbroken(*LONG)
        self.assert_same_run(self.out, whole)
        self.assertEqual(contents(self.out).keys(), contents(whole).keys())
        self.assertEqual(results_of(self.out)["accuracy_matrix"], results_of(whole)["accuracy_matrix"])

    def test_a_full_disk_leaves_the_last_checkpoint(self):
        self.stop_early(stop=signal.SIGINT)
        saved = (self.out / CHECKPOINT).read_bytes()
        for room, name in ((1000, "steps.csv"), (50_000, "model.safetensors"), (len(saved) - 1000, CHECKPOINT)):
            self.assert_fails(["resume", self.out], 1, name, limit=(resource.RLIMIT_FSIZE, room))
            self.assertTrue((self.out / CHECKPOINT).read_bytes() == saved)
            self.assertEqual(list(self.out.glob("*.partial")), [])
        self.succeed("resume", self.out)
        self.assert_same_run(self.out, self.unbroken(*LONG))

    def test_a_flipped_byte_anywhere_is_refused(self):
        self.stop_early()
        file = self.out / CHECKPOINT
        whole, log = file.read_bytes(), (self.out / "steps.csv").read_bytes()
        header_end = len(whole) - len(read_model(file)[1])
        chance = random.Random(0)
        places = [0, 7, len(whole) - 1, *chance.sample(range(header_end), 30), *chance.sample(range(len(whole)), 20)]
        for place in places:
            damaged = bytearray(whole)
            damaged[place] ^= 1 << chance.randrange(8)
            file.write_bytes(damaged)
            self.assert_fails(["resume", self.out], 1, file)
        for length in (0, 5, header_end, len(whole) - 1):
            file.write_bytes(whole[:length])
            self.assert_fails(["resume", self.out], 1, file, "cut short")
        self.assertEqual((self.out / "steps.csv").read_bytes(), log)

    def test_a_newer_format_a_lone_model_and_no_run_are_each_named(self):
        self.train()
        header, data = read_model(self.out / CHECKPOINT)
        header["__metadata__"]["holdfast_checkpoint"] = "3"
        write_model(self.out / CHECKPOINT, header, data)
        self.assert_fails(["resume", self.out], 1, "format 3", "upgrade")
        (self.out / CHECKPOINT).unlink()
        self.assert_fails(["learn", self.out, "--data", TINY], 1, "--init")
        self.assert_fails(["learn", self.folder / "absent", "--data", TINY], 1, "not a run folder")
        self.assertFalse((self.folder / "absent").exists())

    def test_repeated_signals_do_not_cost_the_save(self):
        process = self.start(*self.train_words("--epochs", 100000))
        for stop in (signal.SIGINT, signal.SIGTERM) * 20:
            process.send_signal(stop)
            time.sleep(0.0005)
        self.assertIn(process.wait(timeout=60), (130, 143))
        header, data = read_model(self.out / CHECKPOINT)
        saved = int.from_bytes(data[slice(*header["position/steps"]["data_offsets"])], "little")
        self.assertEqual((saved > 0, saved), (True, len(self.steps())))

    def test_a_finished_run_is_left_alone(self):
        self.train()
        before = contents(self.out)
        self.assertIn("finished", self.succeed("resume", self.out).stderr)
        self.assertEqual(contents(self.out), before)

    def test_a_second_writer_is_refused(self):
        self.start(*self.train_words("--epochs", 100000)).send_signal(signal.SIGSTOP)
        self.assert_fails(["resume", self.out], 1, "another holdfast")
        self.assert_fails(["learn", self.out, "--data", TINY], 1, "another holdfast")
        self.assert_fails(self.train_words(), 2, "resume")

    def test_data_is_known_by_its_content(self):
        data = self.data_of("data", "d0", "d1")
        whole = self.unbroken(*LONG, "--data", data)
        self.stop_early("--data", data)
        moved = data.rename(self.folder / "moved")
        self.assert_fails(["resume", self.out], 1, data, "--data")
        for split, kind in (("train", "training"), ("test", "test")):
            picture = moved / f"d1/{split}/c0/0.png"
            original = picture.read_bytes()
            shutil.copy(PICTURE, picture)
            self.assert_fails(["resume", self.out, "--data", moved], 1, f"{kind} images of d1", "changed")
            picture.write_bytes(original)
        shutil.copytree(TINY / "d2", moved / "d2")  # a later domain, which this run knows nothing of
        self.succeed("resume", self.out, "--data", moved)
        self.assert_same_run(self.out, whole)

    def test_the_checkpoint_alone_goes_on_where_run_and_data_moved_together(self):
        self.out = self.folder / "project/runs/a"
        self.stop_early("--data", self.data_of("project/data", "d0"), "--epochs", 100)
        self.out = (self.folder / "project").rename(self.folder / "elsewhere") / "runs/a"
        (self.out / "steps.csv").write_text("step")
        self.assert_fails(["resume", self.out], 1, "steps.csv", "shorter")
        (self.out / "steps.csv").unlink()
        self.succeed("resume", self.out)
        self.assertEqual(self.steps()[-1]["step"], "299")

    def test_a_run_of_each_format_goes_on_as_it_did_when_it_was_written(self):
        for stored in FORMATS.glob("*/run"):
            expected = json.loads((stored.parent / "expected.json").read_text())
            self.out = shutil.copytree(stored, self.folder / stored.parent.name)
            line = self.succeed("predict", self.out, PICTURE, "--json", "--device", "cpu", "--precision", "fp32").stdout
            self.succeed("resume", self.out, "--data", TINY)
            losses = [float(row["loss"]) for row in self.steps()][: len(expected["losses"])]
            got = json.loads(line)["logits"] + losses
            for value, wanted in zip(got, expected["logits"] + expected["losses"], strict=True):
                self.assertAlmostEqual(value, wanted, delta=1e-3)
        self.assertTrue(self.out.exists())


class Learn(GoingOn):
    def test_domains_learnt_later_without_the_old_pictures_give_the_bits_of_one_go(self):
        old = self.data_of("old", "d0")
        self.train(*EVENTFUL, "--data", old)
        shutil.rmtree(old)
        first = contents(self.out)
        done = self.succeed("learn", self.out, "--data", self.data_of("new", "d1", "d2"))
        whole = self.unbroken(*EVENTFUL)
        self.assert_same_run(self.out, whole)

        self.assertRegex(done.stdout, r"before +after\nd0 +- +-\nd1 +[\d.]+ +[\d.]+\n")
        self.assertIn("d0 is not scored", done.stderr)
        results, matrix = results_of(self.out), results_of(whole)["accuracy_matrix"]
        self.assertEqual(results["accuracy_matrix"], [matrix[0], [None, *matrix[1][1:]], [None, *matrix[2][1:]]])
        self.assertEqual((results["last_accuracy"], results["bwt"]), (None, None))

        self.assertEqual(contents(self.out / "previous"), first)
        subprocess.run(done.stderr.split("to go back, ")[1].splitlines()[0], shell=True, check=True)
        self.assertEqual({name: (self.out / name).read_bytes() for name in first}, first)

    def test_old_test_pictures_are_scored_where_they_were_or_where_they_are_given(self):
        old = self.data_of("old", "d0", "d1")
        self.train("--epochs", 10, "--data", old)
        before, new = contents(self.out), self.data_of("new", "d2")
        matrix = results_of(self.unbroken("--epochs", 10))["accuracy_matrix"]
        for domain in old.iterdir():
            shutil.rmtree(domain / "train")
        self.succeed("learn", self.out, "--data", new, "--out", self.folder / "b")
        moved = old.rename(self.folder / "moved")
        self.succeed("learn", self.out, "--data", new, "--out", self.folder / "c", "--old-data", moved)
        self.assert_fails(["learn", self.out, "--data", new, "--old-data", new], 2, "--old-data", "d0, d1")
        self.assertEqual(contents(self.out), before)
        for name in "bc":
            self.assertEqual(results_of(self.folder / name)["accuracy_matrix"][1:], matrix[1:])
            self.assert_same_run(self.folder / name, self.folder / "unbroken")

    def test_a_lone_domain_with_no_split_is_known_under_another_name(self):
        camera = shutil.copytree(TINY / "d0/train", self.folder / "camera")
        self.stop_early("--data", camera, "--epochs", 150)
        camera = camera.rename(self.folder / "renamed")
        self.succeed("resume", self.out, "--data", camera)
        camera = camera.rename(self.folder / "renamed again")
        done = self.succeed("learn", self.out, "--data", TINY / "d1", "--old-data", camera, "--epochs", 1)
        self.assertNotIn("other images", done.stderr)
        self.assertEqual(results_of(self.out)["test_counts"], [4, 8])

    def test_a_stopped_learn_resumes(self):
        self.train(*LONG, "--domains", "d0,d1")
        process = self.start("learn", self.out, "--data", TINY, "--checkpoint-every", 0.001)
        process.kill()
        self.assertEqual(process.wait(), -signal.SIGKILL)
        self.assert_fails(["learn", self.out, "--data", TINY], 2, "resume")
        self.succeed("resume", self.out, "--checkpoint-every", 0)
        self.assert_same_run(self.out, self.unbroken(*LONG))

    def test_a_domain_with_no_new_pictures_is_learnt_again_only_when_it_is_named(self):
        self.train("--domains", "d0")
        same = self.data_of("same", "d0")
        self.assert_fails(["learn", self.out, "--data", same], 2, "no training image that the run has not learnt")
        self.assertFalse((self.out / "previous").exists())
        done = self.succeed("learn", self.out, "--data", same, "--domains", "d0", "--epochs", 6)
        self.assertEqual((results_of(self.out)["domains"], len(self.steps())), (["d0"], 9))
        self.assertRegex(done.stderr, r"6 steps to take(.|\n)*after 6 steps")

    def test_a_new_class_takes_the_next_index_and_is_learnt(self):
        old, new = self.data_of("old", "d0"), self.data_of("new", "d1")
        for split in ("train", "test"):
            shutil.rmtree(old / "d0" / split / "c0")
            shutil.rmtree(new / "d1" / split / "c3")
        self.train("--data", old, "--method", "clue", "--epochs", 40, "--augment", "none")
        self.assertIn(
            "'c0' is new to the run, and takes the index 3", self.succeed("learn", self.out, "--data", new).stderr
        )
        self.assertEqual(results_of(self.out)["classes"], ["c1", "c2", "c3", "c0"])
        row = json.loads(self.succeed("predict", self.out, new / "d1/train/c0/0.png", "--json").stdout)
        self.assertEqual((row["class"], len(row["logits"])), ("c0", 4))

    def test_first_domains_are_learnt_together_under_any_method_but_joint_learns_no_more(self):
        joint = self.unbroken("--method", "joint", "--domains", "d0,d1")
        self.assert_fails(["learn", joint, "--data", TINY], 2, "--together")
        self.train("--method", "sgd", "--domains", "d0,d1", "--together")
        self.assert_same_run(self.out, joint)
        self.assertIn("d0 to d1", self.succeed("learn", self.out, "--data", TINY).stdout)
        results = results_of(self.out)
        (a0, a1, _), (b0, b1, _) = results["accuracy_matrix"]
        self.assertEqual(results["lesson_of_domain"], [0, 0, 1])
        self.assertAlmostEqual(results["bwt"], (b0 - a0 + b1 - a1) / 2)

    def test_the_checkpoint_grows_only_by_its_record_over_20_domains(self):
        data = self.folder / "data"
        for number in range(20):
            shutil.copytree(TINY / "d0", data / f"day{number}", copy_function=os.symlink)
        self.train(*EVENTFUL, "--data", data, "--domains", "day0", "--epochs", 1)
        first = (self.out / CHECKPOINT).stat().st_size
        self.succeed("learn", self.out, "--data", data, "--domains", ",".join(f"day{n}" for n in range(1, 20)))
        self.assertLess((self.out / CHECKPOINT).stat().st_size - first, 20_000)


if __name__ == "__main__":
    unittest.main()
