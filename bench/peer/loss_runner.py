"""Builds, checks and times PyTorch's forms of one loss at one size."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from peer.loss_forms import PAIR_LOSSES, Form, definition, differentiated, make_form
from peer.program import Failure
from peer.runner import CUDA_WARM_UP_STEPS, captured, cuda_milliseconds, host_milliseconds, use_device
from peer.workload import Timing

CONTRASTIVE_CLASSES = 10  # as in holdfast's benchmark
CHECKED_ROWS, CHECKED_CHUNK = 48, 20
WHOLE_MATRIX_ROWS = 16384  # beyond this the N x N matrices of one loss take over 10 GB
CPU_CHUNKS, CUDA_CHUNKS = (128, 512), (2048,)
BRIEF_MS, LAUNCHES_PER_GRAPH = 1, 50  # as in holdfast's benchmark, so that neither side times its host


class LossRunner:
    """`case` is a line of `holdfast bench losses --json`. A row is a mode and a form, such as compile+chunked128."""

    def __init__(self, case: dict[str, Any], device: str, threads: int) -> None:
        use_device(device, threads)
        self.kernel, self.device = case["kernel"], torch.device(device)
        self.rows, self.dim, self.temperature = (case["axes"].get(axis, 1) for axis in ("rows", "dim", "temperature"))
        self.inputs = self.draw(self.rows, torch.bfloat16 if case["dtype"] == "bf16" else torch.float32)
        self.steps: dict[str, Callable[[], Tensor]] = {}
        self.launches: dict[str, int] = {}  # in one call of each step

    def draw(self, rows: int, dtype: torch.dtype) -> Sequence[Tensor]:
        z, other = (8 * torch.rand(rows, self.dim, device=self.device, dtype=dtype) - 4 for _ in range(2))
        if self.kernel in ("supcon", "cross-entropy"):
            classes = CONTRASTIVE_CLASSES if self.kernel == "supcon" else self.dim
            other = torch.randint(classes, (rows,), device=self.device)
        return z.requires_grad_(), other.requires_grad_(self.kernel == "discrepancy")

    def names(self) -> list[str]:
        forms = ["autograd"]
        if self.kernel in PAIR_LOSSES:
            chunks = CUDA_CHUNKS if self.device.type == "cuda" else CPU_CHUNKS
            forms = ["autograd", "manual"] if self.rows <= WHOLE_MATRIX_ROWS else []
            forms += [f"chunked{chunk}" for chunk in chunks if chunk < self.rows]
        return [f"{mode}+{form}" for mode in ("eager", "compile") for form in forms]

    def check(self, form: Form) -> None:
        """Against the definition in float64, at a size where that is cheap."""
        inputs = self.draw(CHECKED_ROWS, torch.float32)
        widened = (x.double() if x.is_floating_point() else x for x in inputs)
        exact = differentiated(definition(self.kernel, self.temperature))(*widened)
        for got, want in zip(form(*inputs), exact, strict=True):
            if not (got - want).abs().max() <= 1e-3 * want.abs().max():  # NaN fails
                raise Failure(f"PyTorch's form of {self.kernel} differs from its definition")

    def build(self, name: str) -> None:
        mode, _, form_and_chunk = name.partition("+")
        kind = form_and_chunk.rstrip("0123456789")
        make = partial(make_form, self.kernel, kind, self.temperature)
        self.check(make(CHECKED_ROWS, CHECKED_CHUNK, lambda function: function))
        speed_up = partial(torch.compile, fullgraph=True, dynamic=False) if mode == "compile" else lambda f: f
        form = make(self.rows, int(form_and_chunk.removeprefix(kind) or 0), speed_up)

        def step() -> Tensor:
            return form(*self.inputs)[0]

        for _ in range(CUDA_WARM_UP_STEPS if self.device.type == "cuda" else 1):
            step()
        self.steps[name], self.launches[name] = captured(step) if self.device.type == "cuda" else step, 1
        if self.device.type == "cuda" and cuda_milliseconds(self.steps[name], 1)[0] < BRIEF_MS:
            self.steps[name] = captured(lambda: [step() for _ in range(LAUNCHES_PER_GRAPH)][-1])
            self.launches[name] = LAUNCHES_PER_GRAPH

    def time(self, name: str, seconds: float) -> Timing:
        milliseconds = cuda_milliseconds if self.device.type == "cuda" else host_milliseconds
        with torch.compiler.set_stance("fail_on_recompile"):
            times = milliseconds(self.steps[name], 1)
            if more := int(1000 * seconds / times[0]):
                times += milliseconds(self.steps[name], more)
        return Timing.of_steps([time / self.launches[name] for time in times])

    def version(self) -> str:
        return f"PyTorch {torch.__version__}"
