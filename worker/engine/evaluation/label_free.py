"""How the embeddings move, which is shown where the data has no labels to score them by."""

from torch import Tensor

from retentia.shared.results.metrics import Row
from retentia.worker.engine.evaluation.embeddings import Embeddings
from retentia.worker.engine.evaluation.health import effective_rank

RETRIEVAL, DRIFT, RANK = "retrieval", "drift", "effective-rank"

Landmarks = dict[int, Tensor]
"""Where each task's held-out samples lie."""


def landmarks_of(embedded: Embeddings) -> Landmarks:
    return {task: embedded.pairs(task)[0] for task in embedded.scorable(with_labels=False)}


def movement(before: Landmarks, now: Landmarks, tasks: int) -> dict[str, Row]:
    return {
        DRIFT: [_degrees_between(now[task], before[task]) if task in now else None for task in range(tasks)],
        RANK: [effective_rank(now[task]) if task in now else None for task in range(tasks)],
    }


def _degrees_between(a: Tensor, b: Tensor) -> float:
    return float((2 * ((a - b).norm(dim=1) / 2).clamp(max=1).asin()).rad2deg().mean())
