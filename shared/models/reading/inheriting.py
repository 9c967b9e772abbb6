"""The schema of a model that has none yet: one from a run, or one of format 1."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from retentia.shared.data.dataset import Column, Ranges, Table
from retentia.shared.data.description import DataDescription
from retentia.shared.data.schema import Schema
from retentia.shared.data.tables.columns import IDENTIFIER
from retentia.shared.data.tables.roles import Cells
from retentia.shared.models.reading.digests import coincidence


def with_schema(description: DataDescription, rows: Any = (), ranges: Ranges | None = None) -> DataDescription:
    """The description, with a schema if it has none. Some of its `rows` show what it has not noted."""
    if description.input_schema or not description.encoding:
        schema = description.input_schema or Schema(is_inherited=True, ranges=ranges or {})
        return description.model_copy(update={"input_schema": schema})
    (table,), encoding = description.tables, description.encoding
    x = np.array(rows).reshape(len(rows), 1 + len(table.features))
    schema = Schema(
        is_inherited=True,
        key=next((column.name for column in table.columns if column.note == IDENTIFIER), None),
        identifying=len(table.features),
        coincidence=coincidence(x[:, 1:]),
    )
    centre = encoding.centre.copy()
    for cell in np.flatnonzero(encoding.gain[0] == 0):  # The value of a constant column.
        centre[0, cell] = next(iter(x[~np.isnan(x[:, cell]), cell]), centre[0, cell])
    tables = [Table(table.name, list(map(_with_unit, table.columns)))]
    return description.model_copy(
        update={"input_schema": schema, "tables": tables, "encoding": replace(encoding, centre=centre)}
    )


def keys_among(ids: list[str], schema: Schema) -> Cells:
    """The keys in a run's ids, unless those are mere row numbers."""
    keys = [name.rpartition("/")[2] for name in ids]
    are_numbers = all(key.isdecimal() and int(key[:10]) <= len(keys) for key in keys)
    return [key if schema.key and not are_numbers else None for key in keys]


def _with_unit(column: Column) -> Column:
    match = re.fullmatch("was read as numbers in (.+)", column.reading or "")
    return replace(column, unit=match[1]) if match else column
