"""A run that moves between a GPU and the CPU. $HOLDFAST names a binary that has a GPU, or the CPU launcher."""

import csv
import json
import unittest

from cli_test import PICTURE, TINY, ProgramTest

SHORT = ["--method", "dare++", "--variant", "published", "--width", 3, "--epochs", 1, "--buffer-size", 4]
SHORT += ["--image-size", 9, "--momentum", 0.9, "--lr", 0.01, "--analyze"]


class Moving(ProgramTest):
    def measured(self, device):
        def column(name, key):
            with (self.out / name).open(newline="") as file:
                return [float(row[key]) for row in csv.DictReader(file)]

        line = self.succeed("predict", self.out, PICTURE, "--json", "--device", device, "--precision", "fp32").stdout
        analyses = column("analysis/drift.csv", "drift") + column("analysis/scores.csv", "logit_norm")
        return column("steps.csv", "loss") + json.loads(line)["logits"] + analyses

    def test_it_learns_measures_and_predicts_as_one_that_stayed_on_the_cpu(self):
        self.train(*SHORT, "--domains", "d0", "--device", "cuda")
        self.succeed("learn", self.out, "--data", TINY, "--domains", "d1", "--device", "cpu")
        self.succeed("learn", self.out, "--data", TINY, "--domains", "d2", "--device", "cuda")
        moved = self.measured("cuda")

        self.out = self.folder / "stayed"
        self.train(*SHORT, "--domains", "d0")
        for domain in ("d1", "d2"):
            self.succeed("learn", self.out, "--data", TINY, "--domains", domain)
        for got, wanted in zip(moved, self.measured("cpu"), strict=True):
            self.assertAlmostEqual(got, wanted, delta=1e-3 * abs(wanted) + 1e-6)


if __name__ == "__main__":
    unittest.main()
