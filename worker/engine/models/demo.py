"""Three months of handwritten digits. Each brings new classes and a further slant, and half its samples have labels."""

import numpy as np

from retentia.shared.data.dataset import UNLABELLED, Dataset
from retentia.shared.data.images.digits import read_digits
from retentia.shared.models.jobs import DEMO_MONTHS
from retentia.shared.spec.data import DataOptions

_CLASSES_SO_FAR, _SLANT = (4, 7, 10), 12


def demo_month(name: str, size: int) -> Dataset:
    month, months = DEMO_MONTHS.index(name), len(DEMO_MONTHS)
    digits = read_digits(DataOptions(size=size, tasks=months, rotation=_SLANT))
    rows = np.flatnonzero((digits.domain == month) & ~digits.is_test)
    rng = np.random.default_rng(0)
    first_month = np.searchsorted(_CLASSES_SO_FAR, digits.y[rows], side="right")
    rows = rows[rng.integers(first_month, months) == month]  # No digit comes twice, at another slant.
    labels = np.where(rng.random(len(rows)) < 0.5, digits.y[rows], UNLABELLED)
    return Dataset(digits.x[rows], labels, digits.classes, np.zeros(len(rows), bool))
