#!/usr/bin/env python3
"""Disassembles a build's sm_90 kernels, with no GPU. None may spill registers, and the hot ones must move their packs
16 bytes at a time. If the toolkit has no disassembler, this installs one from PyPI into the build folder."""

import argparse
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tempfile
import venv
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

TOOLS = {"cuobjdump": "nvidia-cuda-cuobjdump==13.2.86", "nvdisasm": "nvidia-cuda-nvdisasm==13.2.86"}

# Each must be found, and must have these among its instructions.
BOTH = {"LDG", "STG"}
HOT_KERNELS = {
    "batch_norm_single": BOTH,
    "batch_norm_apply": BOTH,
    "batch_norm_sums": {"LDG"},
    "SgdUpdate": BOTH,
    "AdamWUpdate": BOTH,
    "MovingAverage": BOTH,
    "Cast": BOTH,
    "Augment": {"STG"},
    "FinishFolded": BOTH,
    "MaxPoolPacks": BOTH,
    "MaxPoolBackwardPacks": BOTH,
    "MeanPool": BOTH,
    "MeanPoolBackward": BOTH,
    "row_loss": BOTH,
    "fused_ops": BOTH,
    "find_largest": {"LDG"},
    "scale_to_fp16": BOTH,
    "unscale_from_fp16": BOTH,
}
READS_ITS_OWN_WRITES = "fused_ops"
PACK_FILE = "pack.h"
# Its sine and cosine keep a table in local memory, for huge angles. That is no spill.
LOCAL_MEMORY_ALLOWED_IN = "philox.h"


@dataclass(frozen=True)
class Access:
    operation: str
    is_wide: bool
    assumes_constant: bool
    file: str  # of the source line that it came from


def output_of(*command: str | Path, cwd: str | None = None) -> str:
    return subprocess.run(command, cwd=cwd, check=True, text=True, stdout=subprocess.PIPE).stdout


def find_tools(build: Path) -> None:
    """Puts them on the PATH."""
    if all(map(shutil.which, TOOLS)):
        return
    home = build / "disassembler"
    if not all(any(home.rglob(tool)) for tool in TOOLS):
        if importlib.util.find_spec("ensurepip") is None:
            output_of("env", "HOLDFAST_MORE_PACKAGES=python3-venv", Path(__file__).with_name("setup.sh"), build)
        venv.create(home, with_pip=True)
        output_of(home / "bin/pip", "install", "--quiet", *TOOLS.values())
    folders = [str(next(home.rglob(tool)).parent) for tool in TOOLS]
    os.environ["PATH"] = os.pathsep.join([*folders, os.environ["PATH"]])


def accesses_in(code: str) -> Iterator[Access]:
    file = ""
    for match in re.finditer(r'//## File "([^"]+)"|\b(LDG|STG|LDL|STL|LD|ST)\b([.\w]*) ', code):
        if match[1]:
            file = Path(match[1]).name
        else:
            yield Access(match[2], ".128" in match[3], ".CONSTANT" in match[3], file)


def kernels_in(object_file: Path) -> Iterator[tuple[str, list[Access]]]:
    with tempfile.TemporaryDirectory() as folder:
        output_of("cuobjdump", "--extract-elf", "sm_90", object_file, cwd=folder)
        for cubin in Path(folder).iterdir():
            listing = output_of("nvdisasm", "--print-code", "--print-line-info", cubin)
            _, *parts = re.split(r"^\.text\.(\S+):$", listing, flags=re.MULTILINE)
            for symbol, code in zip(parts[::2], parts[1::2], strict=True):
                name = output_of("c++filt", "--no-params", symbol).strip()
                yield re.sub(r"(\w+|\(anonymous namespace\))::", "", name), list(accesses_in(code))


def hot_names_in(name: str) -> set[str]:
    return HOT_KERNELS.keys() & re.findall(r"\w+", name)


def faults_of(name: str, accesses: list[Access]) -> Iterator[str]:
    spills = sum(a.operation in ("LDL", "STL") and a.file != LOCAL_MEMORY_ALLOWED_IN for a in accesses)
    if spills:
        yield f"{spills} accesses to local memory"
    if name == READS_ITS_OWN_WRITES and any(a.assumes_constant for a in accesses):
        yield "a load takes memory to be constant, which another block may have written"
    for hot in hot_names_in(name):
        if not any(a.file == PACK_FILE for a in accesses):
            yield f"no access is known to come from {PACK_FILE}; was it compiled with -lineinfo?"
        for operation, count in Counter(a.operation for a in accesses if a.file == PACK_FILE and not a.is_wide).items():
            yield f"{count} {operation} of a pack are narrower than 16 bytes"
        for operation in HOT_KERNELS[hot] - {a.operation for a in accesses if a.is_wide}:
            yield f"no {operation} of 16 bytes"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a folder built with nvcc, for sm_90 among others")
    build = parser.parse_args().build.resolve()
    objects = sorted((build / "kernels").rglob("*.cu.o"))
    if not objects:
        sys.exit(f"{build} holds no compiled CUDA kernels")
    find_tools(build)

    kernels = [kernel for object_file in objects for kernel in kernels_in(object_file)]
    faults = [f"{name}: {fault}" for name, accesses in kernels for fault in faults_of(name, accesses)]
    hot = [names for name, _ in kernels if (names := hot_names_in(name))]
    faults += [f"{name}: no such kernel" for name in sorted(set(HOT_KERNELS).difference(*hot))]
    if faults:
        sys.exit("\n".join(faults))
    print(f"sm_90: none of {len(kernels)} kernels spills, and {len(hot)} hot ones move their packs 16 bytes at a time")


if __name__ == "__main__":
    main()
