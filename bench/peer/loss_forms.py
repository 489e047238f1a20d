"""PyTorch's fastest ways to get each loss with its gradients, at any size.

A form is a function of the inputs that gives the loss and the gradients. Its `speed_up` is the identity or
torch.compile. The forms over pairs use Gram matrices, which are inexact for near-duplicate rows; holdfast's are not.

autograd  the loss written on whole matrices, and differentiated by PyTorch
manual    the gradient written out, which needs one matrix product less per head; whole matrices
chunked   the same over a few rows at a time, which stay in cache and need no N x N matrix
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from peer import losses

Form = Callable[[Tensor, Tensor], Sequence[Tensor]]
SpeedUp = Callable[[Callable[..., Any]], Callable[..., Any]]
Loss = Callable[[Tensor, Tensor], Tensor]

PAIR_LOSSES = ("supcon", "discrepancy")


def definition(kernel: str, temperature: float) -> Loss:
    """As the peer trains with it. compare.py holds that to holdfast."""
    by_kernel: dict[str, Loss] = {
        "supcon": lambda z, labels: losses.contrastive(z, labels, temperature) * losses.BASE_TEMPERATURE / temperature,
        "discrepancy": losses.discrepancy,
        "cross-entropy": F.cross_entropy,
        "logit-kl": partial(losses.distillation, temperature=temperature),
        "logit-mse": F.mse_loss,
        "logit-row-norm": losses.row_norm,
    }
    return by_kernel[kernel]


def differentiated(loss: Loss) -> Form:
    def form(z: Tensor, other: Tensor) -> Sequence[Tensor]:
        value = loss(z, other)
        return value, *torch.autograd.grad(value, [x for x in (z, other) if x.requires_grad])

    return form


def unit_rows(z: Tensor) -> Tensor:
    return F.normalize(z, dim=1, eps=losses.EPSILON)


def through_normalisation(z: Tensor, unit: Tensor, pull: Tensor, scale: float) -> Tensor:
    return (pull - unit * (unit * pull).sum(dim=1, keepdim=True)) * (scale / z.norm(dim=1, keepdim=True))


def is_diagonal(rows: Tensor, count: int) -> Tensor:
    return rows[:, None] == torch.arange(count, device=rows.device)


def discrepancy_pairs(own_u: Tensor, own_v: Tensor, u: Tensor, v: Tensor) -> Sequence[Tensor]:
    """Some rows against all: each pair's term of the loss, and what its slopes are made from."""
    d, f = ((2 - 2 * (own @ unit.T).float()).clamp(min=losses.EPSILON) for own, unit in ((own_u, u), (own_v, v)))
    p, not_q = torch.exp(-d), 1 - torch.exp(-f) + losses.EPSILON
    log_not_q = torch.log(not_q)
    return p * f - (1 - p) * log_not_q, p, f, not_q, log_not_q


def gram_discrepancy(z1: Tensor, z2: Tensor) -> Tensor:
    u, v = unit_rows(z1), unit_rows(z2)
    diagonal = is_diagonal(torch.arange(len(u), device=u.device), len(u))
    return discrepancy_pairs(u, v, u, v)[0].masked_fill(diagonal, 0).mean()


def discrepancy_chunk(own_u: Tensor, own_v: Tensor, u: Tensor, v: Tensor, rows: Tensor) -> Sequence[Tensor]:
    terms, p, f, not_q, log_not_q = discrepancy_pairs(own_u, own_v, u, v)
    diagonal = is_diagonal(rows, len(u))
    terms, a, b = (x.masked_fill(diagonal, 0) for x in (terms, p * (f + log_not_q), (1 - p - not_q) / not_q))
    return terms.sum(dim=1), a.to(u.dtype) @ u, b.to(v.dtype) @ v


def contrastive_chunk(own: Tensor, unit: Tensor, rows: Tensor, labels: Tensor, temperature: float) -> Sequence[Tensor]:
    """Some rows against all: their losses, and the slope of those along each similarity."""
    diagonal = is_diagonal(rows, len(unit))
    similarity = ((own @ unit.T).float() / temperature).masked_fill(diagonal, -1e9)
    positive = (labels[rows][:, None] == labels) & ~diagonal
    count = positive.sum(dim=1, keepdim=True)
    log_p, share = F.log_softmax(similarity, dim=1), positive / count.clamp(min=1)
    return -(share * log_p).sum(dim=1), (log_p.exp() * (count > 0) - share).to(unit.dtype)


def manual_discrepancy(z1: Tensor, z2: Tensor, chunk: int, of_chunk: Callable[..., Any]) -> Sequence[Tensor]:
    u, v, count = unit_rows(z1), unit_rows(z2), len(z1)
    chunks = zip(u.split(chunk), v.split(chunk), torch.arange(count, device=u.device).split(chunk), strict=True)
    parts = [of_chunk(own_u, own_v, u, v, rows) for own_u, own_v, rows in chunks]
    terms, pull_u, pull_v = (torch.cat(part) for part in zip(*parts, strict=True))
    scale = 4 / count**2
    return (
        terms.sum() / count**2,
        through_normalisation(z1, u, pull_u, scale),
        through_normalisation(z2, v, pull_v, scale),
    )


def manual_contrastive(
    z: Tensor, labels: Tensor, temperature: float, chunk: int, of_chunk: Callable[..., Any]
) -> Sequence[Tensor]:
    unit, count = unit_rows(z), len(z)
    numbers = torch.arange(count, device=z.device)
    if chunk >= count:
        terms, slopes = of_chunk(unit, unit, numbers, labels, temperature)
        loss, pull = terms.sum(), (slopes + slopes.T) @ unit
    else:
        loss, pull = torch.zeros((), device=z.device), torch.zeros_like(unit)
        for own, own_pull, rows in zip(unit.split(chunk), pull.split(chunk), numbers.split(chunk), strict=True):
            terms, slopes = of_chunk(own, unit, rows, labels, temperature)
            loss += terms.sum()
            own_pull.addmm_(slopes, unit)
            pull.addmm_(slopes.T, own)
    return loss / count, through_normalisation(z, unit, pull, 1 / (temperature * count))


def make_form(kernel: str, name: str, temperature: float, rows: int, chunk: int, speed_up: SpeedUp) -> Form:
    if name == "autograd":
        return differentiated(
            speed_up(gram_discrepancy if kernel == "discrepancy" else definition(kernel, temperature))
        )
    manual, of_chunk = (
        (partial(manual_contrastive, temperature=temperature), contrastive_chunk)
        if kernel == "supcon"
        else (partial(manual_discrepancy), discrepancy_chunk)
    )
    if name == "manual":
        form = speed_up(partial(manual, chunk=rows, of_chunk=of_chunk))
    else:
        form = partial(manual, chunk=chunk, of_chunk=speed_up(of_chunk))
    return lambda z, other: form(z.detach(), other.detach())
