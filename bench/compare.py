#!/usr/bin/env python3
"""Checks that holdfast and PyTorch do the same work, then times the two in alternation."""

import argparse
import json
import os
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from peer.program import Failure, Holdfast, run_script
from peer.remote import Remote
from peer.workload import CPU_ROWS, CUDA_ROWS, EVALUATION, MODES, OPTIONS, Row, Timing, Workload

# Between them these rows use all of the peer's arithmetic: each form of BatchNorm, SGD and the stem.
PARITY_ROWS = ("reference", "eager", "eager+batched", "compile+batched+padded")
# Two correct fp32 runs differ where a value at ReLU's kink rounds to the other side; these allow for a few of those.
PARITY_TOLERANCES = {"losses": 2e-4, "updates": 5e-2, "logits": 1e-3}
HOPELESS_RATIO = 1.5


@dataclass
class Result:
    """One side's measurements: holdfast's, or a row's."""

    name: str
    version: str = ""
    rounds: dict[str, list[Timing]] = field(default_factory=dict)
    peak_memory_bytes: int = 0
    setup_seconds: float | None = None
    failure: str | None = None

    def timing(self, stage: str) -> Timing:
        return Timing.of_rounds(self.rounds[stage])


class Peer:
    """A row in its own process. A failure ends it, and is noted in its result."""

    def __init__(self, work: Workload, row: Row, stages: Sequence[str], timeout: float) -> None:
        self.stages = stages
        self.result = Result(str(row))
        self.remote = Remote("peer.runner:Runner", work, row, stages, timeout=timeout)

    @contextmanager
    def surviving(self) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            self.result.failure = self.result.failure or str(failure)
            self.remote.close()

    def start(self) -> None:
        with self.surviving():
            self.result.version = self.remote.call("version")

    def set_up(self, phase: str) -> None:
        with self.surviving():
            start = time.perf_counter()
            self.remote.call(phase)
            self.result.setup_seconds = (self.result.setup_seconds or 0) + time.perf_counter() - start

    def time(self, stage: str, steps: int) -> None:
        with self.surviving():
            timing = self.remote.call("time", stage, steps)
            self.result.rounds.setdefault(stage, []).append(timing)
            self.result.peak_memory_bytes = self.remote.call("peak_memory_bytes")


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def check_parity(holdfast: Holdfast, work: Workload) -> dict[str, dict[str, float]]:
    with closing(Remote("peer.parity:Parity", holdfast, work, timeout=holdfast.timeout)) as parity:
        errors = {name: parity.call("errors", Row.parse(name)) for name in PARITY_ROWS}
    for name, row_errors in errors.items():
        say(f"holdfast against {name}: " + ", ".join(f"{what} {error:.1e}" for what, error in row_errors.items()))
        for what, tolerance in PARITY_TOLERANCES.items():
            if not row_errors[what] <= tolerance:  # NaN fails
                raise Failure(f"the two sides do different work: their {what} differ by over {tolerance:g}")
    return errors


def distinct_stages(work: Workload, row: Row, rows: Sequence[Row], stages: Sequence[str]) -> list[str]:
    """Batching changes nothing in a stage of one pass, so there a row gives way to its unbatched twin."""
    has_twin = row.batched and replace(row, batched=False) in rows
    return [stage for stage in stages if not (has_twin and (stage == EVALUATION or work.method == "sgd"))]


def ranked(results: Sequence[Result], stage: str) -> list[Result]:
    timed = [result for result in results if stage in result.rounds]
    return sorted(timed, key=lambda result: result.timing(stage).median_ms)


def hopeless(results: Sequence[Result], stage: str) -> set[str]:
    """The rows that cannot win, and sit out the stage's remaining rounds."""
    order = ranked(results, stage)
    return {row.name for row in order if row.timing(stage).low_ms > HOPELESS_RATIO * order[0].timing(stage).median_ms}


def time_holdfast(holdfast: Holdfast, work: Workload, stage: str | None, steps: int, result: Result) -> None:
    report = json.loads(holdfast.run(["bench", "step", "--json"], asdict(work) | {"stage": stage, "steps": steps}))
    result.version = f"holdfast on {report['device']}"
    result.peak_memory_bytes = max(result.peak_memory_bytes, report["peak_memory_bytes"])
    for entry in report["stages"]:
        timing = Timing(entry["median_ms"], entry["low_ms"], entry["high_ms"])
        result.rounds.setdefault(entry["stage"], []).append(timing)


def measure(holdfast: Holdfast, work: Workload, args: argparse.Namespace) -> tuple[Result, list[Result]]:
    stages = [args.stage] if args.stage else work.stages
    ours = Result("holdfast")
    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(args.jobs))
        peers = []
        for row in args.rows:
            if own_stages := distinct_stages(work, row, args.rows, stages):
                peers.append(Peer(work, row, own_stages, args.timeout))
                stack.callback(peers[-1].remote.close)
        results = [peer.result for peer in peers]

        say(f"tuning and compiling {len(peers)} rows")
        list(pool.map(Peer.start, peers))
        for peer in peers:
            peer.set_up("tune")
        list(pool.map(lambda peer: peer.set_up("build"), peers))

        for index in range(args.rounds):
            say(f"round {index + 1} of {args.rounds}")
            time_holdfast(holdfast, work, args.stage, args.steps, ours)
            for stage in stages:
                beaten = hopeless(results, stage)
                for peer in peers:
                    if stage in peer.stages and peer.result.name not in beaten:
                        peer.time(stage, args.steps)
    return ours, results


def summarise(ours: Result, peers: Sequence[Result]) -> dict[str, Any]:
    """Per stage: holdfast, then the rows from the fastest. A ratio is a time over holdfast's."""
    return {
        stage: [
            {"name": side.name, "rounds": len(side.rounds[stage]), **asdict(side.timing(stage))}
            | {"ratio": side.timing(stage).median_ms / ours.timing(stage).median_ms}
            | {"peak_memory_bytes": side.peak_memory_bytes, "setup_seconds": side.setup_seconds}
            for side in (ours, *ranked(peers, stage))
        ]
        for stage in ours.rounds
    }


def print_table(summary: dict[str, Any]) -> None:
    width = max(len(side["name"]) for sides in summary.values() for side in sides)
    print(f"{'stage':12}{'side':{width}}  median ms {'10% - 90%':>21}  rounds  peak MB  set-up s   ratio")
    for stage, sides in summary.items():
        for place, side in enumerate(sides):
            spread = f"{side['low_ms']:.3f} - {side['high_ms']:.3f}"
            line = f"{'' if place else stage:12}{side['name']:{width}} {side['median_ms']:10.3f} {spread:>21}"
            line += f" {side['rounds']:7} {side['peak_memory_bytes'] / 1e6:8.0f}"
            if place:
                line += f" {side['setup_seconds']:9.1f} {side['ratio']:6.2f}x"
            print(line + ("  <- against the fastest row" if place == 1 else ""))


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def make_parser() -> argparse.ArgumentParser:
    words = MODES | {f"+{name}": meaning for name, meaning in OPTIONS.items()}
    epilog = "A row is a mode and any options, such as compile+batched+graph:\n"
    epilog += "".join(f"  {word:11}{meaning}\n" for word, meaning in words.items())
    epilog += f"\nRows on the CPU: {' '.join(CPU_ROWS)}\nRows on CUDA: {' '.join(CUDA_ROWS)}"
    parser = argparse.ArgumentParser(description=__doc__, epilog=epilog, formatter_class=argparse.RawTextHelpFormatter)

    add = parser.add_argument_group("the work, as in `holdfast bench step`").add_argument
    add("--device", default="cpu", help="cpu (default), cuda or cuda:N")
    add("--threads", type=positive, default=len(os.sched_getaffinity(0)), help="default: all cores")
    add("--precision", choices=("fp32", "bf16"), help="default: fp32 on the CPU, bf16 on CUDA")
    add("--method", choices=("dare", "clue", "sgd"), default="dare", help="default: dare")
    add("--variant", choices=("published", "paper"), help="default: published")
    add("--backbone", choices=("resnet18", "resnet34", "resnet50"), default="resnet18", help="default: resnet18")
    add("--width", type=positive, default=64, help="default: 64")
    add("--stem", choices=("small", "imagenet"), default="small", help="default: small")
    add("--image-size", default="32", help="N or WxH; default: 32")
    add("--classes", type=positive, default=20, help="default: 20")
    add("--batch-size", type=positive, help="default: 128 for clue, otherwise 32")
    add("--replay-batch-size", type=positive, help="default: 32")
    add("--buffer-size", type=positive, help="default: 200")
    add("--stage", help="divergence, adaptation or refinement (dare), train (the others), or evaluation; default: all")

    add = parser.add_argument_group("the measurement").add_argument
    add("--holdfast", type=Path, default=Path(__file__).parents[1] / "build/holdfast", help="default: build/holdfast")
    add("--rows", nargs="+", metavar="ROW", help="PyTorch's rows; see below")
    add("--steps", type=positive, help="per round; default: 2 on the CPU, 500 on CUDA")
    add("--rounds", type=positive, default=3, help="default: 3")
    add("--jobs", type=positive, help="rows that compile at once; default: 2 on the CPU, 8 on CUDA")
    add("--timeout", type=positive, default=600, help="seconds that a row may take to compile or to run; default: 600")
    add("--no-parity", action="store_true", help="skip the check that both sides do the same work")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    return parser


def parse_arguments() -> tuple[Workload, argparse.Namespace]:
    parser = make_parser()
    args = parser.parse_args()
    on_cuda = args.device.startswith("cuda")
    if not on_cuda and args.device != "cpu":
        parser.error("--device must be cpu, cuda or cuda:N")
    args.precision = args.precision or ("bf16" if on_cuda else "fp32")
    args.steps = args.steps or (500 if on_cuda else 2)
    args.jobs = args.jobs or (8 if on_cuda else 2)
    args.batch_size = args.batch_size or (128 if args.method == "clue" else 32)
    for name, default, methods in (
        ("variant", "published", ("dare", "clue")),
        ("buffer_size", 200, ("dare", "clue")),
        ("replay_batch_size", 32, ("dare",)),
    ):
        if args.method in methods:
            setattr(args, name, getattr(args, name) or default)
        elif getattr(args, name):
            parser.error(f"{args.method} does not use --{name.replace('_', '-')}")
    args.variant = args.variant or "paper"

    work = Workload(**{option.name: getattr(args, option.name) for option in fields(Workload)})
    if args.stage and args.stage not in work.stages:
        parser.error(f"--stage must be one of {', '.join(work.stages)} for {work.method}")
    try:
        args.rows = choose_rows(args.rows, work)
    except ValueError as error:
        parser.error(f"--rows: {error}")
    return work, args


def choose_rows(names: Sequence[str] | None, work: Workload) -> list[Row]:
    if not names:
        return [row for row in map(Row.parse, CUDA_ROWS if work.on_cuda else CPU_ROWS) if not row.obstacle(work)]
    rows = list(dict.fromkeys(map(Row.parse, names)))
    for row in rows:
        if obstacle := row.obstacle(work):
            raise ValueError(obstacle)
    return rows


def main() -> None:
    work, args = parse_arguments()
    holdfast = Holdfast(args.holdfast.resolve(), args.timeout)
    parity = None if args.no_parity else check_parity(holdfast, work)
    ours, peers = measure(holdfast, work, args)

    versions = list(dict.fromkeys(side.version for side in (ours, *peers) if side.version))
    summary = summarise(ours, peers)
    failures = {peer.name: peer.failure for peer in peers if peer.failure}
    print(" against ".join(versions))
    print(", ".join(f"{name.replace('_', '-')} {value}" for name, value in asdict(work).items() if value))
    print_table(summary)
    if args.json:
        report = {"work": asdict(work), "versions": versions, "steps": args.steps, "parity": parity}
        args.json.write_text(json.dumps(report | {"stages": summary, "failures": failures}, indent=2) + "\n")
    if failures:  # A missing row may have been the fastest, so the ratio is not to be trusted.
        raise Failure("\n".join(f"row {name} failed: {reason}" for name, reason in failures.items()))


if __name__ == "__main__":
    run_script(main)
