"""Which samples a version keeps: for the check, and to be labelled."""

import numpy as np
import torch
from numpy.typing import NDArray

from retentia.shared.data.dataset import UNLABELLED, Indices
from retentia.shared.data.sampling import rank_in_class
from retentia.shared.models.classifiers import Vectors
from retentia.worker.engine.selectors.base import Candidates
from retentia.worker.engine.selectors.entropy import Entropy

_PAGE, _SHORTLIST = 50, 3
_MOST_CANDIDATES = 20_000


def for_the_check(labels: Indices, batches: NDArray[np.generic], count: int) -> Indices:
    """The rows to keep for the check: labelled ones first, taken in turn from each class of each batch."""
    groups = np.unique(batches, return_inverse=True)[1] * (labels.max(initial=0) + 2) + labels
    order = np.argsort(groups, kind="stable")
    turn = np.empty(len(groups), np.int64)
    turn[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return np.sort(np.lexsort((np.random.default_rng(0).random(len(turn)), turn, labels == UNLABELLED))[:count])


def set_aside(labels: Indices, share: float, rng: np.random.Generator) -> Indices:
    """The rows of a batch that may go to the check set: so large a share, at random, labelled ones first."""
    turn = rank_in_class(labels, rng)[0]
    return np.lexsort((rng.random(len(labels)), turn, labels == UNLABELLED))[: int(share * len(labels))]


def most_useful(vectors: Vectors, chances: Vectors, count: int) -> Indices:
    """Rows, in the order in which to label them: a page at a time, the most diverse among the least certain."""
    left, picked = np.random.default_rng(0).permutation(len(vectors)), list[int]()
    has_answers = chances.shape[1] > 1
    if has_answers and len(left):
        top = np.sort(chances, axis=1)
        left = np.argsort(top[:, -1] - top[:, -2], kind="stable")
    while len(left) and len(picked) < count:
        shortlist = left[: _SHORTLIST * _PAGE if has_answers else _MOST_CANDIDATES]
        size = min(_PAGE if has_answers else count, count - len(picked), len(shortlist))
        candidates = Candidates(torch.from_numpy(vectors[shortlist]), 0, lambda views, rng: torch.empty(0))
        picked += (page := shortlist[Entropy()(candidates, size, np.random.default_rng(0)).numpy()]).tolist()
        left = left[~np.isin(left, page)]
    return np.array(picked, np.int64)
