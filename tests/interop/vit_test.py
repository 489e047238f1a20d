"""The transformers against timm's, with the published weights, which it fetches. $HOLDFAST names the program."""

import functools
import json
import os
import re
import shlex
import subprocess
import tempfile
import unittest
import urllib.request
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

PHOTO = Path(__file__).resolve().parent.parent / "user-files/images/png_rgb.png"
ON_CPU = ["--device", "cpu", "--precision", "fp32", "--threads", "1"]
TOLERANCE = 1e-4
IN_TIMM = {
    "vit-small": "vit_small_patch16_224",
    "vit-base": "vit_base_patch16_224",
    "dinov2-small": "vit_small_patch14_dinov2",
    "dinov2-base": "vit_base_patch14_dinov2",
}
TRANSFORMERS_DINOV2 = "facebook/dinov2-small/resolve/ed25f3a31f01632728cabb09d1542f84ab7b0056/model.safetensors"
# One step, after which the weights have lost exactly their gradient.
ONE_STEP = shlex.split(
    "--method sgd --epochs 1 --optimizer sgd --lr 1 --momentum 0 --lr-schedule constant --warmup-epochs 0 "
    "--clip-norm 0 --augment none --class-weights none"
)


def run(*words):
    return subprocess.run([os.environ["HOLDFAST"], *map(str, words)], capture_output=True, text=True, timeout=600)


def holdfast(*words):
    result = run(*words)
    assert result.returncode == 0, result.stderr
    return result.stdout


@functools.cache
def published(backbone):
    return load_file(holdfast("get", backbone).strip())


def in_timm(backbone, weights):
    """In float64, so that all of a difference is ours. It takes uint8 pixels [batch, height, width, RGB]."""
    classes = len(weights["head.bias"])
    with torch.device("meta"):
        network = timm.create_model(IN_TIMM[backbone], num_classes=classes, dynamic_img_size=True)
    network.load_state_dict({name: tensor.double() for name, tensor in weights.items()}, assign=True)
    mean, deviation = (torch.tensor(network.pretrained_cfg[key], dtype=torch.float64) for key in ("mean", "std"))
    return network, lambda pixels: network(((torch.from_numpy(pixels) / 255.0 - mean) / deviation).permute(0, 3, 1, 2))


def pictures(count, width, height):
    photo = Image.open(PHOTO).convert("RGB")
    return np.stack([photo.rotate(50 * i).resize((width, height)) for i in range(count)])


def with_head(weights, matrix):
    return {**weights, "head.weight": matrix, "head.bias": torch.zeros(len(matrix))}


class Transformers(unittest.TestCase):
    def setUp(self):
        torch.set_num_threads(1)
        torch.manual_seed(0)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def predict(self, model, pixels):
        files = [self.folder / f"{i}.png" for i in range(len(pixels))]
        for picture, file in zip(pixels, files, strict=True):
            Image.fromarray(picture).save(file)
        lines = holdfast("predict", model, *files, "--json", *ON_CPU).splitlines()
        return np.array([json.loads(line)["logits"] for line in lines])

    def train(self, pixels, *flags):
        """On a class for each picture, and with each picture's negative to test on."""
        for label, picture in enumerate(pixels):
            for split, values in (("train", picture), ("test", 255 - picture)):
                folder = self.folder / f"data/domain/{split}/{label}"
                folder.mkdir(parents=True, exist_ok=True)
                Image.fromarray(values).save(folder / "0.png")
        out = Path(tempfile.mkdtemp(dir=self.folder)) / "run"
        holdfast("train", "--data", self.folder / "data", "--out", out, "--cache", "off", *ON_CPU, *flags)
        return out

    def check_features(self, backbone, *sizes):
        weights = with_head(published(backbone), torch.eye(len(published(backbone)["norm.bias"])))
        _, forward = in_timm(backbone, weights)
        for width, height in sizes:
            metadata = {
                "holdfast_format": "1",
                "classes": json.dumps([str(i) for i in range(len(weights["head.bias"]))]),
                "image_size": f"{width}x{height}",
                "normalize": "imagenet" if backbone.startswith("dinov2") else "inception",
            }
            save_file(weights, self.folder / "model.safetensors", metadata)
            pixels = pictures(1 if width > 200 else 2, width, height)
            with torch.no_grad():
                difference = np.abs(self.predict(self.folder, pixels) - forward(pixels).numpy()).max()
            print(f"{backbone} at {width}x{height}: features differ by {difference:.1e}")
            self.assertLess(difference, TOLERANCE)

    def test_dinov2_small_has_timms_features(self):
        self.check_features("dinov2-small", (14, 14), (112, 112), (126, 70), (224, 224))

    def test_vit_small_has_timms_features(self):
        self.check_features("vit-small", (48, 80), (224, 224), (256, 32))

    def test_the_base_networks_have_timms_features(self):
        self.check_features("dinov2-base", (56, 42))
        self.check_features("vit-base", (48, 64))

    def check_step_and_export(self, backbone, width, height):
        pixels, start = pictures(3, width, height), with_head(published(backbone), torch.randn(3, 384) / 50)
        save_file(start, self.folder / "start.safetensors")
        size = ["--image-size", f"{width}x{height}"]
        out = self.train(pixels, "--init", self.folder / "start.safetensors", *size, *ONE_STEP)
        after = load_file(out / "model.safetensors")
        self.assertEqual(after.keys(), start.keys())
        network, forward = in_timm(backbone, start)
        torch.nn.functional.cross_entropy(forward(pixels), torch.arange(3)).backward()
        for name, parameter in network.named_parameters():
            error = (parameter - after[name] - parameter.grad).abs().max()
            rounding = 2**-24 * after[name].abs().max()
            self.assertLess(error, 1e-3 * parameter.grad.abs().max() + rounding, name)

        out = self.train(pixels, "--backbone", backbone, "--init", "pretrained", *size, "--epochs", 1, "--analyze")
        holdfast("report", out)
        holdfast("export", out, "--format", "onnx")
        onnx.checker.check_model(out / "model.onnx", full_check=True)
        exported = onnxruntime.InferenceSession(out / "model.onnx").run(["logits"], {"pixels": pixels})[0]
        with torch.no_grad():
            wanted = in_timm(backbone, load_file(out / "model.safetensors"))[1](pixels).numpy()
        for logits in (exported, self.predict(out, pixels)):
            self.assertLess(np.abs(logits - wanted).max(), TOLERANCE)
        self.assertGreater(np.ptp(wanted, axis=0).max(), 1000 * TOLERANCE)

    def test_dinov2_has_pytorchs_gradients_and_exports(self):
        self.check_step_and_export("dinov2-small", 42, 28)

    def test_vit_has_pytorchs_gradients_and_exports(self):
        self.check_step_and_export("vit-small", 32, 48)

    def check_import(self, file, wanted, side):
        unmoved = ["--method", "sgd", "--epochs", 1, "--optimizer", "sgd", "--lr", 1e-30]
        out = self.train(pictures(2, side, side), "--init", file, "--image-size", side, *unmoved)
        found = load_file(out / "model.safetensors")
        for name in wanted.keys() - {"head.weight", "head.bias"}:
            self.assertLess((found[name] - wanted[name]).abs().max(), 1e-20, name)

    def test_transformers_dinov2_is_timms(self):
        hub = os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
        file, _ = urllib.request.urlretrieve(f"{hub}/{TRANSFORMERS_DINOV2}", self.folder / "theirs.safetensors")
        self.check_import(file, published("dinov2-small"), 14)

    def test_transformers_names_for_a_vit(self):
        renamings = {
            r"^cls_token": "embeddings.cls_token",
            r"^pos_embed": "embeddings.position_embeddings",
            r"^patch_embed.proj": "embeddings.patch_embeddings.projection",
            r"^blocks": "encoder.layer",
            r"^norm": "layernorm",
            r"norm1": "layernorm_before",
            r"norm2": "layernorm_after",
            r"attn.proj": "attention.output.dense",
            r"mlp.fc1": "intermediate.dense",
            r"mlp.fc2": "output.dense",
            r"^(?!head)": "vit.",
            r"^head": "classifier",
        }
        theirs = {"vit.pooler.dense.bias": torch.zeros(384)}
        for name, tensor in published("vit-small").items():
            for pattern, replacement in renamings.items():
                name = re.sub(pattern, replacement, name)
            parts = zip(("query", "key", "value"), tensor.chunk(3), strict=True) if "qkv" in name else [("", tensor)]
            theirs |= {name.replace("attn.qkv", f"attention.attention.{part}"): own.clone() for part, own in parts}
        save_file(theirs, self.folder / "theirs.safetensors")
        self.check_import(self.folder / "theirs.safetensors", published("vit-small"), 16)

    def test_a_size_that_patches_do_not_cover_is_refused(self):
        result = run("train", "--data", "demo", "--out", self.folder, "--backbone", "dinov2-small", "--image-size", 32)
        self.assertEqual(result.returncode, 2)
        self.assertIn("multiples of its patch, 14; the nearest is 28x28", result.stderr)


if __name__ == "__main__":
    unittest.main()
