"""What is counted of a version's answers, and the files of one day each that hold it. No sample or name is in them."""

import os
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import TypeAdapter

from retentia.shared.models.folder import ModelFolder

T = TypeVar("T")
Kind = Literal["hours", "days", "truth"]
Slot = tuple[int, int]
"""A version, and the hour of the day. A whole day's is 0."""

DAYS_KEPT: dict[Kind, int] = {"hours": 14, "days": 400, "truth": 400}
LATENCY_BOUNDS = [step * 10.0**power for power in range(-4, 2) for step in (1, 1.5, 2, 3, 5, 7)]
"""In seconds. One more bucket lies beyond them."""


@dataclass
class Tally:
    requests: int = 0
    refused: int = 0
    """Requests that got no answer at all."""
    answers: int = 0
    unreadable: int = 0
    """Samples that got an error in place of an answer."""
    unfamiliar: int = 0
    doubtful: int = 0
    judged: int = 0
    """Answers whose true label has been sent."""
    right: int = 0
    seconds: float = 0
    latencies: Counter[int] = field(default_factory=Counter)
    """Requests by their bucket."""
    classes: Counter[int] = field(default_factory=Counter)
    """Answers by their place in the model's list of classes."""
    cells: Counter[int] = field(default_factory=Counter)
    """A table's cells by their column's bin. Only a day has them."""

    def add(self, other: "Tally") -> Self:
        mine = vars(self)
        for name, value in vars(other).items():
            mine[name] += value
        return self

    def add_request(self, seconds: float) -> None:
        self.requests += 1
        self.seconds += seconds
        self.latencies[bisect_left(LATENCY_BOUNDS, seconds)] += 1

    def latency(self, share: float) -> float | None:
        """The seconds within which this share of the requests were answered, to within a bucket."""
        left, bounds = share * self.requests, [0, *LATENCY_BOUNDS, LATENCY_BOUNDS[-1]]
        for bucket, count in sorted(self.latencies.items()):
            if left <= count:
                return bounds[bucket] + left / count * (bounds[bucket + 1] - bounds[bucket])
            left -= count
        return None


_Stored = TypeAdapter(list[tuple[int, int, Tally]])


def total(tallies: Iterable[Tally]) -> Tally:
    summed = Tally()
    for one in tallies:
        summed.add(one)
    return summed


def today() -> date:
    return datetime.now(UTC).date()


def file_of(kind: Kind, day: date) -> str:
    return f"{kind}/{day}.json"


def add_tallies(folder: ModelFolder, kind: Kind, day: date, more: dict[Slot, Tally]) -> None:
    def added(content: bytes) -> bytes:
        tallies = tallies_in(content)
        for slot, tally in more.items():
            tallies.setdefault(slot, Tally()).add(tally)
        return _Stored.dump_json([(*slot, tally) for slot, tally in tallies.items()])

    folder.served.rewrite(file_of(kind, day), added)


def tallies_in(content: bytes) -> dict[Slot, Tally]:
    with suppress(ValueError):  # Counts that are damaged are not worth a model that cannot be opened.
        return {(version, hour): tally for version, hour, tally in _Stored.validate_json(content)}
    return {}


def read_days(folder: ModelFolder, kind: Kind, first: date, parse: Callable[[bytes], T]) -> Iterator[tuple[date, T]]:
    """What each file from that day on holds, in order. Readers share it, and must not change it."""
    for file in _files(folder, kind):
        if (day := date.fromisoformat(file.stem)) >= first:
            with suppress(FileNotFoundError):
                yield day, _parsed(file, _stamp(file.stat()), parse)


def discard_old_days(folder: ModelFolder) -> None:
    for kind, days in DAYS_KEPT.items():
        old = (file for file in _files(folder, kind) if date.fromisoformat(file.stem) <= today() - timedelta(days))
        folder.served.discard([f"{kind}/{file.name}" for file in old])


def _files(folder: ModelFolder, kind: Kind) -> list[Path]:
    return sorted(folder.served.folder(kind).glob("????-??-??.json"))


def _stamp(stat: os.stat_result) -> tuple[int, ...]:
    return stat.st_ino, stat.st_size, stat.st_mtime_ns


@lru_cache(2048)
def _parsed(file: Path, stamp: object, parse: Callable[[bytes], Any]) -> Any:
    return parse(file.read_bytes())
