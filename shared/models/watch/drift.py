"""The drift alarm: a day whose answers are unlike both what a version has learned, and what was asked before."""

from collections import Counter
from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from math import asin, sqrt
from pathlib import Path
from typing import NamedTuple

import numpy as np

from retentia.shared.data.dataset import listed
from retentia.shared.models.classes import held_out_answers
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.head.familiarity import UNFAMILIAR_SHARE
from retentia.shared.models.head.fitting import Opened
from retentia.shared.models.records import Policy, Reply, Version
from retentia.shared.models.watch.columns import binned, shifts
from retentia.shared.models.watch.tallies import Tally, total

_FEWEST_ANSWERS, _FEWEST_MORE, _A_FULL_DAY = 20, 10, 100
_STANDARD_ERRORS, _RISE, _CLASS_RISE = 3.5, 0.05, 0.03
_MOST_TRUSTED = 2000  # Days differ by more than chance, so no more answers than this make a share surer.
_MOST_ROWS = 20_000


class Alarm(Reply):
    day: date
    version: int
    reasons: list[str]

    def __str__(self) -> str:
        return f"Drift on {self.day}, in version {self.version}. {' '.join(self.reasons)}"


class Usual(NamedTuple):
    """What a version's own samples would have been counted as, each by a head that had not seen it."""

    version: Version
    tally: Tally
    labels: Counter[int]


def usual_for(folder: ModelFolder, version: Version, policy: Policy) -> Usual:
    return _usual(folder.path, version.model_dump_json(), policy.model_dump_json())


@lru_cache(256)
def _usual(model: Path, stored: str, policy: str) -> Usual:
    own, rules = Opened.of(ModelFolder(model), Version.model_validate_json(stored)), Policy.model_validate_json(policy)
    index, description = own.index, own.version.description
    rows, answers, confidence = held_out_answers(own, rules.thresholds)
    tally = Tally(
        answers=len(rows),
        doubtful=int((confidence < rules.doubtful_below).sum()),
        judged=len(rows),
        right=int((answers == index.labels[rows]).sum()),
        classes=Counter(answers.tolist()),
    )
    if (inputs := index.inputs(np.arange(0, len(index), len(index) // _MOST_ROWS + 1), description)) is not None:
        tally.cells = binned(inputs[~np.isnan(inputs[:, 0])], description)
    return Usual(own.version, tally, Counter(index.labels[index.labelled].tolist()))


class _Share(NamedTuple):
    part: float
    whole: int

    @property
    def value(self) -> float:
        return self.part / max(1, self.whole)

    def exceeds(self, other: "_Share", errors: float) -> bool:
        """By more than chance would give, on the arcsine scale, where a share's error depends on its size alone."""
        spread = sqrt(sum(1 / min(one.whole, _MOST_TRUSTED) for one in (self, other))) / 2
        return asin(sqrt(self.value)) - asin(sqrt(other.value)) > errors * spread


def reasons_for_alarm(day: Tally, earlier: list[Tally], usual: Usual) -> list[str]:
    """`earlier` are the days before, of any version, with their classes as this one has them."""
    reasons, learned = list[str](), usual.tally
    if day.answers >= _FEWEST_ANSWERS:
        reasons += [*_unfamiliar(day, earlier, usual), *_classes(day, earlier, usual), *_columns(day, earlier, usual)]
        doubtful, *before = (_Share(one.doubtful, one.answers) for one in (day, learned, *earlier))
        if was := _risen(doubtful, before[:1], before[1:], _RISE):
            reasons.append(f"{doubtful.value:.0%} of the answers are doubtful, where {was.value:.0%} is usual.")
    wrong, *before = (_Share(one.judged - one.right, one.judged) for one in (day, learned, *earlier))
    if was := _risen(wrong, before[:1], before[1:], _RISE):
        reasons.append(f"Its live accuracy is {1 - wrong.value:.0%}, where {1 - was.value:.0%} is usual.")
    return reasons


def _pooled(shares: list[_Share]) -> _Share:
    return _Share(sum(one.part for one in shares), sum(one.whole for one in shares))


def _risen(
    now: _Share, learned: list[_Share], days: list[_Share], least: float, more_errors: float = 0
) -> _Share | None:
    """The highest share so far, if `now` is surely above those learned and the days' mean, and well above any day's."""
    if not (references := [one for one in (*learned, _pooled(days)) if one.whole]) or not now.whole:
        return None
    highest = max([*references, *(one for one in days if one.whole >= _A_FULL_DAY)], key=lambda one: one.value)
    is_large = now.value - highest.value >= max(least, _FEWEST_MORE / now.whole)
    is_sure = all(now.exceeds(one, _STANDARD_ERRORS + more_errors) for one in references)
    return highest if is_large and is_sure else None


def _unfamiliar(day: Tally, earlier: list[Tally], usual: Usual) -> Iterator[str]:
    """A model never gets used to these, so the alarm lasts until they have labels."""
    before = _pooled([_Share(one.unfamiliar, one.answers) for one in earlier])
    share = float(np.clip(before.value, UNFAMILIAR_SHARE, 2 * UNFAMILIAR_SHARE))
    now, count = _Share(day.unfamiliar, day.answers), max(usual.labels.total(), 50) + before.whole
    if _risen(now, [_Share(share * count, count)], [], UNFAMILIAR_SHARE):
        yield f"{now.value:.1%} of the requests are unfamiliar, where up to {share:.0%} is usual."


def _classes(day: Tally, earlier: list[Tally], usual: Usual) -> Iterator[str]:
    """A new kind of sample is mostly taken for one or two classes, which then swell."""
    risen, names = [], usual.version.description.classes
    for label, count in (one for one in day.classes.most_common() if one[1] >= _CLASS_RISE * day.answers):
        now, days = _Share(count, day.answers), [_Share(one.classes[label], one.answers) for one in earlier]
        learned = [_Share(own[label], own.total()) for own in (usual.labels, usual.tally.classes)]
        is_new = sum(one.whole for one in days) >= _A_FULL_DAY and not any(one.part for one in days)
        if not is_new and (was := _risen(now, learned, days, _CLASS_RISE, 0.5)) and now.value > 1.25 * was.value:
            risen.append(f"{names[label]} ({was.value:.0%} to {now.value:.0%})")
    if risen:
        yield f"Answered far more often than before: {listed(risen, 3)}."


def _columns(day: Tally, earlier: list[Tally], usual: Usual) -> Iterator[str]:
    """A date always moves on."""
    description = usual.version.description
    moved = [one.name for one in shifts(day, usual.tally, description) if one.has_moved and not one.is_date]
    if moved and (last := next((one for one in reversed(earlier) if one.answers >= _A_FULL_DAY), None)):
        as_before = [
            {c.name for c in shifts(day, one, description) if not c.has_moved} for one in (last, total(earlier))
        ]
        moved = [name for name in moved if name not in set.union(*as_before)]
    if moved:
        yield f"These columns have moved: {listed(moved, 5)}."
