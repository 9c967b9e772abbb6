"""A sample's digest: its content without its label, which stays the same however the schema grows.

An image goes by its pixels. A row goes by its key and by the features of the model's first batch. With no key, equal
rows are one sample, unless the columns are so coarse that different cases are often equal. Such rows go by their turn
among their equals, and by their series: the export that they came in, which is known again by the order of its rows.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable
from itertools import count

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Dataset, Indices, Table, fold
from retentia.shared.data.modalities import modality_named
from retentia.shared.data.schema import Schema
from retentia.shared.data.tables.columns import Values
from retentia.shared.data.tables.encoding import cells_of
from retentia.shared.data.tables.roles import Cells
from retentia.shared.models.reading.spelling import plain_number

_TURN, _SERIES = np.int64(0x61C8864680B583EB), np.int64(0x2545F4914F6CDD1D)  # Odd, so that no two multiples are equal.
_NATURAL, _FREQUENT = 0.01, 0.1  # The chance that a row has an equal by coincidence.
_FEWEST_PAIRS, _IN_ORDER, _LONGEST_GAP = 8, 0.8, 8
_FEW = 20


class Known:
    """The digests that a model has, in the order of their arrival."""

    def __init__(self, digests: Indices) -> None:
        self._sorted, self._arrival = np.unique(digests, return_index=True)

    def __len__(self) -> int:
        return len(self._sorted)

    def arrival(self, digests: Indices) -> Indices:
        """Each one's place in that order, or -1."""
        if not len(self):
            return np.full(len(digests), -1)
        at = np.searchsorted(self._sorted, digests).clip(max=len(self) - 1)
        return np.where(self._sorted[at] == digests, self._arrival[at], -1)

    def has(self, digests: Indices) -> NDArray[np.bool_]:
        return self.arrival(digests) >= 0


def digests_of(data: Dataset, schema: Schema, keys: Cells, known: Known) -> Indices:
    """One for each sample. A sample that the model has gets the digest that it has there."""
    if not schema.identifying:  # Only a table's rows go by more than their content.
        return modality_named(data.modality).digests(data)
    content, chance = _contents(data, schema), schema.coincidence * max(1000, len(known) + len(data.y))
    digests = content + _TURN * _turns(content) if chance >= _NATURAL else content
    if chance >= _FREQUENT:
        digests = _in_series(digests, content, known)
    if any(keys):
        pairs = zip(content.tolist(), keys, strict=True)
        keyed = _hashed(f"{own} {plain_number(key or '')}".encode() for own, key in pairs)
        came_without_key = known.has(digests) & ~known.has(keyed)
        digests = np.where(came_without_key | [key is None for key in keys], digests, keyed)
    if schema.is_inherited and len(known) and not known.has(digests).all():
        former = _of_format_1(data, schema, keys, known, content if chance >= _FREQUENT else None)
        digests = np.where(known.has(former) & ~known.has(digests), former, digests)
    return digests


def coincidence(features: Values) -> float:
    """The chance that two different cases are equal in all these columns, if those are independent."""
    rows = np.nan_to_num(features[:: len(features) // 10_000 + 1], nan=np.inf)
    distinct = np.unique(rows, axis=0)
    if len(distinct) >= min(_FEW, len(rows) / 2):  # Copies of a row say nothing of chance, unless there is little else.
        rows = distinct
    if len(rows) < 2:
        return 0
    counts = (np.unique(column, return_counts=True)[1] for column in rows.T)
    return float(np.prod([(own * (own - 1)).sum() / (len(rows) * (len(rows) - 1)) for own in counts]))


def _hashed(contents: Iterable[bytes]) -> Indices:
    return np.frombuffer(b"".join(hashlib.sha256(content).digest()[:8] for content in contents), np.int64)


def _contents(data: Dataset, schema: Schema) -> Indices:
    """A category goes by its name, and a number by its first eleven digits, which every program saves alike."""
    cells = np.empty((len(data.y), schema.identifying), "<i8")
    for cell, column in enumerate(data.tables[0].features[: schema.identifying]):
        values = np.asarray(data.x[:, 1 + cell], np.float64)
        if column.kind == "category":
            names = _hashed(fold(name).encode() for name in (*column.categories, ""))
            cells[:, cell] = names[values.astype(np.int64)]
        else:
            bits = (values + 0.0).view(np.int64)  # Which makes -0 into 0.
            cells[:, cell] = np.where(np.isnan(values), -1, (bits + (1 << 15)) >> 16 << 1)
    return _hashed(row.tobytes() for row in cells)


def _turns(content: Indices) -> Indices:
    """For each row, how many equal ones stand above it."""
    order, turns = np.argsort(content, kind="stable"), np.empty(len(content), np.int64)
    turns[order] = np.arange(len(content)) - np.searchsorted(content[order], content[order])
    return turns


def _in_series(digests: Indices, content: Indices, known: Known) -> Indices:
    """The digests in the series that these rows came in before, or else in the first that has none of them."""
    free = []
    for series in count():
        own = digests + np.full(1, series) * _SERIES
        if not (has := known.has(own)).any():
            free.append(own)
        elif _keep_order(known.arrival(own), content) or (
            has.all() and np.isin(own + _TURN, own)[known.has(own + _TURN)].all()
        ):
            return own
        if len(free) > _LONGEST_GAP:  # Erasure may have emptied a series.
            break
    return free[0]


def _keep_order(arrival: Indices, content: Indices) -> bool:
    """Whether the known rows stand as they did. Of other cases that happen to be equal, about half would."""
    arrival, content = arrival[arrival >= 0], content[arrival >= 0]
    ascending = (np.diff(arrival) > 0)[np.diff(content) != 0]
    return len(ascending) >= _FEWEST_PAIRS and bool(ascending.mean() > _IN_ORDER)


def _of_format_1(data: Dataset, schema: Schema, keys: Cells, known: Known, content: Indices | None) -> Indices:
    """Format 1 hashed a row's cells with its key, or else with whichever label it had then, and with its turn.

    With `content`, equal rows are frequent, and count only if they stand in their old order.
    """
    tables = [Table("", data.tables[0].features[: schema.identifying])]
    starts = [repr(cells_of(tables, row))[:-1] for row in np.asarray(data.x, np.float64)]

    def hashed(rows: Iterable[int], ends: Iterable[str | None], turns: Counter[str]) -> Indices:
        texts = (f"{starts[row]}, {end!r}]" for row, end in zip(rows, ends, strict=False))
        return _hashed(f"{text} {turns.update([text]) or turns[text]}".encode() for text in texts)

    rows = range(len(starts))
    digests = hashed(rows, keys, Counter()).copy()
    if len(keys) > _FEW and not all(key is None or (key.isdecimal() and int(key[:10]) <= len(keys)) for key in keys):
        return digests
    by_key, turns = known.has(digests), Counter[str]()
    digests[~by_key] = hashed(rows, map(data.label, rows), turns)[~by_key]
    for label in ("unlabelled", *data.classes):
        left = np.flatnonzero(~known.has(digests))
        digests[left] = hashed(left.tolist(), [label] * len(left), turns)
    arrival = known.arrival(digests)
    is_chance = content is not None and not by_key.any() and not _keep_order(arrival, content)
    return np.zeros_like(digests) if is_chance else digests
