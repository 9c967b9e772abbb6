"""The true labels that callers send for answers, which give live accuracy and teach the model nothing.

An answer's id says all that is needed of it, so nothing is stored until its label comes.
"""

import hashlib
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import partial
from typing import Any

from pydantic import TypeAdapter

from retentia.shared.data.dataset import listed
from retentia.shared.data.tables.grids import text_of
from retentia.shared.errors import InputError
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.reading.spelling import Names
from retentia.shared.models.records import ANSWER_ID, Reply
from retentia.shared.models.watch.tallies import DAYS_KEPT, Slot, Tally, file_of

MOST_A_DAY = 2000
"""Past so many labels for a day's answers, a random sample of them stays."""
_Judged = dict[str, tuple[int, int, bool]]
_Stored = TypeAdapter(_Judged)


class Feedback(Reply):
    counted: int
    right: int
    too_old: int
    """Those whose day is no longer kept."""


def take_feedback(folder: ModelFolder, labels: Mapping[str, Any]) -> Feedback:
    """By the answers' ids. A label that comes again replaces the earlier one. An unknown class counts as a miss."""
    versions = folder.versions(header := folder.header())
    newest, now = folder.tip(header), time.time() // 3600
    marks, found = {(one.number, one.mark) for one in versions}, {name: ANSWER_ID.fullmatch(name) for name in labels}
    if wrong := [
        n for n, m in found.items() if not m or (int(m["version"]), m["mark"]) not in marks or int(m["hour"]) > now + 1
    ]:
        raise InputError("labels", f"{listed(wrong)} is no answer_id of this model, so no label was taken.")
    names = Names(max((one.description.classes for one in (newest, *versions)), key=len))
    by_day, too_old = defaultdict[date, _Judged](dict), 0
    for name, match in found.items():
        assert match
        if not (text := text_of(labels[name])):
            raise InputError("labels", f"the label of {name} is empty, so no label was taken.")
        if int(match["hour"]) <= now - 24 * (DAYS_KEPT["truth"] - 1):
            too_old += 1
            continue
        at, both = datetime.fromtimestamp(3600 * int(match["hour"]), UTC), (int(match["label"]), names.find(text))
        answer, truth = (label if label is None else newest.aliases.get(label, label) for label in both)
        key = hashlib.sha256(name.encode()).hexdigest()[:12]
        by_day[at.date()][key] = int(match["version"]), at.hour, answer == truth
    for day, judged in by_day.items():
        folder.served.rewrite(file_of("truth", day), partial(_with, judged))
    right = sum(is_right for judged in by_day.values() for *_, is_right in judged.values())
    return Feedback(counted=len(labels) - too_old, right=right, too_old=too_old)


def judged_in(content: bytes) -> dict[Slot, Tally]:
    tallies = defaultdict[Slot, Tally](Tally)
    for version, hour, is_right in _read(content).values():
        tallies[version, hour].judged += 1
        tallies[version, hour].right += is_right
    return dict(tallies)


def _with(more: _Judged, content: bytes) -> bytes:
    """The lowest hashes stay, which is the same fair sample in whatever order they come."""
    return _Stored.dump_json(dict(sorted((_read(content) | more).items())[:MOST_A_DAY]))


def _read(content: bytes) -> _Judged:
    with suppress(ValueError):
        return _Stored.validate_json(content)
    return {}
