"""Rows of tables: the table's number, then each feature's value or category code."""

from typing import Any

import numpy as np

from retentia.shared.data.dataset import Dataset, Indices, Table
from retentia.shared.data.modalities.base import Array, Modality, Opened, Shape
from retentia.shared.data.sampling import Pairs, alike
from retentia.shared.data.tables.encoding import cells_of, fit_encoding, widened
from retentia.shared.data.tables.files import tables_in
from retentia.shared.data.tables.reader import read_tables
from retentia.shared.results.events import Report
from retentia.shared.spec.data import DataOptions

_FEWEST_ROWS = 30


class Tables(Modality, name="tables"):
    noun, wanted = "row", "a table"
    chance_copies = 2, 0.04  # Real tables have a few equal rows, such as visits on which nothing was done.

    def can_read(self, source: Opened) -> bool:
        return source.kind == "table"

    def claims(self, source: Opened, options: DataOptions) -> bool:
        return self.can_read(source)

    def read(self, source: Opened, options: DataOptions, report: Report, shape: Shape | None = None) -> Dataset:
        return read_tables(tables_in(source.path), options, source.path if source.path.is_dir() else None)

    def describe(self, data: Dataset, groups: list[Indices], with_colours: bool) -> dict[str, Any]:
        return {"tables": data.tables, "encoding": fit_encoding(data, groups)}

    def joined(self, old: Any, new: Any) -> Any:
        width = max(old.shape[1], new.shape[1])
        return np.concatenate([np.pad(rows, ((0, 0), (0, width - rows.shape[1]))) for rows in (old, new)])

    def restored(self, samples: list[Array], tables: list[Table]) -> Array:
        return np.stack([widened(row, tables[0]) for row in samples])

    def content(self, data: Dataset, indices: Indices) -> bytes:
        """Without the zeros by which a wider table that arrived later has padded them."""
        return data.x[indices, : 1 + len(data.tables[int(data.x[indices[0], 0])].features)].tobytes()

    def copies(self, data: Dataset, indices: Indices) -> list[Pairs]:
        """Rows of a few coarse columns are different cases even if equal: shuffled columns give equal rows too."""
        digests = _digests(rows := np.asarray(data.x[indices]))
        sample = np.random.default_rng(0).permuted(rows[np.sort(np.unique(digests, return_index=True)[1])], axis=0)
        by_chance = len(sample) - len(np.unique(_digests(sample)))
        is_coarse = by_chance > len(sample) / 100 or len(sample) < _FEWEST_ROWS or rows.shape[1] < 3
        return [] if is_coarse else [alike(digests)]

    def cells(self, sample: Array, tables: list[Table]) -> list[str]:
        return cells_of(tables, sample)

    def columns(self, tables: list[Table], sample: Array | None = None) -> list[str]:
        return [column.name for column in tables[0 if sample is None else int(sample[0])].features]


def _digests(rows: Array) -> Indices:
    return np.array([hash(row.tobytes()) for row in rows], np.int64)
