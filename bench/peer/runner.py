"""Builds and times one row. It owns its process: settings and peak memory are process-wide."""

import itertools
import re
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch
import torch._inductor.config
from torch import Tensor

from peer.data import random_images
from peer.methods import METHODS, evaluator
from peer.workload import EVALUATION, Row, Timing, Workload

Step = Callable[[], Tensor]

BATCHES_IN_DOMAIN = 4
CUDA_WARM_UP_STEPS = 3


def use_device(device: str, threads: int) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(threads)
    if device.startswith("cuda"):
        torch.cuda.set_device(torch.device(device).index or 0)
        # Capture needs a stream other than the default, and autograd wants the one that it was warmed up on.
        torch.cuda.set_stream(torch.cuda.Stream())


def configure(work: Workload) -> None:
    use_device(work.device, work.threads)
    # holdfast's fp32 is strict. Against its bf16, the reference row keeps PyTorch's default of TF32 convolutions.
    torch.backends.cudnn.allow_tf32 = work.precision != "fp32"


def captured(step: Step) -> Step:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        output = step()

    def replay() -> Tensor:
        graph.replay()
        return output

    return replay


def host_milliseconds(step: Callable[[], object], count: int) -> list[float]:
    step()  # Other processes have had the caches since the last round.
    marks = [time.perf_counter()]
    for _ in range(count):
        step()
        marks.append(time.perf_counter())
    return [1000 * (end - start) for start, end in itertools.pairwise(marks)]


def cuda_milliseconds(step: Callable[[], object], count: int) -> list[float]:
    """Events between steps that are queued back to back, so the host runs ahead as it does in training."""
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(CUDA_WARM_UP_STEPS + count + 1)]
    stream = torch.cuda.current_stream()
    for mark in marks:
        step()
        mark.record(stream)
    stream.synchronize()
    return [start.elapsed_time(end) for start, end in itertools.pairwise(marks[CUDA_WARM_UP_STEPS:])]


class Runner:
    """A method in its second domain with a full memory, on random images. Call `tune`, `build`, then `time`."""

    def __init__(self, work: Workload, row: Row, stages: Sequence[str]) -> None:
        configure(work)
        if work.on_cuda and row.tuned:
            torch.backends.cudnn.benchmark = True
            torch.backends.cudnn.benchmark_limit = 0  # every engine, not the first ten
        self.work, self.row = work, row
        self.method = METHODS[work.method](work, row, augment=True)
        self.steps: dict[str, Step] = dict.fromkeys(stages, self.method.step)
        if EVALUATION in stages:
            images = random_images(work, work.batch_size).images
            self.steps[EVALUATION] = partial(evaluator(self.method.network), images)

    def enter(self, stage: str) -> Step:
        if stage != EVALUATION:
            self.method.enter(stage)
        return self.steps[stage]

    def tune(self) -> None:
        """Runs each convolution for the first time. cuDNN then times its engines, so the GPU should be idle."""
        work = self.work
        if set(self.steps) != {EVALUATION}:
            self.method.skip_domain(random_images(work, work.buffer_size or 1))
            self.method.begin_domain(random_images(work, BATCHES_IN_DOMAIN * work.batch_size))
        if work.on_cuda:
            with torch.compiler.set_stance("force_eager"):
                for stage in self.steps:
                    self.enter(stage)()
            torch.cuda.synchronize()
            torch.cuda.empty_cache()

    def build(self) -> None:
        """Compiles, warms up and captures. The memory that compiling and tuning took does not count as a step's."""
        for stage in self.steps:
            # Freezing makes the weights constants, which lets Inductor pack them and fuse into the convolutions.
            with torch._inductor.config.patch(freezing=stage == EVALUATION):
                for _ in range(CUDA_WARM_UP_STEPS if self.work.on_cuda else 1):
                    self.enter(stage)()
        if self.work.on_cuda:
            torch.cuda.synchronize()
            torch.cuda.reset_peak_memory_stats()
        else:
            Path("/proc/self/clear_refs").write_text("5")  # resets VmHWM
        if self.row.graph:
            self.steps = {stage: captured(self.enter(stage)) for stage in self.steps}

    def time(self, stage: str, count: int) -> Timing:
        step, output = self.enter(stage), torch.zeros(())

        def keep_output() -> None:
            nonlocal output
            output = step()

        with torch.compiler.set_stance("fail_on_recompile"):
            times = (cuda_milliseconds if self.work.on_cuda else host_milliseconds)(keep_output, count)
        if not output.isfinite().all():
            raise ArithmeticError(f"the output of {stage} is not finite")
        return Timing.of_steps(times)

    def peak_memory_bytes(self) -> int:
        """Live tensors on CUDA, without the allocator's cache or the context; the resident set on the CPU."""
        if self.work.on_cuda:
            return torch.cuda.max_memory_allocated()
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    def version(self) -> str:
        cudnn = f", cuDNN {torch.backends.cudnn.version()}" if self.work.on_cuda else ""
        return f"PyTorch {torch.__version__}{cudnn}"
