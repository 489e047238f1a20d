"""Images as bytes on the device: batches, augmentation and the reservoir. Nothing here waits for the device."""

from typing import NamedTuple

import torch
from torch import Tensor

from peer.workload import Workload

CROP_PADDING = 4


class Batch(NamedTuple):
    images: Tensor  # [rows, height, width, 3] bytes
    labels: Tensor


def random_images(work: Workload, count: int) -> Batch:
    images = torch.randint(256, (count, *work.image_shape), dtype=torch.uint8, device=work.device)
    return Batch(images, torch.randint(work.classes, (count,), device=work.device))


class Domain:
    """A training set, walked round and round in one random order: reshuffling is not part of a step."""

    def __init__(self, samples: Batch, batch_size: int) -> None:
        count, device = len(samples.labels), samples.labels.device
        self.samples = samples
        self.order = torch.randperm(count, device=device)
        self.positions = torch.arange(min(batch_size, count), device=device)

    def next_batch(self) -> Batch:
        rows = self.order[self.positions]
        self.positions.add_(len(rows)).remainder_(len(self.order))
        return Batch(self.samples.images[rows], self.samples.labels[rows])


def crop_and_flip(images: Tensor) -> Tensor:
    """Pads with black, crops at random and mirrors half of the images, all in one gather."""
    count, height, width, _ = images.shape
    device = images.device
    top, left, mirror = torch.rand(3, count, 1, device=device)
    y, x = torch.arange(height, device=device), torch.arange(width, device=device)
    y = y + (top * (2 * CROP_PADDING + 1)).long() - CROP_PADDING
    x = torch.where(mirror < 0.5, x, width - 1 - x) + (left * (2 * CROP_PADDING + 1)).long() - CROP_PADDING
    near_y, near_x = y.clamp(0, height - 1), x.clamp(0, width - 1)
    inside = (y == near_y)[:, :, None] & (x == near_x)[:, None, :]
    rows = torch.arange(count, device=device)[:, None, None]
    return images[rows, near_y[:, :, None], near_x[:, None, :]] * inside[..., None]


class Reservoir:
    """DARE's memory: images, labels and both heads' logits. Rejected samples go to a spare last slot."""

    def __init__(self, work: Workload, capacity: int) -> None:
        self.capacity = capacity
        self.filled = 0
        self.offered = torch.zeros((), dtype=torch.int64, device=work.device)
        self.images = torch.zeros(capacity + 1, *work.image_shape, dtype=torch.uint8, device=work.device)
        self.labels = torch.zeros(capacity + 1, dtype=torch.int64, device=work.device)
        self.logits = torch.zeros(capacity + 1, 2, work.classes, device=work.device)

    def draw(self, draws: int, size: int) -> tuple[Batch, Tensor]:
        """Independent draws of `size` slots without replacement, one after another, and their logits."""
        keys = torch.rand(draws, self.filled, device=self.labels.device)
        slots = keys.topk(size, sorted=False).indices.flatten()
        return Batch(self.images[slots], self.labels[slots]), self.logits[slots]

    def offer(self, batch: Batch, logits: Tensor) -> None:
        count, device = len(logits), logits.device
        before = self.offered + torch.arange(count, device=device)
        drawn = (torch.rand(count, device=device) * (before + 1)).long()
        slots = torch.where(before < self.capacity, before, drawn.clamp(max=self.capacity))
        # A scatter's order is undefined, so the earlier of two rows that won one slot steps aside.
        beaten = (slots[:, None] == slots).triu(1).any(dim=1)
        slots = slots.masked_fill(beaten, self.capacity)
        self.images[slots], self.labels[slots], self.logits[slots] = batch.images, batch.labels, logits
        self.offered.add_(count)
        self.filled = min(self.filled + count, self.capacity)
