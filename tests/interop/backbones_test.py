"""The deeper ResNets and the optimisers, held to torchvision and torch.optim. $HOLDFAST names the program."""

import csv
import math
import tempfile
import unittest
from pathlib import Path

import numpy as np
import torch
import torchvision
from logits_test import GOLDEN, ON_CPU, TOLERANCE, WAYS, holdfast
from PIL import Image
from safetensors.torch import load_file, save_file

DOMAIN = GOLDEN / "tiny32/d0"
FILES = sorted(DOMAIN.glob("train/*/*"))
PIXELS = np.stack([Image.open(file).convert("RGB") for file in FILES])
LABELS = torch.tensor([int(file.parent.name[1:]) for file in FILES])


def seeded(backbone):
    """With running statistics that fit the images, so that the logits are of an ordinary size."""
    torch.manual_seed(0)
    network = torchvision.models.get_model(backbone, num_classes=4).double()
    for name, module in network.named_modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            # Small last scales keep a deep network from amplifying rounding errors, as training would.
            is_last = name.endswith("bn3" if backbone == "resnet50" else "bn2")
            torch.nn.init.uniform_(module.weight, *((0.1, 0.3) if is_last else (0.5, 1.5)))
            torch.nn.init.uniform_(module.bias, -0.3, 0.3)
            module.momentum = None
    network(images())
    return network.float().double().eval()


def images():
    return torch.from_numpy(PIXELS).permute(0, 3, 1, 2).double() / 255


class Training(unittest.TestCase):
    def setUp(self):
        torch.set_num_threads(1)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.run_folder = self.folder / "run"

    def train(self, network, steps, *flags):
        """Each step takes all the images as they are, so no random number counts. Returns the weights and losses."""
        init = self.folder / "init.safetensors"
        save_file({f"module.{name}": value.float() for name, value in network.state_dict().items()}, init)
        plain = ["--method", "sgd", "--variant", "paper", "--augment", "none", "--cache", "off", *ON_CPU]
        length = ["--epochs", steps, "--batch-size", len(FILES)]
        holdfast("train", "--data", DOMAIN, "--out", self.run_folder, "--init", init, *plain, *length, *flags)
        with (self.run_folder / "steps.csv").open() as log:
            losses = [float(row["loss"]) for row in csv.DictReader(log)]
        return load_file(self.run_folder / "model.safetensors"), losses

    def check_backbone(self, backbone):
        network = seeded(backbone)
        trained, (loss,) = self.train(network, 1, "--backbone", backbone, "--lr", 0.01)
        holdfast("export", self.run_folder, "--format", "onnx")
        logits = np.stack([way(self.run_folder, PIXELS) for way in WAYS])
        self.assertLess(np.ptp(logits, axis=0).max(), TOLERANCE)
        self.assertGreater(np.ptp(logits[0], axis=0).max(), 1000 * TOLERANCE)

        expected = torch.nn.functional.cross_entropy(network.train()(images()), LABELS)
        expected.backward()
        self.assertAlmostEqual(loss, expected.item(), delta=1e-5)
        for name, parameter in network.named_parameters():
            self.check_change(trained[name], parameter - 0.01 * parameter.grad, parameter, 1, name)

    def check_change(self, trained, expected, before, steps, name):
        """To 1% of the change, beyond the rounding of fp32 weights. One ReLU whose input rounds to the other side of
        zero moves every gradient before it by about 0.2%, in PyTorch's own fp32 too."""
        rounding = steps * 2**-24 * before.norm()
        self.assertLess((trained - expected).norm(), 0.01 * (expected - before).norm() + rounding, name)
        self.assertGreater((expected - before).norm(), 5 * rounding, name)

    def test_resnet34(self):
        self.check_backbone("resnet34")

    def test_resnet50(self):
        self.check_backbone("resnet50")

    def check_optimizer(self, make_optimizer, factor, *flags):
        """factor(epochs done) scales the rate. Holdfast takes it in the middle of each step."""
        network, steps = seeded("resnet18"), 8
        before = {name: value.detach().clone() for name, value in network.named_parameters()}
        trained, losses = self.train(network, steps, "--batch-norm", "frozen", *flags)
        decaying = [parameter for parameter in network.parameters() if parameter.ndim > 1]
        others = [parameter for parameter in network.parameters() if parameter.ndim == 1]
        optimizer = make_optimizer([{"params": decaying}, {"params": others, "weight_decay": 0}])
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: factor(step + 0.5))
        for loss in losses:
            optimizer.zero_grad()
            expected = torch.nn.functional.cross_entropy(network(images()), LABELS)
            self.assertAlmostEqual(loss, expected.item(), delta=1e-4)
            expected.backward()
            optimizer.step()
            schedule.step()
        self.assertEqual(len(losses), steps)
        self.assertLess(losses[-1], 0.9 * losses[0])
        for name, parameter in network.named_parameters():
            self.check_change(trained[name], parameter, before[name], steps, name)

    def test_adamw_with_warmup_and_a_cosine(self):
        self.check_optimizer(
            lambda groups: torch.optim.AdamW(groups, lr=2e-5, weight_decay=20),
            lambda done: min(done / 2, 1) * (1 + math.cos(math.pi * done / 8)) / 2,
            *["--optimizer", "adamw", "--lr", 2e-5, "--weight-decay", 20, "--lr-schedule", "cosine"],
            *["--warmup-epochs", 2],
        )

    def test_sgd_with_weight_decay_and_steps(self):
        self.check_optimizer(
            lambda groups: torch.optim.SGD(groups, lr=3e-4, momentum=0.9, weight_decay=0.5),
            lambda done: 1 if done < 4 else 0.1 if done < 6 else 0.01,
            *["--lr", 3e-4, "--momentum", 0.9, "--weight-decay", 0.5, "--lr-schedule", "step"],
        )


if __name__ == "__main__":
    unittest.main()
