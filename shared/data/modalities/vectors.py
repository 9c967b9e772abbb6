"""Users' own embeddings: float32, N × D."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from retentia.shared.data.dataset import Dataset, Sample, as_ids, listed, source_error
from retentia.shared.data.images.npz import Archive, arrays_in, open_arrays
from retentia.shared.data.images.pixels import Unreadable
from retentia.shared.data.limits import MAX_COLUMNS
from retentia.shared.data.modalities.base import Array, Opened, Shape
from retentia.shared.data.modalities.in_column import ColumnReader, InColumn
from retentia.shared.errors import InputError
from retentia.shared.results.events import Report
from retentia.shared.spec.data import DataOptions

_LIST = re.compile(r"\[\s*-?\d")


class Vectors(InColumn, name="vectors"):
    noun, wanted, kind = "vector", "vectors", "vector"
    refuses_faults = True  # A bad vector is a fault in whatever made them all.

    def sample(self, value: Any) -> Array:
        if isinstance(value, str):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        vector = super().sample(value)
        if vector.ndim != 1 or not 2 <= len(vector) <= MAX_COLUMNS:
            raise Unreadable(f"has the shape {vector.shape}, where a vector has 2 to {MAX_COLUMNS:,} numbers")
        if not vector.any():
            raise Unreadable("is all zeros, and so has no direction")
        return vector

    def can_read(self, source: Opened) -> bool:
        return source.kind == "table" or self.claims(source, DataOptions())

    def claims(self, source: Opened, options: DataOptions) -> bool:
        if source.kind != "npz":
            return source.kind == "table" and super().claims(source, options)
        with open_arrays(arrays_in(source.path)) as archive:
            return len(archive.shapes[archive.pairs[0][0]]) == 2

    def column(self, table: ColumnReader, options: DataOptions, is_stated: bool) -> str:
        found = [name for name, cells in table.candidates.items() if _LIST.match(next(filter(None, cells), ""))]
        found = [name for name in found if is_stated or np.ndim(next(table.values(name))) < 2]  # Not images.
        if not found:
            raise source_error("no column holds lists of numbers. Give one that does, or an array of N × D.")
        if len(found) > 1:
            raise InputError("data.columns", f"{listed(list(map(repr, found)))} all hold lists. Ignore all but one.")
        return found[0]

    def read(self, source: Opened, options: DataOptions, report: Report, shape: Shape | None = None) -> Dataset:
        if source.kind != "npz":
            return super().read(source, options, report, shape)
        with open_arrays(arrays_in(source.path)) as archive:
            y, classes = archive.labels()
            samples = self.checked(self._in_arrays(archive), shape)
            is_test = np.arange(len(y)) >= archive.shapes[archive.pairs[0][0]][0]
        ids = as_ids(np.array([one.id for one in samples], object))
        return Dataset(self.stack(samples), y, classes, is_test, names=ids, modality=self.name)

    def samples_at(self, source: Opened, options: DataOptions) -> Iterator[Sample]:
        if source.kind != "npz":
            yield from super().samples_at(source, options)
            return
        with open_arrays(arrays_in(source.path)) as archive:
            yield from self._in_arrays(archive)

    def samples_of(self, values: Any, options: DataOptions) -> Iterator[Sample]:
        """One vector may come alone, and a data frame of numbers is an array."""
        if hasattr(values, "dtypes") and not self.claims_rows(values, options):
            with suppress(ValueError, TypeError):
                values = np.asarray(values, np.float64)
        is_one = getattr(values, "ndim", 1) == 1 and isinstance(next(iter(values), None), int | float | np.number)
        return super().samples_of([values] if is_one else values, options)

    def _in_arrays(self, archive: Archive) -> Iterator[Sample]:
        prefixes = ["train/", "test/"] if len(archive.pairs) > 1 else [""]
        for (key, _), prefix in zip(archive.pairs, prefixes, strict=True):
            ids = archive.ids(key)
            for row, vector in enumerate(archive.arrays[key]):
                where = f"row {row} of {key}" + (f" ({ids[row]})" if ids else "")
                yield self.parsed(f"{prefix}{ids[row] if ids else row}", vector, where)
