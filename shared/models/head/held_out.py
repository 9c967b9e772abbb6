"""What a head answered for labels that it had not seen. A version keeps that, to be judged against later."""

from typing import NamedTuple

import numpy as np

from retentia.shared.data.dataset import Indices
from retentia.shared.models.classifiers import Vectors

_KEPT = 5


class HeldOut(NamedTuple):
    rows: Indices
    """In the version's index."""
    likeliest: Indices
    """For each, its few likeliest classes, best first, as the head's columns."""
    shares: Vectors
    """Their chances."""

    @classmethod
    def of(cls, rows: Indices, chances: Vectors) -> "HeldOut":
        likeliest, shares = likeliest_of(chances)
        return cls(rows.astype(np.int32), likeliest.astype(np.uint16), (65_535 * shares).round().astype(np.uint16))

    def chances(self, classes: int) -> Vectors:
        """Rows × the head's columns, where the unlikely ones have none."""
        chances = np.zeros((len(self.rows), classes), np.float32)
        np.put_along_axis(chances, self.likeliest.astype(int), self.shares / 65_535, 1)
        return chances


def likeliest_of(chances: Vectors) -> tuple[Indices, Vectors]:
    """Each row's few likeliest columns, best first, and their chances."""
    count = min(_KEPT, chances.shape[1])
    some = np.argpartition(-chances, max(0, count - 1), axis=1)[:, :count] if count else chances.astype(int)
    likeliest = np.take_along_axis(some, np.argsort(-np.take_along_axis(chances, some, 1), kind="stable"), 1)
    return likeliest, np.take_along_axis(chances, likeliest, 1)
