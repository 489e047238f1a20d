"""--analyze, through the program. tests/interop/analysis_test.py holds drift and attention to PyTorch."""

import csv
import json
import math
import shutil
import signal
import struct
import time
import unittest
from collections import Counter, defaultdict

from cli_test import TINY, read_model
from resume_test import CHECKPOINT, GoingOn, contents, results_of

REPLAYING = ["dare", "dare++", "clue", "er", "replay", "der", "derpp", "cls-er", "duca", "agem", "fdr"]
WITHOUT_MEMORY = ["sgd", "joint", "ewc", "online-ewc", "si", "lwf"]
BRIEF = ["--width", 2, "--batch-size", 3, "--lr", 0.002]


def rows_of(run, name):
    with (run / "analysis" / name).open() as file:
        return [{key: float(cell) if cell else None for key, cell in row.items()} for row in csv.DictReader(file)]


def examples_of(run):
    return [json.loads(line) for line in (run / "analysis/examples.jsonl").read_text().splitlines()]


class Harmless(GoingOn):
    def test_no_method_changes_a_bit(self):
        for method in REPLAYING + WITHOUT_MEMORY:
            with self.subTest(method):
                words = [*BRIEF, "--method", method, *(["--buffer-size", 6] if method in REPLAYING else [])]
                plain, watched = self.folder / f"{method}-plain", self.folder / f"{method}-watched"
                self.succeed(*self.train_words(*words, "--out", plain))
                self.succeed(*self.train_words(*words, "--out", watched, "--analyze", "--tensorboard"))
                self.assert_same_run(watched, plain)
                self.assertEqual(results_of(watched)["accuracy_matrix"], results_of(plain)["accuracy_matrix"])
                self.assertEqual([path for path in plain.iterdir() if path.is_dir()], [])
                self.assertGreater(max(row["drift"] for row in rows_of(watched, "drift.csv")), 0)
                self.assertEqual((watched / "analysis/memory.csv").exists(), method in REPLAYING)

    def test_a_run_that_was_stopped_measures_the_same(self):
        for method in (["er", "--buffer-size", 6], ["clue", "--buffer-size", 6], ["sgd"]):
            with self.subTest(method[0]):
                words = [*BRIEF, "--epochs", 40, "--analyze", "--checkpoint-every", 0.01, "--method", *method]
                self.out, whole = self.folder / method[0], self.folder / f"{method[0]}-unbroken"
                command = self.train_words(*words)
                for stop in (signal.SIGTERM, signal.SIGKILL, signal.SIGTERM):
                    process = self.start(*command)
                    time.sleep(0.005)
                    process.send_signal(stop)
                    self.assertNotEqual(process.wait(timeout=60), 0)
                    command = ["resume", self.out]
                self.succeed(*command, "--checkpoint-every", 0)
                self.succeed(*self.train_words(*words, "--out", whole, "--checkpoint-every", 0))
                self.assertEqual(len(contents(whole / "analysis")), 6 + (len(method) > 1))
                self.assertTrue(contents(self.out / "analysis") == contents(whole / "analysis"))


class Values(GoingOn):
    def test_scores_are_those_of_the_predicted_logits(self):
        results = self.train("--method", "dare++", "--epochs", 12, "--analyze")
        latest = len(results["domains"]) - 1
        tests = {None: []}  # by domain: the label and the logits of each image
        for domain, name in enumerate(results["domains"]):
            files = sorted((TINY / name).glob("test/*/*.png"))
            lines = self.succeed("predict", self.out, *files, "--json", "--device", "cpu", "--precision", "fp32").stdout
            labels = [results["classes"].index(file.parent.name) for file in files]
            tests[domain] = list(zip(labels, (json.loads(line)["logits"] for line in lines.splitlines()), strict=True))
            tests[None] += tests[domain]

        def measured(name, domain):
            return [row for row in rows_of(self.out, name) if (row["lesson"], row["domain"]) == (latest, domain)]

        for domain, pictures in tests.items():
            bins = defaultdict(list)
            for label, logits in pictures:
                confidence = math.exp(max(logits)) / sum(map(math.exp, logits))
                bins[min(14, int(15 * confidence))].append((logits[label] == max(logits), confidence))
            means = {
                index: [sum(column) / len(held) for column in zip(*held, strict=True)] for index, held in bins.items()
            }
            error = sum(len(bins[index]) * abs(right - sure) for index, (right, sure) in means.items()) / len(pictures)
            (score,) = measured("scores.csv", domain)
            self.assertEqual(score["pictures"], len(pictures))
            self.assertAlmostEqual(score["accuracy"], sum(z[y] == max(z) for y, z in pictures) / len(pictures), 6)
            self.assertAlmostEqual(score["logit_norm"], sum(math.hypot(*z) for _, z in pictures) / len(pictures), 3)
            self.assertAlmostEqual(score["calibration_error"], error, 4)
            rows = measured("calibration.csv", domain)
            self.assertEqual({row["bin"]: row["pictures"] for row in rows}, {i: len(held) for i, held in bins.items()})
            for row in rows:
                self.assertAlmostEqual(row["accuracy"], means[row["bin"]][0], 6)
                self.assertAlmostEqual(row["confidence"], means[row["bin"]][1], 4)
            if domain is None:
                self.assertGreater(len(bins), 2)
                continue
            self.assertEqual(
                {(row["label"], row["predicted"]): row["pictures"] for row in measured("confusion.csv", domain)},
                Counter((label, logits.index(max(logits))) for label, logits in pictures),
            )

    def test_an_epoch_has_the_accuracy_of_a_run_that_ends_there(self):
        words = ["--method", "er", "--variant", "paper", "--batch-size", 3, "--domains", "d0"]
        self.train(*words, "--epochs", 8, "--analyze")
        rows = rows_of(self.out, "epochs.csv")
        self.assertEqual([(row["step"], row["epoch"]) for row in rows], [(3 * epoch + 2, epoch) for epoch in range(8)])
        self.assertGreater(len({row["accuracy"] for row in rows}), 1)
        for epoch, row in enumerate(rows):
            self.out = self.folder / str(epoch)
            self.assertEqual(row["accuracy"], self.train(*words, "--epochs", epoch + 1)["last_accuracy"])

    def test_the_memory_is_that_of_the_checkpoint(self):
        latest = len(self.train(*BRIEF, "--method", "der", "--buffer-size", 20, "--analyze")["domains"]) - 1
        header, data = read_model(self.out / CHECKPOINT)
        columns = []
        for name in ("domains", "epochs", "labels"):
            stored = header[f"memory/{name}"]
            code = {"I32": "i", "I64": "q"}[stored["dtype"]]
            columns.append(struct.unpack(f"<20{code}", data[slice(*stored["data_offsets"])]))
        rows = [row for row in rows_of(self.out, "memory.csv") if row["lesson"] == latest]
        self.assertEqual(
            {(row["entry_lesson"], row["entry_epoch"], row["label"]): row["pictures"] for row in rows},
            Counter(zip(*columns, strict=True)),
        )


class Lessons(GoingOn):
    def moments(self):
        return sorted({(example["lesson"], example["domain"]) for example in examples_of(self.out)})

    def test_domains_learnt_together_are_measured_apart(self):
        self.train(*BRIEF, "--method", "sgd", "--domains", "d0,d1", "--together", "--analyze")
        scores = rows_of(self.out, "scores.csv")
        self.assertEqual([(row["lesson"], row["domain"]) for row in scores], [(0, 0), (0, 1), (0, None)])
        self.assertEqual(self.moments(), [(0, 0), (0, 1)])

    def test_it_can_begin_with_learn_and_without_the_old_pictures(self):
        old, new = self.data_of("old", "d0"), self.data_of("new", "d1")
        for split in ("train", "test"):
            (new / "d1" / split / "c0").rename(new / "d1" / split / "novel")
        self.train(*BRIEF, "--method", "sgd", "--data", old)
        shutil.rmtree(old)
        self.succeed("learn", self.out, "--data", new, "--analyze")
        self.assertEqual({(row["lesson"], row["domain"]) for row in rows_of(self.out, "epochs.csv")}, {(1, 1)})
        self.assertEqual([row["step"] for row in rows_of(self.out, "drift.csv")], list(range(9, 18)))
        self.assertEqual([example["label"] for example in examples_of(self.out)], [1, 2, 3, 4])
        self.assertEqual({len(example["logits"]) for example in examples_of(self.out)}, {5})

    def test_learn_measures_what_one_run_of_all_domains_does(self):
        words = [*BRIEF, "--method", "er", "--buffer-size", 6, "--analyze"]
        whole = self.unbroken(*words, "--domains", "d0,d1")
        self.train(*words, "--domains", "d0")
        self.succeed("learn", self.out, "--data", TINY, "--domains", "d1")
        self.assertEqual(self.moments(), [(0, 0), (1, 0), (1, 1)])
        for name in ("drift.csv", "memory.csv", "examples.jsonl"):
            self.assertEqual((self.out / "analysis" / name).read_text(), (whole / "analysis" / name).read_text())


if __name__ == "__main__":
    unittest.main()
