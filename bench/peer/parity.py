"""Checks that holdfast and the peer do the same work, on a small fp32 run that no random number affects.

Each epoch is one batch, nothing is augmented or evicted, and every draw is the whole memory.
"""

import csv
import json
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import Tensor

from peer.data import Batch, random_images
from peer.methods import METHODS, ClueOptions, DareOptions, Sgd, SgdOptions, evaluator
from peer.network import Network
from peer.program import Holdfast
from peer.runner import configure
from peer.workload import DARE_STAGES, Row, Workload

# Unequal, so that batched passes differ in size; and CLUE's sweeps, in chunks of 32, never cut a domain in two.
DOMAIN_SIZES = (32, 16, 16)
EPOCHS = 4
IRS_SIGMA = 0.01  # so narrow that DARE offers every batch of the middle epoch, and no other

# Large enough that an error of a tenth in any term shows, small enough that rounding errors do not grow.
DARE_OPTIONS = DareOptions(
    alpha=0.3, beta=0.4, supcon_weight=0.15, supcon_temperature=0.8, divergence_weight=1.3, adaptation_weight=1.4
)
METHOD_OPTIONS = {
    ("sgd", "paper"): SgdOptions(lr=0.002),
    ("dare", "published"): replace(DARE_OPTIONS, lr=0.0015, alpha=1.5),
    ("dare", "paper"): DARE_OPTIONS,
    ("clue", "published"): ClueOptions(lr=0.002, lambda_net=200, lambda_data=40),
    ("clue", "paper"): ClueOptions(lambda_net=1.6, lambda_data=0.2),
}


class Outcome(NamedTuple):
    losses: Tensor
    weights: dict[str, Tensor]
    logits: Tensor  # of the first domain's images, after the last domain


def schedule(method: str, domain: int) -> list[tuple[int, str]]:
    """The epoch and stage of each step of a domain."""
    if method != "dare" or domain == 0:
        return [(epoch, "refinement" if method == "dare" else "train") for epoch in range(EPOCHS)]
    steps = [(epoch, DARE_STAGES[epoch % 3]) for epoch in range(EPOCHS)]
    return steps if steps[-1][1] == "refinement" else [*steps, (EPOCHS - 1, "refinement")]


def train(method: Sgd, domains: Sequence[Batch]) -> Outcome:
    losses = []
    for index, samples in enumerate(domains):
        method.begin_domain(samples)
        for epoch, stage in schedule(method.work.method, index):
            method.enter(stage, may_offer=epoch == EPOCHS // 2)
            losses.append(method.step())
        method.end_domain()
    weights = {name: tensor.cpu() for name, tensor in method.network.state_dict().items()}
    return Outcome(torch.stack(losses).cpu(), weights, evaluator(method.network)(domains[0].images).cpu())


def calm_weights(work: Workload) -> dict[str, Tensor]:
    """Weights from which rounding errors do not grow. From the default ones, fp32 can leave fp64 in ten steps."""
    weights = Network(work, Row("reference")).state_dict()
    for name, weight in weights.items():
        if weight.dim() == 4:
            weight.normal_(0, 0.2)  # Under BatchNorm, larger filters learn more slowly.
        elif name.startswith("fc"):
            weight.normal_(0, 0.2).sub_(weight.mean(-1, keepdim=True))  # Or all rows of logits are nearly parallel.
        elif name.endswith("weight"):
            weight.uniform_(0.2, 0.4)
        elif name.endswith("bias"):
            weight.uniform_(0.1, 0.4)  # Fewer values lie at ReLU's kink.
    if work.backbone != "resnet18":  # A deeper network needs weaker residual branches, and slower filters still.
        last_norm = ".bn3." if work.backbone == "resnet50" else ".bn2."
        for name, weight in weights.items():
            if last_norm in name and "running" not in name:
                weight.div_(4)
            elif weight.dim() == 4:
                weight.mul_(4)
    return weights


def tinted_noise(work: Workload, count: int) -> Batch:
    """Plain noise would all look alike after pooling."""
    tint = torch.randint(128, (count, 1, 1, 3), dtype=torch.uint8)
    return Batch(random_images(work, count).images // 2 + tint, torch.arange(count) % work.classes)


def write_images(folder: Path, samples: Batch) -> list[Path]:
    paths = [folder / f"c{label}" / f"{index}.png" for index, label in enumerate(samples.labels.tolist())]
    for path, image in zip(paths, samples.images, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image.cpu().numpy()).save(path)
    return paths


class Parity:
    """Trains holdfast once on a small case with the workload's method, variant, stem and device."""

    def __init__(self, holdfast: Holdfast, work: Workload) -> None:
        self.work = work = replace(
            work,
            precision="fp32",
            width=8,
            image_size="64" if work.stem == "imagenet" else "16",
            classes=8,
            batch_size=max(DOMAIN_SIZES),
            replay_batch_size=work.replay_batch_size and 128,
            buffer_size=work.buffer_size and 128,
        )
        self.options = METHOD_OPTIONS[work.method, work.variant]
        configure(work)
        host = replace(work, device="cpu")  # so that every device gets the same case
        self.initial = calm_weights(host)
        self.domains = [Batch(*(part.to(work.device) for part in tinted_noise(host, size))) for size in DOMAIN_SIZES]
        with tempfile.TemporaryDirectory() as folder:
            self.ours = self.train_holdfast(holdfast, Path(folder))

    def train_holdfast(self, holdfast: Holdfast, folder: Path) -> Outcome:
        work, data, init, run = self.work, folder / "data", folder / "init.safetensors", folder / "run"
        images = [write_images(data / f"d{index}/train", samples) for index, samples in enumerate(self.domains)]
        # With no test images of its own, a domain would have some of its training images held out.
        for index in range(len(self.domains)):
            write_images(data / f"d{index}/test", tinted_noise(replace(work, device="cpu"), work.classes))
        save_file(self.initial, init)
        options = asdict(work) | asdict(self.options)
        options |= {"data": data, "out": run, "init": init, "epochs": EPOCHS, "augment": "none", "normalize": "none"}
        options |= {"classes": None, "irs_sigma": IRS_SIGMA if work.method == "dare" else None}
        holdfast.run(["train"], options)

        device = {name: options[name] for name in ("device", "threads", "precision")}
        lines = holdfast.run(["predict", run, *images[0], "--json"], device).splitlines()
        logits = {line["file"]: line["logits"] for line in map(json.loads, lines)}
        return Outcome(
            torch.tensor([float(row["loss"]) for row in csv.DictReader((run / "steps.csv").read_text().splitlines())]),
            {name: tensor.clone() for name, tensor in load_file(run / "model.safetensors").items()},
            torch.tensor([logits[str(path)] for path in images[0]]),
        )

    def errors(self, row: Row) -> dict[str, float]:
        """The largest difference in a step's loss and in a logit, and the worst tensor's relative error of update.

        A compiled row runs its own arithmetic but is not compiled, since most steps here differ in shape.
        """
        method = METHODS[self.work.method](self.work, row, augment=False)
        method.options = self.options
        method.network.load_state_dict(self.initial)
        with torch.compiler.set_stance("force_eager"):
            theirs = train(method, self.domains)
        update_errors = [
            (self.ours.weights[name] - weight).norm() / (weight - self.initial[name]).norm()
            for name, weight in theirs.weights.items()
            if not name.startswith("fc2.")  # holdfast saves only the head that it evaluates
        ]
        return {
            "losses": float((self.ours.losses - theirs.losses).abs().max()),
            "updates": float(torch.stack(update_errors).max()),
            "logits": float((self.ours.logits - theirs.logits).abs().max()),
        }
