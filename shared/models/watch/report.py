"""What a model has been asked, as its owner reads it."""

from collections import Counter, defaultdict
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal

from retentia.shared.errors import InputError
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.records import Header, Reply, Version
from retentia.shared.models.watch.columns import ColumnShift, shifts
from retentia.shared.models.watch.drift import Alarm, reasons_for_alarm, usual_for
from retentia.shared.models.watch.feedback import judged_in
from retentia.shared.models.watch.tallies import DAYS_KEPT, Kind, Tally, read_days, tallies_in, today, total

By = Literal["hour", "day"]
Tallies = dict[tuple[datetime, int], Tally]
"""By their start and their version."""
_COMPARED = timedelta(days=28)


class Traffic(Reply):
    """Shares are in percent of the answers."""

    requests: int
    answers: int
    errors: int
    """Requests that were refused, and samples that could not be read."""
    median_ms: float | None
    p95_ms: float | None
    unfamiliar: float | None
    doubtful: float | None
    judged: int
    """How many of the answers have been sent their true label."""
    accuracy: float | None
    classes: dict[str, float]


class Period(Traffic):
    start: datetime
    version: int


class ClassShare(Reply):
    """In percent."""

    name: str
    learned: float
    answered: float


class Watch(Reply):
    periods: list[Period]
    total: Traffic
    alarms: list[Alarm]
    version: int | None
    """The one whose answers in these days are compared with what it has learned, in `classes` and `columns`."""
    classes: list[ClassShare] = []
    columns: list[ColumnShift] = []


def watch(folder: ModelFolder, header: Header, by: By = "day", days: int = 30, number: int | None = None) -> Watch:
    """The last `days`, in UTC: of one version, or of all. The live one is then compared with what it has learned."""
    if by not in ("hour", "day"):
        raise InputError("by", "it is hour or day.")
    kind: Kind = "hours" if by == "hour" else "days"
    if days < 1:
        raise InputError("days", "ask for one day or more.")
    first, versions = today() - timedelta(min(days, DAYS_KEPT[kind]) - 1), folder.versions(header)
    chosen = folder.version(header, number) if number or header.live else None
    tallies = {key: one for key, one in tallies_since(folder, kind, first).items() if number in (None, key[1])}
    periods = [
        Period(start=start, version=own, **dict(_traffic(tally, versions[own - 1])))
        for (start, own), tally in sorted(tallies.items(), key=lambda item: item[0])
        if own <= len(versions)
    ]
    newest = max(versions, key=lambda one: len(one.description.classes), default=None)
    found = Watch(
        periods=periods,
        total=_traffic(total(tallies.values()), newest),
        alarms=alarms(folder, header, first, number),
        version=chosen.number if chosen else None,
    )
    if chosen:
        asked = total(one for (_, own), one in tallies_since(folder, "days", first).items() if own == chosen.number)
        usual, names = usual_for(folder, chosen, header.policy), chosen.description.classes
        found.columns = shifts(asked, usual.tally, chosen.description)
        found.classes = [
            ClassShare(
                name=names[label],
                learned=100 * count / usual.labels.total(),
                answered=100 * asked.classes[label] / asked.answers,
            )
            for label, count in usual.labels.most_common()
            if asked.answers
        ]
    return found


def alarms(folder: ModelFolder, header: Header, first: date, only: int | None = None) -> list[Alarm]:
    """Those from that day on, oldest first; of `only` one version, or of all that have not been dropped."""
    tallies, found = tallies_since(folder, "days", first - _COMPARED), []
    numbers = {own for start, own in tallies if start.date() >= first and only in (None, own)} - set(header.dropped)
    for version in (folder.version(header, own) for own in numbers if own <= len(header.versions)):
        usual = usual_for(folder, version, header.policy)
        starts = [start for start, own in tallies if own == version.number and start.date() >= first]
        recent = (item for item in tallies.items() if min(starts) - _COMPARED <= item[0][0] < max(starts))
        renamed = [(day, _renamed(one, version)) for (day, _), one in recent]
        for start in starts:
            earlier = [one for day, one in renamed if start - _COMPARED <= day < start]
            if reasons := reasons_for_alarm(tallies[start, version.number], earlier, usual):
                found.append(Alarm(day=start.date(), version=version.number, reasons=reasons))
    return sorted(found, key=lambda one: (one.day, one.version))


def tallies_since(folder: ModelFolder, kind: Kind, first: date) -> Tallies:
    """With the true labels that have come for them, oldest first."""
    tallies = defaultdict[tuple[datetime, int], Tally](Tally)
    for day, own in (*read_days(folder, kind, first, tallies_in), *read_days(folder, "truth", first, judged_in)):
        for (version, hour), tally in own.items():
            tallies[datetime.combine(day, time(hour if kind == "hours" else 0), UTC), version].add(tally)
    return dict(tallies)


def _renamed(tally: Tally, version: Version | None) -> Tally:
    if not (version and version.aliases):
        return tally
    classes = Counter[int]()
    for label, count in tally.classes.items():
        classes[version.aliases.get(label, label)] += count
    return replace(tally, classes=classes)


def _traffic(tally: Tally, version: Version | None) -> Traffic:
    def percent(part: int, whole: int = tally.answers) -> float | None:
        return 100 * part / whole if whole else None

    median, p95 = (seconds and 1000 * seconds for seconds in map(tally.latency, (0.5, 0.95)))
    names, classes = version.description.classes if version else [], _renamed(tally, version).classes
    return Traffic(
        requests=tally.requests,
        answers=tally.answers,
        errors=tally.refused + tally.unreadable,
        median_ms=median,
        p95_ms=p95,
        unfamiliar=percent(tally.unfamiliar),
        doubtful=percent(tally.doubtful),
        judged=tally.judged,
        accuracy=percent(tally.right, tally.judged),
        classes={names[label]: percent(count) for label, count in classes.most_common() if label < len(names)},
    )
