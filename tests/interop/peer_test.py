"""bench/compare.py times holdfast beside PyTorch only if the two do the same work. $HOLDFAST names the program."""

import os
import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent.parent / "bench"))

from compare import PARITY_TOLERANCES
from peer.parity import Parity
from peer.program import Holdfast
from peer.workload import Row, Workload


class Peer(unittest.TestCase):
    def check(self, method, variant, backbone, replay_batch_size, buffer_size):
        work = Workload(
            method, variant, "cpu", 1, "fp32", backbone, 8, "small", "16", 8, 32, replay_batch_size, buffer_size
        )
        errors = Parity(Holdfast(Path(os.environ["HOLDFAST"]), timeout=300), work).errors(Row("reference"))
        for what, tolerance in PARITY_TOLERANCES.items():
            self.assertLessEqual(errors[what], tolerance, what)

    def test_dare(self):
        self.check("dare", "published", "resnet18", 32, 200)

    def test_clue(self):
        self.check("clue", "published", "resnet18", None, 200)

    def test_a_deeper_backbone(self):
        self.check("sgd", "paper", "resnet50", None, None)


if __name__ == "__main__":
    unittest.main()
