"""Every selector on the same embeddings: each task's, from the encoder that had just learned it."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from retentia.shared.data.dataset import UNLABELLED, Indices
from retentia.shared.parts.catalog import BUILT_IN
from retentia.worker.engine.analysis.base import Analysis
from retentia.worker.engine.analysis.history import History
from retentia.worker.engine.methods.selection import select, share_of
from retentia.worker.engine.sampling.randomness import Purpose, stream

_MEMORY_IF_NONE = 250


class Selectors(Analysis, name="selectors"):
    """What each selector would have stored of each task: entropy, coverage and class balance."""

    def run(self, history: History, out: Path) -> dict[str, Any]:
        tasks, method = history.samples.tasks, history.method
        memory = getattr(history.spec.method, "memory", _MEMORY_IF_NONE)
        fraction = getattr(history.spec.method, "memory_fraction", None)
        used = getattr(history.spec.method, "selector", None)
        selectors = dict.fromkeys([*BUILT_IN.of("selector"), *filter(None, [used])])
        found: dict[str, list[dict[str, float | None]]] = defaultdict(list)
        for stage in history.visit(list(range(1, history.last + 1))):
            for number in range(history.learned[stage - 1], history.learned[stage]):
                task = tasks[number]
                z = method.embed(task.train)
                count = share_of(memory, fraction, len(tasks), len(z))
                for name in selectors:
                    picks, quality = select(
                        method, task, z, name, count, stream(history.spec.seed, Purpose.SELECTION, number)
                    )
                    balance = class_balance(history.data.y[task.train[picks]], len(task.classes))
                    found[name].append(quality.model_dump() | {"class_balance": balance})
        return {"selectors": found, "share": share_of(memory, None, len(tasks), 0), "used": used}


def class_balance(labels: Indices, classes: int) -> float | None:
    """The entropy of the labels over the most that it could be: 1 is even, and 0 is one class alone."""
    counts = np.unique(labels[labels != UNLABELLED], return_counts=True)[1]
    if (most := min(classes, counts.sum())) < 2:
        return None
    shares = counts / counts.sum()
    return float(abs((shares * np.log(shares)).sum()) / np.log(most))
