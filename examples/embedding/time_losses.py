"""Times holdfast_torch against eager PyTorch on the CPU: a loss and its gradients, through autograd on both sides.

PYTHONPATH=bench HOLDFAST_LIBRARY=build/libholdfast.so python examples/embedding/time_losses.py
"""

import timeit
from functools import partial

import holdfast_torch
import torch

from peer.loss_forms import Loss, definition, differentiated, gram_discrepancy

COLUMNS, TEMPERATURE = 128, 0.5
SIDES: dict[str, tuple[Loss, Loss]] = {
    "contrastive": (partial(holdfast_torch.contrastive, temperature=TEMPERATURE), definition("supcon", TEMPERATURE)),
    "discrepancy": (holdfast_torch.discrepancy, gram_discrepancy),
    "kl": (partial(holdfast_torch.kl, temperature=TEMPERATURE), definition("logit-kl", TEMPERATURE)),
    "mse": (holdfast_torch.mse, definition("logit-mse", TEMPERATURE)),
}

print(f"{'loss':12}{'rows':>6}{'holdfast us':>13}{'PyTorch us':>12}")
for name, sides in SIDES.items():
    for rows in (32, 1024):
        z = torch.randn(rows, COLUMNS, requires_grad=True)
        other = torch.randn(rows, COLUMNS, requires_grad=name == "discrepancy")
        if name == "contrastive":
            other = torch.randint(10, (rows,))
        timers = [timeit.Timer(partial(differentiated(loss), z, other)) for loss in sides]
        rounds = [[min(timer.repeat(8, 1)) * 1e6 for timer in timers] for _ in range(8)]
        ours, theirs = map(min, zip(*rounds, strict=True))
        print(f"{name:12}{rows:6}{ours:13.0f}{theirs:12.0f}")
