"""The losses of DARE and CLUE that torch.nn.functional lacks, on [rows, outputs] logits.

None branches on a value or copies from the host, so each compiles whole and can be captured in a CUDA graph.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

EPSILON = 1e-12
BASE_TEMPERATURE = 0.07


def row_norm(z: Tensor, stored: Tensor) -> Tensor:
    """The mean Euclidean distance between corresponding rows."""
    return torch.linalg.vector_norm(z - stored, dim=1).mean()


def distillation(z: Tensor, teacher: Tensor, temperature: float) -> Tensor:
    """KL(teacher || z) of the softened logits, without the usual factor of temperature squared."""
    log_p, log_q = F.log_softmax(z / temperature, dim=1), F.log_softmax(teacher / temperature, dim=1)
    return F.kl_div(log_p, log_q, reduction="batchmean", log_target=True)


def contrastive(z: Tensor, labels: Tensor | None, temperature: float) -> Tensor:
    """Supervised contrastive loss. Without labels every pair is positive, as in DARE's published code."""
    if len(z) == 1:
        return z.sum() * 0
    unit = F.normalize(z, dim=1, eps=EPSILON)
    similarity = unit @ (unit.T / temperature)
    diagonal = torch.eye(len(z), dtype=torch.bool, device=z.device)
    normaliser = similarity.masked_fill(diagonal, -torch.inf).logsumexp(dim=1)
    if labels is None:
        per_anchor = normaliser - similarity.mean(dim=1)
    else:
        positive = (labels[:, None] == labels) & ~diagonal
        per_anchor = ((normaliser[:, None] - similarity) * positive).sum(dim=1) / positive.sum(dim=1).clamp(min=1)
    return per_anchor.mean() * (temperature / BASE_TEMPERATURE)


def discrepancy(z1: Tensor, z2: Tensor) -> Tensor:
    """Binary cross-entropy between the two heads' pairwise similarities, exp(-squared distance)."""
    d1, d2 = squared_distances(z1), squared_distances(z2)
    near = torch.exp(-d1) * torch.log(torch.exp(-d2) + EPSILON)
    far = -torch.expm1(-d1) * torch.log(EPSILON - torch.expm1(-d2))
    return -(near + far).mean()


def squared_distances(z: Tensor) -> Tensor:
    """Between normalised rows. 2 - 2 u.v would be noise for near-duplicates; the price, uncompiled, is N x N x D."""
    unit = F.normalize(z, dim=1, eps=EPSILON)
    return (unit[:, None] - unit).square().sum(dim=2).clamp(min=EPSILON)
