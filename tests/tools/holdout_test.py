"""An image that was trained on is never scored, whatever happens to the folders. $HOLDFAST names the binary."""

import json
import random
import shutil
import unittest

from cli_test import read_model
from resume_test import CHECKPOINT, FORMATS, LONG, GoingOn, results_of

# The memory has room for every image, so it shows what was trained on.
REMEMBERS_ALL = ["--method", "er", "--buffer-size", 400, "--epochs", 1, "--width", 2]
PIXEL_BYTES = 4 * 4 * 3


def add_pictures(folder, numbers, style="", classes=("cat", "dog")):
    for name in classes:
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in numbers:
            pixels = random.Random(f"{style} {name} {number}").randbytes(PIXEL_BYTES)
            (folder / name / f"{number:03}.ppm").write_bytes(b"P6 4 4 255\n" + pixels)


def pictures_in(folder):
    return {file.read_bytes()[-PIXEL_BYTES:] for file in folder.rglob("*.ppm")}


class Holdout(GoingOn):
    def setUp(self):
        super().setUp()
        self.data = self.folder / "data"
        self.day = self.data / "day"
        add_pictures(self.day, range(20))
        self.night = self.folder / "new/night"
        add_pictures(self.night, range(10), "night")

    def untrained(self, folder, run=None):
        header, data = read_model((run or self.out) / CHECKPOINT)
        memory = data[slice(*header["memory/pixels"]["data_offsets"])]
        return {picture for picture in pictures_in(folder) if picture not in memory}

    def learn(self, data, *more):
        self.notices = self.succeed("learn", self.out, "--data", data, *more).stderr
        return results_of(self.out)

    def evaluate(self, data, model=None):
        return json.loads(self.succeed("eval", model or self.out, "--data", data, "--json").stdout)


class NewRuns(Holdout):
    def train(self, *more):
        return super().train(*REMEMBERS_ALL, "--data", self.data, *more)

    def test_the_split_depends_on_neither_seed_nor_names(self):
        self.train()
        held = self.untrained(self.day)
        self.assertEqual(len(held), 8)
        shutil.rmtree(self.out)
        for file in list(self.day.rglob("*.ppm")):
            file.rename(file.with_stem(file.stem[::-1] + "x"))
        (self.day / "cat").rename(self.day / "tiger")
        self.train("--seed", 5, "--data", self.day.rename(self.folder / "other"))
        self.assertEqual(self.untrained(self.folder / "other"), held)

    def test_a_domain_that_gains_pictures_keeps_its_sides_and_its_column(self):
        self.train()
        held = self.untrained(self.day)
        for name, numbers, count in (("day", range(20, 30), 12), ("renamed", range(30, 35), 14)):
            self.day = self.day.rename(self.data / name)
            add_pictures(self.day, numbers)
            results = self.learn(self.data)
            self.assertEqual((results["domains"], results["test_counts"]), (["day"], [count]))
            self.assertLess(held, held := self.untrained(self.day))
            self.assertEqual(len(held), count)
        self.assertEqual((results["lessons"], len(results["accuracy_matrix"])), ([[0], [0], [0]], 3))
        self.assert_fails(["learn", self.out, "--data", self.data], 2, "no training image that the run has not")

    def test_learning_a_domain_again_gives_it_no_more_of_the_memory(self):
        self.train("--buffer-size", 12)
        self.learn(self.night)
        for first in (20, 25, 30):
            add_pictures(self.day, range(first, first + 5))
            self.learn(self.data)
        self.assertEqual(len(self.untrained(self.night)), 20 - 6)

    def test_other_options_move_no_picture(self):
        self.train()
        held = self.untrained(self.day)
        for options in (["--test-fraction", 0.6], ["--test-fraction", 0.05], ["--hold-back", "order"]):
            self.assertEqual(self.learn(self.data, "--domains", "day", *options)["test_counts"], [8])
            self.assertEqual(self.untrained(self.day), held)

    def test_a_batch_of_new_pictures_elsewhere_adds_to_the_test_pictures(self):
        self.train()
        add_pictures(self.folder / "batch/day", range(20, 30))
        self.assertEqual(self.learn(self.folder / "batch")["test_counts"], [12])
        self.assertEqual(self.learn(self.night)["test_counts"], [12, 4])
        shutil.rmtree(self.data)
        self.assertEqual(self.learn(self.night, "--domains", "night")["test_counts"], [4, 4])
        self.assertIn("day is scored on 4 of its 12 test images", self.notices)

    def test_a_single_new_picture_is_learnt(self):
        self.train("--test-fraction", 0.5)
        held = self.untrained(self.day)
        add_pictures(self.day, [20], classes=["cat"])
        self.learn(self.data)
        self.assertEqual(self.untrained(self.day), held)

    def test_a_later_domain_neither_trains_on_a_test_picture_nor_tests_on_a_trained_one(self):
        self.train()
        held = self.untrained(self.day)
        mixed = self.folder / "mixed"
        for split in ("train", "test"):
            add_pictures(mixed / split, range(25), split)
            shutil.copytree(self.day / "cat", mixed / split / "cat/copies")
        results = self.learn(mixed)
        self.assertEqual((results["domains"], results["test_counts"]), (["day", "mixed"], [8, 50 + 4]))
        self.assertEqual(self.untrained(self.day), held)

    def test_old_data_scores_only_what_was_never_trained_on(self):
        self.train()
        moved = self.day.rename(self.folder / "moved")
        add_pictures(moved, range(20, 25))
        self.assertEqual(self.learn(self.night, "--old-data", moved)["test_counts"], [8, 4])

        held = self.untrained(moved)
        for file in list(moved.rglob("*.ppm")):
            if file.read_bytes()[-PIXEL_BYTES:] in held:
                file.unlink()
        again = ["--domains", "night", "--old-data", moved]
        results = self.learn(self.night, *again)
        self.assertEqual((results["test_counts"], results["last_accuracy"]), ([0, 4], None))
        self.assertIn("gone", results["unscored"][0])
        add_pictures(moved, range(30, 33))
        self.assertEqual(self.learn(self.night, *again)["test_counts"], [6, 4])

    def test_eval_leaves_out_and_counts_what_was_trained_on(self):
        self.train("--validation", 0.25)
        add_pictures(self.day, range(20, 22))
        shutil.copytree(self.day, self.folder / "split/test")
        for data, model in ((self.data, self.out), (self.folder / "split", self.out / "model.safetensors")):
            report = self.evaluate(data, model)
            self.assertEqual((report["test_counts"], report["trained_on"]), ([20], [24]))

    def test_a_run_from_another_run_does_not_score_what_that_one_trained_on(self):
        self.train()
        first, self.out = self.out, self.folder / "second"
        results = self.train("--init", first, "--test-fraction", 0.5, "--hold-back", "order")
        self.assertEqual(results["test_counts"], [8])
        self.assertEqual(self.untrained(self.day), self.untrained(self.day, first))
        self.out = self.folder / "third"
        results = self.train("--init", self.folder / "second", "--test-fraction", 0.5, "--image-size", 6)
        self.assertEqual(results["test_counts"], [8])

    def test_resume_finds_its_pictures_among_others_and_under_other_names(self):
        add_pictures(self.data / "dusk", range(5), "dusk")
        shutil.copytree(self.day / "cat", self.day / "cat/copies")
        options = ["--data", self.data, "--buffer-size", 40, "--epochs", 12, "--image-size", 16]
        self.stop_early(*options)
        whole = self.unbroken(*LONG, *options)
        add_pictures(self.day, range(20, 30))
        (self.day / "cat/000.ppm").rename(self.day / "cat/last.ppm")
        self.day.rename(self.data / "renamed")
        self.succeed("resume", self.out)
        self.assert_same_run(self.out, whole)


class Format1(Holdout):
    """The stored run was trained with REMEMBERS_ALL and --seed 3 on this `day`, which has since moved."""

    def setUp(self):
        super().setUp()
        shutil.copytree(FORMATS / "1/held-back", self.out)
        self.held = self.untrained(self.day)

    def test_it_keeps_its_split_while_the_pictures_match_and_from_then_on(self):
        self.assertEqual(len(self.held), 8)
        renamed = self.day.rename(self.data / "renamed")
        report = self.evaluate(self.data)
        self.assertEqual((report["test_counts"], report["accuracy"]), ([8], results_of(self.out)["accuracy_matrix"][0]))
        self.assertEqual(self.learn(self.night, "--old-data", self.data)["test_counts"], [8, 4])
        add_pictures(renamed, range(20, 25))
        self.assertEqual(self.learn(self.data)["test_counts"], [10, 4])
        self.assertLess(self.held, self.untrained(renamed))

    def test_once_they_differ_the_score_is_null_with_the_reason(self):
        add_pictures(self.day, range(20, 25))
        self.day.rename(self.data / "renamed")
        report = self.evaluate(self.data)
        self.assertEqual(report["accuracy"], [None])
        self.assertIn("may have been trained on", report["unscored"][0])
        for results in (self.learn(self.night, "--old-data", self.data), self.learn(self.data)):
            self.assertEqual((results["domains"], results["accuracy_matrix"][-1][0]), (["day", "night"], None))
            self.assertIn("may have been trained on", results["unscored"][0])

        add_pictures(self.folder / "fresh/day/test", range(30, 33))
        results = self.learn(self.night, "--domains", "night", "--old-data", self.folder / "fresh")
        self.assertEqual(results["test_counts"], [6, 4])


if __name__ == "__main__":
    unittest.main()
