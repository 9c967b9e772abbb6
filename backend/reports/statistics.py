"""Means over seeds, and differences between runs that share their seeds."""

from collections.abc import Iterable, Mapping
from math import sqrt
from statistics import fmean, stdev

from pydantic import BaseModel


class Difference(BaseModel):
    """The mean over n pairs of runs with the same seed and data, and its 95% confidence interval."""

    mean: float
    low: float | None
    high: float | None
    n: int


def mean_and_std(values: Iterable[float | None]) -> tuple[float | None, float | None]:
    """The sample standard deviation, which one value does not have."""
    known = [value for value in values if value is not None]
    return fmean(known) if known else None, stdev(known) if len(known) > 1 else None


def paired(ours: Mapping[object, float | None], theirs: Mapping[object, float | None]) -> Difference | None:
    from scipy.special import stdtrit  # Slow to import, and the server should start without it.

    gaps = [a - b for key, a in ours.items() if a is not None and (b := theirs.get(key)) is not None]
    mean, std = mean_and_std(gaps)
    if mean is None:
        return None
    if std is None:
        return Difference(mean=mean, low=None, high=None, n=1)
    margin = float(stdtrit(len(gaps) - 1, 0.975)) * std / sqrt(len(gaps))
    return Difference(mean=mean, low=mean - margin, high=mean + margin, n=len(gaps))
