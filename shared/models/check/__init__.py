"""The release check: may this version go live? docs/model-reference.md has the rules."""

from dataclasses import dataclass, field

import numpy as np

from retentia.shared.data.dataset import Indices, listed
from retentia.shared.models.check.statistics import Flags, compare
from retentia.shared.models.records import Comparison, Verdict

LARGE = 5
"""The loss, in points, that must not go live unseen."""
_CREEPING, _TAKEN_OVER = 3, 25


@dataclass
class Check:
    """Collects the evidence. An objection holds the version, and a doubt makes it wait for a person."""

    tolerance: float
    objections: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    has_evidence: bool = False
    """Whether some comparison rules out a large loss."""

    @property
    def verdict(self) -> Verdict:
        return "hold" if self.objections else "ship" if self.has_evidence and not self.doubts else "unsure"

    @property
    def may_go_live(self) -> bool:
        """With too little to judge by and no sign of harm it may, or a small model could never grow."""
        return not (self.objections or self.doubts)

    def note(self, one: Comparison) -> None:
        self._file(one, self.remarks)

    def weigh(self, one: Comparison, may_doubt: bool = True) -> None:
        """Holds a proven loss, and doubts a measured one that may be large."""
        is_large = one.low < -max(LARGE, self.tolerance)
        self.has_evidence |= may_doubt and not is_large
        if one.high < -self.tolerance:
            self._file(one, self.objections)
        else:
            self._file(one, self.doubts if may_doubt and is_large and self._has_dropped(one) else self.remarks)

    def weigh_pinned(self, one: Comparison) -> None:
        if one.high < 0 and one.change < -self.tolerance:
            self._file(one, self.objections)
        else:
            self.weigh(one)

    def has_crept(self, one: Comparison) -> bool:
        """Whether small losses have added up, in a comparison with an earlier version."""
        return one.change < -max(_CREEPING, self.tolerance) and one.high < -one.change / 4 and self._has_dropped(one)

    def doubt(self, one: Comparison) -> None:
        self._file(one, self.doubts)

    def by_class(
        self, against: str, names: list[str], truth: Indices, ours: Flags, theirs: Flags, may_hold: bool
    ) -> list[Comparison]:
        """Compares the two on each class, the worst first. It holds a class that has lost half of its samples."""
        present = np.unique(truth)
        each = [compare(names[c], ours[truth == c], theirs[truth == c], len(present)) for c in present]
        each.sort(key=lambda one: one.change)
        if lost := [one for one in each if one.high < -self.tolerance]:
            changes = [f"{one.subject} ({one.other:.0f} to {one.candidate:.0f})" for one in lost]
            most = -max(_TAKEN_OVER, self.tolerance)
            holds = may_hold and any(one.high < most and one.candidate < one.other / 2 for one in lost)
            (self.objections if holds else self.remarks).append(
                f"Classes that lose against {against}: {listed(changes, 5)}."
            )
        return each

    def _has_dropped(self, one: Comparison) -> bool:
        """By more than any refit turns: a sample or two, or a point or two."""
        return one.change < -max(self.tolerance, LARGE / 2, 250 / one.n) - 1e-6

    def _file(self, one: Comparison, under: list[str]) -> None:
        self.comparisons.append(one)
        interval = f"{one.low:+.1f} to {one.high:+.1f}, n = {one.n:,}"
        under.append(f"{one.subject}: {one.candidate:.1f} against {one.other:.1f} ({interval}).")
