"""What is measured (a Workload), the ways PyTorch may run it (Rows), and the result (a Timing)."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

EVALUATION = "evaluation"
DARE_STAGES = ("divergence", "adaptation", "refinement")


@dataclass(frozen=True)
class Workload:
    """The fields are holdfast's options of the same names. None marks one that the method does not use."""

    method: str
    variant: str
    device: str
    threads: int
    precision: str
    backbone: str
    width: int
    stem: str
    image_size: str
    classes: int
    batch_size: int
    replay_batch_size: int | None
    buffer_size: int | None

    @property
    def on_cuda(self) -> bool:
        return self.device.startswith("cuda")

    @property
    def published(self) -> bool:
        return self.variant == "published"

    @property
    def stages(self) -> tuple[str, ...]:
        return (*(DARE_STAGES if self.method == "dare" else ("train",)), EVALUATION)

    @property
    def image_shape(self) -> tuple[int, int, int]:
        width, _, height = self.image_size.partition("x")
        return int(height or width), int(width), 3


MODES = {
    "reference": "as research code runs: fp32, default layout and optimiser, the loss read back at every step",
    "eager": "channels_last, autocast, fused SGD, tuned cuDNN, BatchNorm folded for evaluation",
    "compile": "eager's settings under torch.compile",
    "autotune": "the same in max-autotune-no-cudagraphs mode",
}
OPTIONS = {
    "batched": "a step's passes share their convolutions, and keep their own BatchNorm statistics",
    "graph": "one CUDA graph around the whole step",
    "padded": "the stem reads 8 channels, 5 of them zero",
    "fp16": "fp16 with loss scaling in place of bf16",
    "nchw": "PyTorch's default layout in place of channels_last",
}
CPU_ROWS = ("eager+nchw", "eager", "eager+batched", "compile", "compile+batched")
CUDA_ROWS = (
    "reference",
    "eager+graph",
    "eager+batched+graph",
    "compile+graph",
    "compile+graph+padded",
    "compile+batched+graph",
    "compile+batched+graph+padded",
    "compile+batched+graph+fp16",
    "autotune+graph",
    "autotune+batched+graph",
)


@dataclass(frozen=True)
class Row:
    """One of MODES with any of OPTIONS, named by joining them with plus signs."""

    mode: str
    batched: bool = False
    graph: bool = False
    padded: bool = False
    fp16: bool = False
    nchw: bool = False

    @classmethod
    def parse(cls, name: str) -> Self:
        mode, *options = name.split("+")
        if mode not in MODES or not set(options) <= set(OPTIONS):
            raise ValueError(f"row {name}: expected one of {', '.join(MODES)}, then any of +{', +'.join(OPTIONS)}")
        return cls(mode, **dict.fromkeys(options, True))

    def __str__(self) -> str:
        return "+".join([self.mode, *(option for option in OPTIONS if getattr(self, option))])

    @property
    def tuned(self) -> bool:
        return self.mode != "reference"

    @property
    def compiled(self) -> bool:
        return self.mode in ("compile", "autotune")

    def obstacle(self, work: Workload) -> str | None:
        """Why this row cannot run the workload, if it cannot."""
        if self.graph and not (work.on_cuda and self.tuned):
            return "+graph needs a CUDA device and a mode other than reference"
        if self.fp16 and not (work.precision == "bf16" and self.tuned):
            return "+fp16 needs --precision bf16 and a mode other than reference"
        return None


@dataclass(frozen=True)
class Timing:
    """Milliseconds per step: the median, and the 10th and 90th percentiles."""

    median_ms: float
    low_ms: float
    high_ms: float

    @classmethod
    def of_steps(cls, times: Sequence[float]) -> Self:
        deciles = statistics.quantiles(times, n=10, method="inclusive") if len(times) > 1 else times
        return cls(statistics.median(times), deciles[0], deciles[-1])

    @classmethod
    def of_rounds(cls, rounds: Sequence[Self]) -> Self:
        """The median round, with a spread that covers every round's."""
        return cls(
            statistics.median(timing.median_ms for timing in rounds),
            min(timing.low_ms for timing in rounds),
            max(timing.high_ms for timing in rounds),
        )
