"""holdfast's fused losses for PyTorch, through ctypes. They take [rows, columns] in fp32 or bf16, on the CPU or a GPU.

    loss = holdfast_torch.contrastive(z, labels, temperature=0.1)

$HOLDFAST_LIBRARY names libholdfast.so, if the system would not find it. There are no second derivatives.
"""

import ctypes
import functools
import os
import threading
from collections.abc import Callable
from ctypes import c_float, c_int32, c_int64, c_void_p
from typing import Any

import torch
from torch import Tensor

library = ctypes.CDLL(os.environ.get("HOLDFAST_LIBRARY", "libholdfast.so.0"))
library.holdfast_last_error.restype = ctypes.c_char_p
library.holdfast_losses_on_cuda.argtypes = [c_int32, c_void_p, c_void_p]
COMMON = c_void_p, c_int32, c_int64, c_int64, c_void_p, c_void_p  # losses, dtype, rows, columns and two inputs
library.holdfast_contrastive_loss.argtypes = library.holdfast_kl_loss.argtypes = [*COMMON, c_float, c_void_p, c_void_p]
library.holdfast_discrepancy_loss.argtypes = [*COMMON, c_void_p, c_void_p, c_void_p]
library.holdfast_mse_loss.argtypes = [*COMMON, c_void_p, c_void_p]
DTYPES = {torch.float32: 1, torch.bfloat16: 2}


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(library.holdfast_last_error().decode())


@functools.cache
def open_losses(thread: int, gpu: int | None, stream_or_threads: int) -> c_void_p:
    """A handle has scratch memory, so each calling thread and each stream gets its own."""
    handle = c_void_p()
    if gpu is None:
        check(library.holdfast_losses_on_cpu(stream_or_threads, ctypes.byref(handle)))
    else:
        check(library.holdfast_losses_on_cuda(gpu, stream_or_threads, ctypes.byref(handle)))
    return handle


def fused(function: Callable[..., int], z: Tensor, other: Tensor, *constants: float) -> list[Tensor]:
    """The loss, and then its gradients."""
    if z.dim() != 2 or z.dtype not in DTYPES or not (z.is_cpu or z.is_cuda):
        raise ValueError(f"z must be a matrix of fp32 or bf16 on the CPU or CUDA, not {z.shape} {z.dtype} {z.device}")
    shape, dtype = (z.shape[:1], torch.int32) if function is library.holdfast_contrastive_loss else (z.shape, z.dtype)
    if other.shape != shape or other.dtype != dtype or other.device != z.device:
        raise ValueError(f"expected {shape} {dtype} on {z.device}, not {other.shape} {other.dtype} on {other.device}")
    z, other = z.contiguous(), other.contiguous()
    outputs = [z.new_empty((), dtype=torch.float32), torch.empty_like(z)]
    if function is library.holdfast_discrepancy_loss:
        outputs.append(torch.empty_like(z))

    arguments = DTYPES[z.dtype], *z.shape, z.data_ptr(), other.data_ptr(), *constants, *map(Tensor.data_ptr, outputs)
    if z.is_cpu:
        check(function(open_losses(threading.get_ident(), None, torch.get_num_threads()), *arguments))
    else:
        with torch.cuda.device(z.device):
            stream = torch.cuda.current_stream().cuda_stream
            check(function(open_losses(threading.get_ident(), z.device.index, stream), *arguments))
    return outputs


class FusedLoss(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """The forward pass yields the gradients too, so the backward pass only scales them."""

    @staticmethod
    def forward(context: Any, z: Tensor, other: Tensor, function: Callable[..., int], *constants: float) -> Tensor:
        loss, *gradients = fused(function, z, other, *constants)
        context.save_for_backward(*gradients)
        return loss

    @staticmethod
    def backward(context: Any, weight: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("holdfast's losses have no second derivatives")
        gradients = [gradient * weight for gradient in context.saved_tensors]
        return *gradients, *[None] * (len(context.needs_input_grad) - len(gradients))


apply: Callable[..., Tensor] = FusedLoss.apply


def contrastive(z: Tensor, labels: Tensor, temperature: float) -> Tensor:
    return apply(z, labels.int(), library.holdfast_contrastive_loss, temperature)


def discrepancy(z1: Tensor, z2: Tensor) -> Tensor:
    return apply(z1, z2, library.holdfast_discrepancy_loss)


def kl(z: Tensor, target: Tensor, temperature: float) -> Tensor:
    return apply(z, target.detach(), library.holdfast_kl_loss, temperature)


def mse(z: Tensor, target: Tensor) -> Tensor:
    return apply(z, target.detach(), library.holdfast_mse_loss)
