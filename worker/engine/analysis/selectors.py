"""Every selector on the same embeddings: each task's, from the encoder that had just learned it."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from retentia.shared.analyses import SelectorsOptions
from retentia.shared.data.dataset import UNLABELLED, Indices
from retentia.worker.engine.analysis.history import History
from retentia.worker.engine.methods.selection import select
from retentia.worker.engine.randomness import Purpose, stream
from retentia.worker.engine.selectors import SELECTORS

_MEMORY_IF_NONE = 250


def compare_selectors(history: History, options: SelectorsOptions, out: Path) -> dict[str, Any]:
    tasks, method = history.samples.tasks, history.method
    share = max(1, getattr(history.spec.method, "memory", _MEMORY_IF_NONE) // len(tasks))
    fraction = getattr(history.spec.method, "memory_fraction", None)
    found: dict[str, list[dict[str, float | None]]] = defaultdict(list)
    for stage in history.visit(list(range(1, history.last + 1))):
        for number in range(history.learned[stage - 1], history.learned[stage]):
            task = tasks[number]
            z = method.embed(task.train)
            count = min(share, max(1, int(fraction * len(z) + 1e-9))) if fraction else share
            for name in SELECTORS:
                picks, quality = select(
                    method, task, z, name, count, stream(history.spec.seed, Purpose.SELECTION, number)
                )
                balance = class_balance(history.data.y[task.train[picks]], len(task.classes))
                found[name].append(quality.model_dump() | {"class_balance": balance})
    return {"selectors": found, "share": share, "used": getattr(history.spec.method, "selector", None)}


def class_balance(labels: Indices, classes: int) -> float | None:
    """The entropy of the labels over the most that it could be: 1 is even, and 0 is one class alone."""
    counts = np.unique(labels[labels != UNLABELLED], return_counts=True)[1]
    if (most := min(classes, counts.sum())) < 2:
        return None
    shares = counts / counts.sum()
    return float(abs((shares * np.log(shares)).sum()) / np.log(most))
