"""--tasks, through every command. $HOLDFAST names the binary."""

import json
import shutil
import signal
import time
import unittest

from cli_test import read_model
from holdout_test import REMEMBERS_ALL, Holdout, add_pictures
from resume_test import results_of

CLASSES = ("ant", "bee", "cat", "dog", "eel")
TASKS = [[0, 1], [2, 3], [4]]


class Tasks(Holdout):
    def setUp(self):
        super().setUp()
        shutil.rmtree(self.data)
        add_pictures(self.day, range(10), classes=CLASSES)
        add_pictures(self.data / "dusk", range(5), "dusk", CLASSES[1:])

    def train_words(self, *more):
        return super().train_words(*REMEMBERS_ALL, "--data", self.data, "--tasks", 3, *more)

    def test_each_task_is_scored_both_ways_from_when_it_is_learnt(self):
        table = self.succeed(*self.train_words("--analyze")).stdout
        results = results_of(self.out)
        self.assertEqual((results["domains"], results["task_classes"]), (["task1", "task2", "task3"], TASKS))
        self.assertEqual(results["test_counts"], [5, 6, 3])
        self.assertEqual(len(self.untrained(self.data)), 14)
        among_all, with_task = results["accuracy_matrix"], results["task_accuracy_matrix"]
        for matrix in (among_all, with_task):
            self.assertEqual([[cell is not None for cell in row] for row in matrix], [[1, 0, 0], [1, 1, 0], [1, 1, 1]])
        self.assertEqual((with_task[0][0], with_task[2][2]), (among_all[0][0], 1))
        self.assertAlmostEqual(results["last_task_accuracy"], sum(with_task[2]) / 3)
        self.assertIn(f"last accuracy with the task known {100 * results['last_task_accuracy']:.1f}%", table)

        scores = self.evaluate(self.data)
        self.assertEqual((scores["accuracy"], scores["task_accuracy"]), (among_all[2], with_task[2]))
        self.succeed("report", self.out, "--out", self.folder / "page.html")
        self.assertIn('"last_task_accuracy":', (self.folder / "page.html").read_text())

    def test_joint_learns_all_tasks_at_once_and_validation_uses_no_test_image(self):
        results = self.train("--validation", 0.25)
        self.assertEqual(results["test_counts"], [5, 6, 3])
        self.assertEqual(len(self.untrained(self.data)), 28)
        joint = self.folder / "joint"
        self.succeed(*super().train_words("--data", self.data, "--tasks", 3, "--method", "joint", "--out", joint))
        self.assertEqual([len(row) for row in results_of(joint)["task_accuracy_matrix"]], [3])

    def test_a_stopped_run_predicts_only_the_classes_so_far_and_resumes_exactly(self):
        long = ["--method", "icarl", "--buffer-size", 9, "--epochs", 60, "--batch-size", 5]
        process = self.start(*self.train_words(*long))
        while not (self.out / "results.json").exists() and process.poll() is None:
            time.sleep(0.001)
        process.send_signal(signal.SIGTERM)
        self.assertEqual(process.wait(timeout=60), 143)
        learnt = results_of(self.out)["domains_learnt"]
        self.assertEqual(read_model(self.out / "model.safetensors")[0]["fc.bias"]["shape"], [2 * learnt])
        guess = json.loads(self.succeed("predict", self.out, self.day / "eel/000.ppm", "--json").stdout)
        self.assertIn(guess["class"], CLASSES[: 2 * learnt])
        scores = self.evaluate(self.data)
        self.assertEqual((len(scores["accuracy"]), scores["unknown_classes"][-1]["eel"]), (learnt, 15))

        self.succeed("resume", self.out, "--data", self.data.rename(self.folder / "moved"))
        (self.folder / "moved").rename(self.data)
        whole = self.unbroken(*long)
        self.assert_same_run(self.out, whole)
        self.assertEqual(results_of(self.out)["task_accuracy_matrix"], results_of(whole)["task_accuracy_matrix"])

    def test_learn_adds_tasks_for_new_classes_alone(self):
        self.train()
        self.assert_fails(["learn", self.out, "--data", self.night.parent], 2, "only new classes")
        add_pictures(self.night, range(10), "night", ("fox", "gnu", "hen"))
        self.assert_fails(["learn", self.out, "--data", self.night.parent, "--tasks", 0], 2, "with --tasks")
        check = self.succeed("data", "check", self.night.parent, "--run", self.out, "--json")
        self.assertEqual(json.loads(check.stdout)["task_classes"], [[5, 6, 7]])

        moved = self.data.rename(self.folder / "moved")
        results = self.learn(self.night.parent, "--tasks", 2, "--old-data", moved)
        self.assertIn("not training on 16 new images of task2 (cat and dog)", self.notices)
        self.assertEqual(results["task_classes"], [*TASKS, [5, 6], [7]])
        self.assertEqual(results["test_counts"], [5, 10, 3, 4, 2])
        self.assertEqual(len(self.untrained(self.night)), 26)
        self.assertEqual([row.count(None) for row in results["task_accuracy_matrix"]], [4, 3, 2, 1, 0])

    def test_tasks_that_cannot_be_made_are_refused(self):
        self.assert_fails(self.train_words("--tasks", 6), 2, "--tasks 6", "only 5")
        self.assert_fails(["data", "check", self.data, "--tasks", 6], 2, "--tasks 6", "only 5")
        table = self.succeed("data", "check", self.data, "--tasks", 2).stdout
        self.assertIn("task1 (ant to cat): 32 training and 8 test images", table)
        self.assertNotIn("task_accuracy_matrix", self.train("--tasks", 0))
        self.assert_fails(["learn", self.out, "--data", self.night.parent, "--tasks", 1], 2, "without --tasks")

    def test_a_sweep_shows_both_scores(self):
        file = self.folder / "sweep.toml"
        file.write_text('seeds = [0]\n[grid]\nmethod = ["er-ace"]\n[options]\ntasks = 2\nwidth = 2\nepochs = 1\n')
        self.succeed("sweep", file, "--data", self.data, "--out", self.out, "--device", "cpu")
        (run,) = self.out.glob("er-ace-*")
        self.assertIn(f"{100 * results_of(run)['last_task_accuracy']:.2f}", (self.out / "sweep.csv").read_text())


if __name__ == "__main__":
    unittest.main()
