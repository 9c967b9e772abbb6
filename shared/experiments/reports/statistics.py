"""Means over seeds, and differences between runs that share their seeds."""

from collections.abc import Iterable, Mapping
from functools import cache
from math import sqrt
from statistics import fmean, stdev

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

ALPHA, MOST_SEEDS = 0.05, 200
_SEEDS = np.arange(2, MOST_SEEDS + 1)


class Difference(BaseModel):
    """The mean over n pairs of runs with the same seed and data, and its 95% confidence interval."""

    mean: float
    low: float | None
    high: float | None
    n: int
    p: float | None = None
    """Of the paired t-test."""
    p_holm: float | None = None
    """The same, corrected for the rows that make the same comparison."""
    seeds_needed: int | None = None
    """If it is still open: about how many would settle it, four times in five, were it as large as it seems."""


def mean_and_std(values: Iterable[float | None]) -> tuple[float | None, float | None]:
    """The sample standard deviation, which one value does not have."""
    known = [value for value in values if value is not None]
    return fmean(known) if known else None, stdev(known) if len(known) > 1 else None


def paired(ours: Mapping[object, float | None], theirs: Mapping[object, float | None]) -> Difference | None:
    from scipy.special import stdtr, stdtrit  # Slow to import, and the server should start without it.

    gaps = [a - b for key, a in ours.items() if a is not None and (b := theirs.get(key)) is not None]
    mean, std = mean_and_std(gaps)
    if mean is None:
        return None
    if std is None:
        return Difference(mean=mean, low=None, high=None, n=1)
    margin = float(stdtrit(len(gaps) - 1, 0.975)) * std / sqrt(len(gaps))
    p = 2 * float(stdtr(len(gaps) - 1, -abs(mean) * sqrt(len(gaps)) / std)) if std else float(mean == 0)
    return Difference(mean=mean, low=mean - margin, high=mean + margin, n=len(gaps), p=p)


def correct(differences: Iterable[Difference | None]) -> None:
    """Fills in `p_holm` and `seeds_needed`, for one family of comparisons."""
    from scipy.special import stdtrit

    family, largest = sorted((one for one in differences if one and one.p is not None), key=lambda one: one.p or 0), 0.0
    for rank, one in enumerate(family):
        one.p_holm = largest = min(1, max(largest, (len(family) - rank) * (one.p or 0)))
        if largest >= ALPHA and one.mean and one.high is not None:
            std = (one.high - one.mean) * sqrt(one.n) / float(stdtrit(one.n - 1, 0.975))
            enough = np.flatnonzero(_detectable(len(family)) * std <= abs(one.mean))
            one.seeds_needed = max(one.n + 1, int(_SEEDS[enough[0]])) if len(enough) else None


@cache
def _detectable(rows: int) -> NDArray[np.float64]:
    """For each of `_SEEDS`, the least difference that is found with 80% power, in standard deviations."""
    from scipy.special import stdtrit

    return (stdtrit(_SEEDS - 1, 1 - ALPHA / 2 / rows) + stdtrit(_SEEDS - 1, 0.8)) / np.sqrt(_SEEDS)
