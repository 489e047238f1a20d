#!/usr/bin/env python3
"""Times `holdfast data check` against one pass of torchvision's ImageFolder over the same generated JPEGs."""

import argparse
import math
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import torch
from PIL import Image
from torchvision import datasets, transforms

CLASSES = 10
ENCODED_PIXELS = 120_000_000  # past this many, files are copies of earlier ones


@dataclass(frozen=True)
class Case:
    files: int
    stored: tuple[int, int]
    side: int


CASES = {
    "small-tenth": Case(10_000, (32, 32), 32),
    "small": Case(100_000, (32, 32), 32),
    "medium": Case(10_000, (224, 224), 64),
    "photographs": Case(60, (4000, 3000), 64),
}


def make_jpeg(size: tuple[int, int], seed: int) -> bytes:
    """Smooth colours under fine grain, which compress about as a photograph does."""
    noise = random.Random(seed)

    def layer(shrink: int) -> Image.Image:
        width, height = size[0] // shrink, size[1] // shrink
        return Image.frombytes("RGB", (width, height), noise.randbytes(3 * width * height)).resize(size)

    file = BytesIO()
    Image.blend(layer(16), layer(2), 0.15).save(file, "JPEG", quality=90)
    return file.getvalue()


def write_images(root: Path, case: Case) -> int:
    """Fills `root` with class folders, and returns the mean size of a file."""
    distinct = min(case.files, ENCODED_PIXELS // math.prod(case.stored))
    jpegs = [make_jpeg(case.stored, seed) for seed in range(distinct)]
    for label in range(CLASSES):
        (root / f"class{label}").mkdir(parents=True)
    for index in range(case.files):
        (root / f"class{index % CLASSES}" / f"{index}.jpg").write_bytes(jpegs[index % len(jpegs)])
    os.sync()
    return sum(map(len, jpegs)) // len(jpegs)


def load_with_holdfast(program: Path, root: Path, case: Case, workers: int, cache: Path) -> None:
    command = [program, "data", "check", root, "--image-size", str(case.side), "--threads", str(workers)]
    subprocess.run(
        list(map(str, command)), check=True, capture_output=True, env=os.environ | {"HOLDFAST_CACHE": str(cache)}
    )


def load_with_torchvision(root: Path, case: Case, workers: int) -> None:
    """Stops at bytes, as holdfast does: no conversion to float."""
    transform = transforms.Compose([transforms.Resize((case.side, case.side)), transforms.PILToTensor()])
    batch = min(256, max(1, case.files // (8 * workers)))
    loader = torch.utils.data.DataLoader(datasets.ImageFolder(root, transform), batch_size=batch, num_workers=workers)
    loaded = sum(len(labels) for _, labels in loader)
    assert loaded == case.files


def seconds(action: Callable[[], None]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def run_case(program: Path, case: Case, workers: int, rounds: int, scratch: Path) -> str:
    root = scratch / "images"
    size = write_images(root, case)

    def one_round() -> tuple[float, float, float]:
        with tempfile.TemporaryDirectory(dir=scratch) as cache:
            first, second = (
                seconds(lambda: load_with_holdfast(program, root, case, workers, Path(cache))) for _ in range(2)
            )
        return seconds(lambda: load_with_torchvision(root, case, workers)), first, second

    peer, first, second = map(statistics.median, zip(*(one_round() for _ in range(rounds)), strict=True))
    images = f"{case.files:,} of {case.stored[0]}x{case.stored[1]} ({size / 1000:,.1f} kB) to {case.side}x{case.side}"
    return f"| {images} | {peer:.2f} s | {first:.2f} s | {peer / first:.1f}x | {second:.2f} s |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="build/holdfast")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)), help="threads, and loader workers")
    parser.add_argument("--rounds", type=int, default=3, help="the median of these is printed")
    args = parser.parse_args()

    print("| JPEG files | ImageFolder | First load | Speed-up | Second load |\n| --- | --- | --- | --- | --- |")
    for name in args.cases:
        with tempfile.TemporaryDirectory() as scratch:
            print(run_case(args.program.resolve(), CASES[name], args.workers, args.rounds, Path(scratch)), flush=True)


if __name__ == "__main__":
    main()
