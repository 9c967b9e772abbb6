"""How the benchmarks print a ratio that was measured in several rounds."""

from collections.abc import Sequence
from statistics import median


def spread(ratios: Sequence[float]) -> str:
    return f"{median(ratios):.2f}× ({min(ratios):.2f} to {max(ratios):.2f})"
