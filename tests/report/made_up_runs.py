"""Run folders with figures that a test chooses. As a script, it writes 20 long ones to time `holdfast report` on."""

import json
import random
import sys
from pathlib import Path

MATRIX = [[0.9, 0.1, 0.2], [0.8, 0.7, 0.3], [0.4, 0.6, 0.95]]


def write_run(folder, method="er", matrix=MATRIX, losses=(3, 2, 1), options=None, **more):
    """`losses` are shared out evenly among the domains. `more` replaces keys of results.json."""
    domains = [f"d{j}" for j in range(len(matrix[0]))]
    latest = matrix[min(more.get("domains_learnt", len(matrix)), len(matrix)) - 1]
    results = {
        "format": 1,
        "method": method,
        "options": {"seed": 0, "epochs": 1, "out": str(folder), **(options or {})},
        "domains": domains,
        "classes": ["cat", "dog"],
        "lesson_of_domain": [min(j, len(matrix) - 1) for j in range(len(domains))],
        "domains_learnt": len(domains),
        "accuracy_matrix": matrix,
        "test_counts": [100 * (j + 1) for j in range(len(domains))],
        "recall": [[accuracy] * 2 for accuracy in latest],
        "parameters": 0,
        "device": "",
        "seconds": 0,
        **more,
    }
    folder.mkdir(parents=True)
    (folder / "results.json").write_text(json.dumps(results))
    rows = (f"{i},{i * len(matrix) // len(losses)},0,train,{loss},{loss},\n" for i, loss in enumerate(losses))
    (folder / "steps.csv").write_text("step,domain,epoch,stage,loss,ce,replay\n" + "".join(rows))
    return folder


def write_long_runs(root, runs=20, steps=80_000):
    """None shares its options with another, and each has as many terms as DARE, and drift."""
    chance = random.Random(0)
    matrix = [[chance.random() for _ in range(5)] for _ in range(5)]
    losses, drifts = ["step,domain,epoch,stage,loss,a,b,c,d,e,f\n"], ["step,lesson,pictures,drift\n"]
    for step in range(steps):
        terms = ",".join(f"{chance.random():.7g}" for _ in range(6))
        losses.append(f"{step},{5 * step // steps},0,refinement,{6 * chance.random():.9g},{terms}\n")
        drifts.append(f"{step},{5 * step // steps},200,{chance.random() / 1000:.7g}\n")
    for run in range(runs):
        folder = write_run(root / str(run), "dare", matrix, options={"buffer-size": 50 * run})
        (folder / "steps.csv").write_text("".join(losses))
        (folder / "analysis").mkdir()
        (folder / "analysis/drift.csv").write_text("".join(drifts))


if __name__ == "__main__":
    write_long_runs(Path(sys.argv[1]))
