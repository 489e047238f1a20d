"""The ResNets under torchvision's names, able to run several passes as one batch."""

import copy
import itertools
import math
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from peer.workload import Row, Workload

Passes = tuple[int, ...]  # the row counts of consecutive passes, each with its own BatchNorm statistics

MOMENTUM = 0.1
EPSILON = 1e-5
PADDED_CHANNELS = 8
BLOCKS = {"resnet18": (2, 2, 2, 2), "resnet34": (3, 4, 6, 3), "resnet50": (3, 4, 6, 3)}


class BatchNorm(nn.Module):
    running_mean: Tensor
    running_var: Tensor

    def __init__(self, channels: int, row: Row) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))
        self.register_buffer("running_mean", torch.zeros(channels))
        self.register_buffer("running_var", torch.ones(channels))
        self.compiled = row.compiled
        self.folded = False

    def forward(self, x: Tensor, passes: Passes) -> Tensor:
        if self.folded:
            return x
        if len(passes) == 1:
            return self.one_pass(x)
        if self.compiled:
            return self.all_passes(x, passes)
        return torch.cat([self.one_pass(part) for part in x.split(list(passes))])

    def one_pass(self, x: Tensor) -> Tensor:
        statistics = self.running_mean, self.running_var
        return F.batch_norm(x, *statistics, self.weight, self.bias, self.training, MOMENTUM, EPSILON)

    def all_passes(self, x: Tensor, passes: Passes) -> Tensor:
        """Train mode over a [blocks, rows, ...] view: Inductor makes it one reduction and one map, with no copy."""
        rows = math.gcd(*passes)
        blocks = x.unflatten(0, (-1, rows)).float()
        mean, square = (pool(moment.mean((1, 3, 4)), passes, rows) for moment in (blocks, blocks * blocks))
        variance = (square - mean * mean).clamp(min=0)
        with torch.no_grad():
            for size, end in zip(passes, itertools.accumulate(passes), strict=True):
                block, count = end // rows - 1, size * x.shape[2] * x.shape[3]
                self.running_mean.lerp_(mean[block], MOMENTUM)
                self.running_var.lerp_(variance[block] * (count / (count - 1)), MOMENTUM)
        scale = self.weight * torch.rsqrt(variance + EPSILON)
        shift = self.bias - mean * scale
        return (blocks * scale[:, None, :, None, None] + shift[:, None, :, None, None]).flatten(0, 1).to(x.dtype)

    def fold_into(self, conv: nn.Conv2d) -> None:
        scale = self.weight * torch.rsqrt(self.running_var + EPSILON)
        conv.weight.mul_(scale[:, None, None, None])
        conv.bias = nn.Parameter(self.bias - self.running_mean * scale, requires_grad=False)
        self.folded = True


def pool(values: Tensor, passes: Passes, rows: int) -> Tensor:
    """Gives each block of `rows` rows the mean of `values` ([blocks, channels]) over the blocks of its pass."""
    if len(values) == len(passes):
        return values
    # Masks, because slices would each become a kernel.
    first_row = torch.arange(len(values), device=values.device)[:, None] * rows
    pooled = torch.zeros_like(values)
    for size, end in zip(passes, itertools.accumulate(passes), strict=True):
        inside = (first_row >= end - size) & (first_row < end)
        pooled = torch.where(inside, (values * inside).sum(0) * (rows / size), pooled)
    return pooled


def convolution(inputs: int, outputs: int, size: int, stride: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)


class Block(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int, row: Row, *, bottleneck: bool) -> None:
        super().__init__()
        self.outputs = outputs = 4 * width if bottleneck else width
        shapes = [(inputs, width, 3, stride), (width, outputs, 3, 1)]
        if bottleneck:
            shapes = [(inputs, width, 1, 1), (width, width, 3, stride), (width, outputs, 1, 1)]
        self.depth = len(shapes)
        for number, shape in enumerate(shapes, 1):
            self.add_module(f"conv{number}", convolution(*shape))
            self.add_module(f"bn{number}", BatchNorm(shape[1], row))
        self.downsample = None
        if stride > 1 or inputs != outputs:
            self.downsample = nn.ModuleList([convolution(inputs, outputs, 1, stride), BatchNorm(outputs, row)])

    def forward(self, x: Tensor, passes: Passes) -> Tensor:
        skip = x if self.downsample is None else self.downsample[1](self.downsample[0](x), passes)
        for number in range(1, self.depth + 1):
            x = getattr(self, f"bn{number}")(getattr(self, f"conv{number}")(x), passes)
            x = (x.add_(skip) if number == self.depth else x).relu_()
        return x


class Network(nn.Module):
    """The encoder runs in the row's precision; pooling and the heads are fp32, as in holdfast."""

    def __init__(self, work: Workload, row: Row) -> None:
        super().__init__()
        self.row = row
        self.large_stem = work.stem == "imagenet"
        half = torch.float16 if row.fp16 else torch.bfloat16
        self.dtype = half if row.tuned and work.precision == "bf16" else torch.float32
        self.layout = torch.channels_last if row.tuned and not row.nchw else torch.contiguous_format

        w = work.width
        self.conv1 = convolution(3, w, 7, 2) if self.large_stem else convolution(3, w, 3, 1)
        self.bn1 = BatchNorm(w, row)
        channels, stages = w, []
        for stage, count in enumerate(BLOCKS[work.backbone]):
            stages.append(nn.ModuleList())
            for block in range(count):
                stride = 2 if stage > 0 and block == 0 else 1
                added = Block(channels, w << stage, stride, row, bottleneck=work.backbone == "resnet50")
                stages[-1].append(added)
                channels = added.outputs
        self.layer1, self.layer2, self.layer3, self.layer4 = stages
        self.fc = nn.Linear(channels, work.classes)
        if work.method == "dare":
            self.fc2 = nn.Linear(channels, work.classes)
        self.to(work.device, memory_format=self.layout)  # type: ignore[call-overload]

    def inputs(self, images: Tensor) -> Tensor:
        """From [rows, height, width, 3] bytes to what the stem reads."""
        if self.row.padded:
            images = F.pad(images, (0, PADDED_CHANNELS - 3))
        return (images.permute(0, 3, 1, 2) / 255).to(self.dtype).contiguous(memory_format=self.layout)

    def features(self, x: Tensor, passes: Passes) -> Tensor:
        with torch.autocast(x.device.type, self.dtype, enabled=self.dtype != torch.float32):
            if self.row.batched or len(passes) == 1:
                return self.encode(x, passes)
            return torch.cat([self.encode(part, (len(part),)) for part in x.split(list(passes))])

    def encode(self, x: Tensor, passes: Passes) -> Tensor:
        weight = self.conv1.weight
        if self.row.padded:
            weight = F.pad(weight, (0, 0, 0, 0, 0, PADDED_CHANNELS - 3)).contiguous(memory_format=self.layout)
        x = F.conv2d(x, weight, self.conv1.bias, self.conv1.stride, self.conv1.padding)
        x = self.bn1(x, passes).relu_()
        if self.large_stem:
            x = F.max_pool2d(x, 3, stride=2, padding=1)
        for layer in (self.layer1, self.layer2, self.layer3, self.layer4):
            for block in layer:
                x = block(x, passes)
        return x.mean((2, 3), dtype=torch.float32)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc(self.features(x, (len(x),)))

    def frozen(self, *, training: bool) -> Self:
        """A copy that learns nothing. Tuned rows fold its eval-mode BatchNorms and cast its convolutions once."""
        twin = copy.deepcopy(self).requires_grad_(False).train(training)
        if self.row.tuned:
            for conv, norm in itertools.pairwise(twin.modules()):
                if isinstance(conv, nn.Conv2d) and isinstance(norm, BatchNorm):
                    if not training:
                        norm.fold_into(conv)
                    conv.to(self.dtype)
        return twin
