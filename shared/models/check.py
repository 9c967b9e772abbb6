"""The release check: may this version go live? docs/models.md has the rules."""

from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Indices, listed
from retentia.shared.models.records import Comparison, Verdict

Flags = NDArray[np.bool_]

ENOUGH = 30
"""Fewer samples than this cannot call a version safe."""


def compare(subject: str, ours: Flags, theirs: Flags, among: int = 1) -> Comparison:
    """Agresti and Min's 95% interval for paired shares, widened by Bonferroni for so many comparisons."""
    n, won, lost = len(ours) + 2, (ours & ~theirs).sum() + 0.5, (theirs & ~ours).sum() + 0.5
    margin = NormalDist().inv_cdf(1 - 0.025 / among) * np.sqrt(won + lost - (won - lost) ** 2 / n) / n
    low, high = (100 * float(np.clip((won - lost) / n + side * margin, -1, 1)) for side in (-1, 1))
    return Comparison(
        subject=subject, n=len(ours), candidate=100 * ours.mean(), other=100 * theirs.mean(), low=low, high=high
    )


def _wilson(right: Flags, z: float) -> tuple[float, float]:
    n, share = len(right), float(right.mean())
    centre, margin = share + z**2 / (2 * n), z * np.sqrt(share * (1 - share) / n + z**2 / (4 * n**2))
    return (centre - margin) / (1 + z**2 / n), (centre + margin) / (1 + z**2 / n)


@dataclass
class Check:
    """Collects the evidence, each piece of which may hold the version."""

    tolerance: float
    names: list[str]
    """The classes' names."""
    objections: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)

    def overall(self, subject: str, ours: Flags, theirs: Flags, may_hold: bool = True) -> None:
        if not len(ours):
            return
        self.comparisons.append(one := compare(subject, ours, theirs))
        interval = f"{one.low:+.1f} to {one.high:+.1f}, n = {one.n:,}"
        text = f"{subject}: {one.candidate:.1f} against {one.other:.1f} ({interval})."
        (self.objections if may_hold and one.high < -self.tolerance else self.remarks).append(text)

    def by_class(self, against: str, truth: Indices, ours: Flags, theirs: Flags, may_hold: bool) -> list[Comparison]:
        """Compares the two on each class, and returns the comparisons with the worst first."""
        present = np.unique(truth)
        each = [compare(self.names[c], ours[truth == c], theirs[truth == c], len(present)) for c in present]
        if lost := [one for one in each if one.high < -self.tolerance]:
            changes = [f"{one.subject} ({one.other:.0f} to {one.candidate:.0f})" for one in lost]
            text = f"Classes that lose against {against}: {listed(changes, 5)}."
            (self.objections if may_hold else self.remarks).append(text)
        return sorted(each, key=lambda one: one.candidate - one.other)

    def against_chance(self, subject: str, truth: Indices, answers: Indices, chance: float, usual: float = 1) -> None:
        """Holds labels that cannot be told from a guess, and are plainly short of halfway from it to the `usual`."""
        if not len(truth):
            return
        right = truth == answers
        text = f"{subject}: {100 * right.mean():.1f}, where a guess gets {100 * chance:.1f} (n = {len(truth):,})."
        if _wilson(right, 2.33)[0] <= chance and _wilson(right, 1.64)[1] < (chance + usual) / 2:
            self.objections.append(f"{text} That is no better than chance, so the labels may be wrong.")
        else:
            self.remarks.append(text)

    def verdict(self, evidence: int) -> Verdict:
        return "hold" if self.objections else "ship" if evidence >= ENOUGH else "unsure"


def guessing(truth: Indices, answers: Indices) -> float:
    """The share that would be right if the same answers were dealt out at random."""
    size = max(truth.max(initial=0), answers.max(initial=0)) + 1
    return float(np.bincount(truth, minlength=size) @ np.bincount(answers, minlength=size)) / max(1, len(truth)) ** 2
