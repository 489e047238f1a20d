"""The program of examples/extending, whose method and backbone must work in every command."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

MINE = ["--method", "mine", "--backbone", "vgg", "--data", "demo", "--device", "cpu", "--width", "8"]


def run(program, *words, status=0):
    done = subprocess.run([os.environ[program], *map(str, words)], capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done


class Extending(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_it_trains_and_its_model_opens_only_where_the_backbone_is_known(self):
        out = self.folder / "run"
        run("MY_HOLDFAST", "train", *MINE, "--epochs", 5, "--strength", 2, "--out", out)
        results = json.loads((out / "results.json").read_text())
        self.assertGreater(results["last_accuracy"], 0.6)
        self.assertEqual((results["options"]["backbone"], results["options"]["strength"]), ("vgg", 2))

        scores = json.loads(run("MY_HOLDFAST", "eval", out, "--data", "demo", "--device", "cpu", "--json").stdout)
        for folded, trained in zip(scores["accuracy"], results["accuracy_matrix"][-1], strict=True):
            self.assertAlmostEqual(folded, trained, delta=0.011)
        run("MY_HOLDFAST", "export", out, "--format", "onnx")
        self.assertIn(b"stages.2.1.conv.weight", (out / "model.onnx").read_bytes())
        self.assertIn("the backbone 'vgg'", run("HOLDFAST", "eval", out, "--data", "demo", status=1).stderr)

    def test_a_sweep_can_vary_its_options(self):
        sweep = self.folder / "sweep.toml"
        sweep.write_text(
            f'out = "{self.folder}/runs"\nseeds = [0]\n'
            '[options]\ndata = "demo"\nmethod = "mine"\nbackbone = "vgg"\nwidth = 2\nepochs = 1\ndevice = "cpu"\n'
            'optimizer = "adamw"\nanalyze = true\n[grid]\nstrength = [0, 3]\n'
        )
        run("MY_HOLDFAST", "sweep", sweep)
        results = [json.loads(file.read_text()) for file in self.folder.glob("runs/**/results.json")]
        self.assertEqual(sorted(result["options"]["strength"] for result in results), [0, 3])


if __name__ == "__main__":
    unittest.main()
