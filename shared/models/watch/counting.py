"""Answering a request and counting it. The counts wait in memory, so that no request waits for a file."""

import logging
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retentia.shared.errors import RetentiaError
from retentia.shared.models.classifiers import Vectors
from retentia.shared.models.erasure.bans import are_banned
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.reading.queries import Query
from retentia.shared.models.records import Version
from retentia.shared.models.requests import discard_requests
from retentia.shared.models.serving import Prediction, ServedVersion, served
from retentia.shared.models.watch.columns import binned
from retentia.shared.models.watch.keeping import LARGEST, keep_new, size_of
from retentia.shared.models.watch.tallies import Tally, add_tallies, discard_old_days

logger = logging.getLogger(__name__)

FLUSH_SECONDS = 5
_MOST_ROWS_WAITING, _MOST_BYTES_WAITING = 1000, 1 << 28


@dataclass
class _Hour:
    """One version's, since the last flush."""

    folder: ModelFolder
    version: Version
    tally: Tally = field(default_factory=Tally)
    rows: list[NDArray[Any]] = field(default_factory=list)
    """A table's, which are quicker to bin many at a time."""
    unfamiliar: list[tuple[Query, Vectors]] = field(default_factory=list)
    doubtful: list[tuple[Query, Vectors]] = field(default_factory=list)
    """Requests that may be kept, with their vectors."""

    def bin_rows(self) -> None:
        if self.rows:
            self.tally.cells.update(binned(np.array(self.rows), self.version.description))
            self.rows.clear()


class Ledger:
    """What one process has served and not yet written down. Its owner calls `flush`."""

    def __init__(self) -> None:
        self._counting, self._flushing = threading.Lock(), threading.Lock()
        self._hours, self._bytes_waiting = dict[tuple[Path, str, int], _Hour](), 0
        self._written, self.flushed_at = dict[Path, ModelFolder](), -np.inf

    def predict(
        self,
        folder: ModelFolder,
        number: int | None,
        read: Callable[[ServedVersion], Iterable[Query]],
        began: float | None = None,
        at: float | None = None,
    ) -> list[Prediction]:
        """`began` is by `perf_counter`, and `at` is the time that it counts for. Both are now by default."""
        began, at = began or time.perf_counter(), at or time.time()
        own = served(folder, number)

        def hour() -> _Hour:
            key = folder.path, own.version.mark, int(at // 3600)
            return self._hours.get(key) or self._hours.setdefault(key, _Hour(folder, own.version))

        def note(queries: list[Query], vectors: Vectors, answers: list[Prediction]) -> None:
            with self._counting:
                self._count(hour(), own, queries, vectors, answers)

        answers = None
        try:
            return (answers := own.predict(read(own), at, note))
        finally:
            with self._counting:
                (tally := hour().tally).add_request(time.perf_counter() - began)
                if answers is None:
                    tally.refused += 1
                elif unreadable := sum(one.error is not None for one in answers):
                    tally.unreadable += unreadable

    def flush(self) -> None:
        """Counts that cannot be written are lost, and never fail an answer."""
        with self._flushing:
            with self._counting:
                hours, self._hours, self._bytes_waiting, self.flushed_at = self._hours, {}, 0, time.monotonic()
            by_model = defaultdict[Path, list[tuple[int, _Hour]]](list)
            for (path, _, number), hour in hours.items():
                by_model[path].append((number, hour))
            for own in by_model.values():
                try:
                    _write(folder := own[0][1].folder, own)
                    self._written[folder.path] = folder
                except (RetentiaError, OSError) as error:  # It may be read-only, or gone.
                    logger.info("The requests to %s are not counted: %s", folder.path.name, error)
                except Exception:
                    logger.exception("The requests to %s are not counted.", folder.path.name)

    def take_written(self) -> list[ModelFolder]:
        """The models that have had a flush since the last call."""
        with self._flushing:
            written, self._written = self._written, {}
        return list(written.values())

    def _count(
        self, hour: _Hour, own: ServedVersion, queries: list[Query], vectors: Vectors, answers: list[Prediction]
    ) -> None:
        tally, policy = hour.tally, own.policy
        tally.answers += len(answers)
        for query, vector, answer in zip(queries, vectors, answers, strict=True):
            tally.doubtful += (is_doubtful := (answer.confidence or 0) < policy.doubtful_below)
            tally.unfamiliar += bool(answer.unfamiliar)
            tally.classes[own.places[answer.label or ""]] += 1
            waiting = hour.unfamiliar if answer.unfamiliar else hour.doubtful
            if (is_doubtful or answer.unfamiliar) and len(waiting) < policy.keep_requests:
                self._bytes_waiting += (size := size_of(query))
                if size <= LARGEST and self._bytes_waiting < _MOST_BYTES_WAITING:
                    waiting.append((query, vector.astype(np.float32)))
        if own.version.description.encoding:
            hour.rows += [query.x for query in queries if query.x is not None]
            if len(hour.rows) > _MOST_ROWS_WAITING:
                hour.bin_rows()


def tidy(folder: ModelFolder) -> None:
    """Removes the counts that are too old, and the requests that may no longer be kept."""
    header = folder.header()
    discard_old_days(folder)
    discard_requests(folder, header.policy, lambda digest: bool(are_banned(header, np.array([digest]))[0]))


def _write(folder: ModelFolder, hours: list[tuple[int, _Hour]]) -> None:
    header = folder.header()
    for number, hour in hours:
        version, at = hour.version, datetime.fromtimestamp(3600 * number, UTC)
        if folder.record(header, version.number).mark != version.mark:  # Another model has taken its place.
            continue
        hour.bin_rows()
        without_cells = replace(hour.tally, cells=Counter())
        add_tallies(folder, "hours", at.date(), {(version.number, at.hour): without_cells})
        add_tallies(folder, "days", at.date(), {(version.number, 0): hour.tally})
        if asked := [*hour.unfamiliar, *hour.doubtful]:
            keep_new(folder, header, version, asked, min(time.time(), 3600 * (number + 1)))
    tidy(folder)
