"""Every way to run a trained model gives the same fp32 logits for the same pixels. $HOLDFAST names the program."""

import json
import os
import runpy
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from PIL import Image
from safetensors.numpy import load_file, save_file

ROOT = Path(__file__).resolve().parent.parent.parent
GOLDEN = ROOT / "tests/golden"
ON_CPU = ["--device", "cpu", "--precision", "fp32", "--threads", "1"]
TOLERANCE = 1e-4  # the runs are long enough for their statistics to settle; logits in the hundreds would round by more


def holdfast(*words):
    command = [os.environ["HOLDFAST"], *map(str, words)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=300).stdout


# Each of these takes a run folder and uint8 pixels [batch, height, width, RGB], and gives logits [batch, outputs].
def from_command_line(run, pixels):
    files = [run.parent / f"{i}.png" for i in range(len(pixels))]
    for picture, file in zip(pixels, files, strict=True):
        Image.fromarray(picture).save(file)
    lines = holdfast("predict", run, *files, "--json", *ON_CPU).splitlines()
    return np.array([json.loads(line)["logits"] for line in lines])


def from_onnxruntime(run, pixels):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(run / "model.onnx", options).run(["logits"], {"pixels": pixels})[0]


def from_torchvision(run, pixels):
    example = runpy.run_path(f"{ROOT}/examples/torchvision_model.py")
    network, _ = example["load"](run / "model.safetensors")
    with torch.no_grad():
        return network(torch.from_numpy(pixels).permute(0, 3, 1, 2)).numpy()


WAYS = [from_command_line, from_onnxruntime, from_torchvision]  # capi_test.py holds the C API to the first


class Logits(unittest.TestCase):
    def setUp(self):
        torch.set_num_threads(1)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def check(self, width, height, outputs, *flags):
        run, data = self.folder / "run", GOLDEN / "tiny32"
        size = ["--image-size", f"{width}x{height}"]
        holdfast("train", "--data", data, "--out", run, "--method", "sgd", "--cache", "off", *size, *ON_CPU, *flags)
        weights = load_file(run / "model.safetensors")
        self.assertGreater(np.abs(weights["layer4.1.bn2.running_mean"]).max(), 0.01)
        self.assertGreater(np.abs(weights["layer4.1.bn2.running_var"] - 1).max(), 0.01)

        holdfast("export", run, "--format", "onnx")
        model = onnx.load(run / "model.onnx")
        onnx.checker.check_model(model, full_check=True)
        metadata = {entry.key: entry.value for entry in model.metadata_props}
        self.assertEqual(json.loads(metadata["classes"]), ["c0", "c1", "c2", "c3"])

        pictures = [Image.open(file).convert("RGB").resize((width, height)) for file in sorted(data.glob("d2/*/*/*"))]
        for pixels in (np.stack(pictures), np.stack(pictures[:1])):  # which take different algorithms
            logits = np.stack([way(run, pixels) for way in WAYS])
            self.assertEqual(logits.shape, (len(WAYS), len(pixels), outputs))
            self.assertLess(np.ptp(logits, axis=0).max(), TOLERANCE)
            if len(pixels) > 1:
                self.assertGreater(np.ptp(logits[0], axis=0).max(), 1000 * TOLERANCE)

    def test_the_small_stem_at_full_width(self):
        self.check(32, 32, 4, "--width", 64, "--normalize", "cifar", "--epochs", 20)

    def test_an_odd_width_and_size_without_normalisation(self):
        self.check(27, 18, 4, "--width", 10, "--normalize", "none", "--epochs", 10)

    def test_the_imagenet_stem_with_a_kept_head(self):
        weights, file = load_file(GOLDEN / "init-imagenet-stem.safetensors"), self.folder / "init.safetensors"
        features = len(weights["layer4.1.conv2.weight"])
        weights["fc.weight"] = np.random.default_rng(0).normal(0, 0.1, (7, features)).astype(np.float32)
        weights["fc.bias"] = np.zeros(7, np.float32)
        save_file(weights, file)
        self.check(75, 50, 7, "--init", file, "--head", "keep", "--normalize", "imagenet", "--epochs", 10)


if __name__ == "__main__":
    unittest.main()
