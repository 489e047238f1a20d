#!/usr/bin/env python3
"""Times prediction in fp32 on the CPU: holdfast's C API beside onnxruntime and PyTorch, from pixels to logits."""

import argparse
import ctypes
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import onnxruntime
import torch
import torch._inductor.config
from PIL import Image
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse
from torchvision.models import resnet18

from peer.program import Failure, Holdfast, run_script

CLASSES = 10
HOLDFAST_RGB = 1
Side = Callable[[], Tensor]


class Picture(ctypes.Structure):
    _fields_ = (
        ("format", ctypes.c_int32),
        ("data", ctypes.c_void_p),
        ("size", ctypes.c_size_t),
        ("width", ctypes.c_int32),
        ("height", ctypes.c_int32),
        ("row_stride", ctypes.c_int64),
        ("pixel_stride", ctypes.c_int32),
    )


def random_model(file: Path, stem: str, side: int) -> nn.Module:
    network = resnet18(num_classes=CLASSES)
    if stem == "small":
        network.conv1, network.maxpool = nn.Conv2d(3, 64, 3, padding=1, bias=False), nn.Identity()
    metadata = {"holdfast_format": "1", "image_size": f"{side}x{side}", "normalize": "none"}
    save_file(network.state_dict(), file, metadata | {"classes": json.dumps(list(map(str, range(CLASSES))))})
    return network.eval()


def holdfast_side(library_file: Path, model: Path, pixels: Tensor, threads: int) -> Side:
    library, predictor = ctypes.CDLL(str(library_file)), ctypes.c_void_p()
    library.holdfast_last_error.restype = ctypes.c_char_p

    def check(status: int) -> None:
        if status != 0:
            raise Failure(library.holdfast_last_error().decode())

    options = (ctypes.c_char_p * 7)(b"device", b"cpu", b"precision", b"fp32", b"threads", b"%d" % threads, None)
    check(library.holdfast_predictor_open(bytes(model), options, ctypes.byref(predictor)))
    count, side = pixels.shape[:2]
    pictures = (Picture * count)(*(Picture(HOLDFAST_RGB, row.data_ptr(), 0, side, side) for row in pixels))
    logits = torch.empty(count, CLASSES)
    arguments = predictor, pictures, ctypes.c_int64(count), None, ctypes.c_void_p(logits.data_ptr())

    def predict() -> Tensor:
        check(library.holdfast_predict(*arguments))
        return logits

    return predict


def onnxruntime_side(file: Path, pixels: Tensor, threads: int) -> Side:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session, feed = onnxruntime.InferenceSession(file, options), {"pixels": pixels.numpy()}
    return lambda: torch.from_numpy(session.run(None, feed)[0])


def pytorch_side(network: nn.Module, pixels: Tensor, compiled: bool) -> Side:
    folded = fuse(network).to(memory_format=torch.channels_last)

    def predict() -> Tensor:
        return folded(pixels.permute(0, 3, 1, 2) / 255)

    if not compiled:
        return predict
    frozen: Side = torch.compile(predict, fullgraph=True)
    with torch._inductor.config.patch(freezing=True):  # as an option of compile(), it comes too late for the weights
        frozen()
    return frozen


def median_ms(work: Callable[[], object], seconds: float) -> float:
    time.sleep(0.1)  # until the threads of the side before have stopped spinning
    work()
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--build", type=Path, default=Path(__file__).parent.parent / "build", help="holdfast's folder")
    parser.add_argument("--stem", choices=("small", "imagenet"), default="small", help="of a ResNet-18 of width 64")
    parser.add_argument("--image-size", type=int, default=64, help="pixels a side")
    parser.add_argument("--batch-size", type=int, default=1, help="images a call")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads(), help="for every side")
    parser.add_argument("--rounds", type=int, default=5, help="turns a side; the median of its best turn is given")
    parser.add_argument("--seconds", type=float, default=0.3, help="a turn")
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile, which is slow to start")
    args = parser.parse_args()

    torch.manual_seed(0)
    torch.set_num_threads(args.threads)
    torch.set_grad_enabled(False)
    program = Holdfast(args.build / "holdfast", timeout=600)
    pixels = torch.randint(256, (args.batch_size, args.image_size, args.image_size, 3), dtype=torch.uint8)
    with tempfile.TemporaryDirectory() as name:
        model, picture = Path(name, "model.safetensors"), Path(name, "picture.png")
        network = random_model(model, args.stem, args.image_size)
        program.run(["export", model], {"format": "onnx"})
        sides = {
            "holdfast": holdfast_side(args.build.resolve() / "libholdfast.so", model, pixels, args.threads),
            f"onnxruntime {onnxruntime.__version__}": onnxruntime_side(Path(name, "model.onnx"), pixels, args.threads),
            f"PyTorch {torch.__version__}": pytorch_side(network, pixels, compiled=False),
        }
        if not args.no_compile:
            sides["torch.compile"] = pytorch_side(network, pixels, compiled=True)
        for side, predict in sides.items():
            if not torch.allclose(predict(), sides["holdfast"](), rtol=1e-5, atol=1e-4):
                raise Failure(f"{side} and holdfast give different logits")

        rounds = [[median_ms(predict, args.seconds) for predict in sides.values()] for _ in range(args.rounds)]
        best = [min(turns) for turns in zip(*rounds, strict=True)]
        for side, ms in zip(sides, best, strict=True):
            print(f"{side:28} {ms:8.2f} ms {ms / best[0]:6.2f}x")

        Image.fromarray(pixels[0].numpy()).save(picture)
        words, options = ["predict", model, picture], {"device": "cpu", "threads": args.threads}
        whole = min(median_ms(lambda: program.run(words, options), args.seconds) for _ in range(args.rounds))
        print(f"`holdfast predict` on one image, from start to exit: {whole:.0f} ms")


if __name__ == "__main__":
    run_script(main)
