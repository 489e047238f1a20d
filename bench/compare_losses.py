#!/usr/bin/env python3
"""Times each fused loss beside the same loss in plain engine ops, and beside PyTorch, eager and compiled."""

import argparse
import json
import os
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from compare import Result, hopeless, positive, ranked, say
from peer.program import Holdfast, run_script
from peer.remote import Remote
from peer.workload import Timing

Line = dict[str, Any]
STAGE = "loss"


def run_holdfast(holdfast: Holdfast, args: argparse.Namespace, options: dict[str, object]) -> dict[str, Any]:
    common = {"device": args.device, "threads": args.threads, "seconds": args.seconds, "ceilings": "off"}
    report: dict[str, Any] = json.loads(holdfast.run(["bench", "losses", "--json"], common | options))
    return report


def record(result: Result, timing: Timing) -> None:
    result.rounds.setdefault(STAGE, []).append(timing)


def measure(holdfast: Holdfast, case: Line, args: argparse.Namespace) -> tuple[list[Result], list[Result]]:
    """The first round checks holdfast against float64, and is the only one for its plain ops."""
    ours = {"auto": Result("holdfast"), "plain": Result("holdfast, plain ops")}
    options = {"kernel": case["kernel"], "dtype": case["dtype"], **case["axes"]}
    with closing(Remote("peer.loss_runner:LossRunner", case, args.device, args.threads, timeout=args.timeout)) as peer:
        theirs = [Result(name, peer.call("version")) for name in peer.call("names")]
        for row in theirs:
            peer.call("build", row.name)
        for index in range(args.rounds):
            extent = {"impl": "auto", "check": "off"} if index else {"impl": "auto" if args.no_plain else "auto,plain"}
            for line in run_holdfast(holdfast, args, options | extent)["results"]:
                if line["status"] == "timed":
                    record(ours[line["impl"]], Timing(line["median_ms"], line["low_ms"], line["high_ms"]))
            beaten = hopeless(theirs, STAGE)
            for row in theirs:
                if row.name not in beaten:
                    record(row, peer.call("time", row.name, args.seconds))
    return [side for side in ours.values() if side.rounds], ranked(theirs, STAGE)


def summarise(case: Line, ours: list[Result], theirs: list[Result]) -> Line:
    """holdfast, then PyTorch's rows from the fastest. A ratio is a time over the fused loss's."""
    fused = ours[0].timing(STAGE).median_ms
    sides = [
        {"name": side.name, **asdict(side.timing(STAGE)), "ratio": side.timing(STAGE).median_ms / fused}
        for side in (*ours, *theirs)
    ]
    return {key: case[key] for key in ("kernel", "axes", "dtype")} | {"sides": sides, "fastest_rival": theirs[0].name}


def print_case(summary: Line) -> None:
    print("\n" + "  ".join([summary["kernel"], *(f"{k} {v}" for k, v in summary["axes"].items()), summary["dtype"]]))
    for side in summary["sides"]:
        spread = f"{side['low_ms']:.4f} - {side['high_ms']:.4f}"
        mark = "  <- the fastest row" if side["name"] == summary["fastest_rival"] else ""
        print(f"  {side['name']:22}{side['median_ms']:11.4f} ms {spread:>23} {side['ratio']:7.2f}x{mark}", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument_group("the work, as in `holdfast bench losses`").add_argument
    add("--device", default="cpu", help="cpu (default), cuda or cuda:N")
    add("--threads", type=positive, default=len(os.sched_getaffinity(0)), help="default: all cores")
    for name in ("kernel", "rows", "dim", "temperature", "dtype"):
        add(f"--{name}", metavar="A,B,...")
    add = parser.add_argument_group("the measurement").add_argument
    add("--holdfast", type=Path, default=Path(__file__).parents[1] / "build/holdfast", help="default: build/holdfast")
    add("--seconds", type=float, default=0.3, help="per side and round; default: 0.3")
    add("--rounds", type=positive, default=3, help="default: 3")
    add("--timeout", type=positive, default=1800, help="seconds that a side may take to build or run; default: 1800")
    add("--no-plain", action="store_true", help="leave out holdfast's plain ops, which are slow on many rows")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    args = parser.parse_args()
    if args.device != "cpu" and not args.device.startswith("cuda"):
        parser.error("--device must be cpu, cuda or cuda:N")
    return args


def main() -> None:
    args = parse_arguments()
    holdfast = Holdfast(args.holdfast.resolve(), args.timeout)
    axes = {name: getattr(args, name) for name in ("kernel", "rows", "dim", "temperature", "dtype")}
    listing = run_holdfast(holdfast, args, axes | {"impl": "auto", "check": "off", "seconds": 0})
    print(f"holdfast on {listing['device']}; forward and backward, warm cache")
    summaries, version = [], ""
    for case in listing["results"]:
        if case["status"] != "timed":
            say(f"left out {case['kernel']} at {case['axes']}: {case['reason']}")
            continue
        ours, theirs = measure(holdfast, case, args)
        summaries.append(summarise(case, ours, theirs))
        print_case(summaries[-1])
        version = theirs[0].version
    print(f"\nagainst {version}")
    if args.json:
        args.json.write_text(
            json.dumps({"versions": [listing["device"], version], "cases": summaries}, indent=2) + "\n"
        )


if __name__ == "__main__":
    run_script(main)
