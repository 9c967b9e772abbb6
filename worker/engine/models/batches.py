"""Handing a batch in any form to the model's reader: a path, a source's name, or data in memory."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from retentia.shared.data.dataset import Dataset, source_error
from retentia.shared.data.description import DataDescription
from retentia.shared.data.reading import locate
from retentia.shared.data.tables.files import stem_of
from retentia.shared.models.reading import grids
from retentia.shared.models.reading.batches import Batch, BatchReader
from retentia.shared.models.reading.rows import mark_of
from retentia.shared.parts.catalog import KNOWN
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import Report
from retentia.shared.spec import Spec
from retentia.shared.spec.rules import check_fits_data
from retentia.worker.engine.plugins.parts import REGISTRY
from retentia.worker.engine.sources import read_source
from retentia.worker.engine.sources.in_memory import as_dataset

_SAMPLE_KEYS = {"image", "img"}


def name_of(data: Any, places: DataPaths) -> str | None:
    """The name that a batch takes from its path or source; none for data in memory."""
    if not grids.is_path(data):
        return None
    if KNOWN.find("source", source := os.fspath(data)):
        return source
    return path.name if (path := locate(source, places)).is_dir() else stem_of(path)


def read_batch(data: Any, spec: Spec, known: DataDescription | None, places: DataPaths, report: Report) -> Batch:
    """`known` is the model's description, with its schema."""
    reader = BatchReader(known, spec.data.model_copy(update={"class_order": None}))
    if grids.is_path(data) and os.fspath(data) not in REGISTRY["source"]:
        batch = reader.read_path(os.fspath(data), places, report)
    elif grids.is_path(data):
        batch = _in_memory(read_source(reader.options.model_copy(update={"source": data}), places, report), reader)
    else:
        batch = _in_memory(data, reader)
    check_fits_data(spec, len(batch.data.tables), classes=1)
    return batch


def _in_memory(data: Any, reader: BatchReader) -> Batch:
    options, mark = reader.options, mark_of(reader.options)
    is_pair = isinstance(data, tuple) and len(data) == 2 and not isinstance(data[0], Mapping)
    parts = {"x": data[0], "y": data[1]} if is_pair else dict(data) if isinstance(data, Mapping) else {"x": data}
    if (grid := _grid_of(parts.get("x"), mark)) is None:
        read = partial(as_dataset, data, options.side, None, options.fitting)
        return reader.read_arrays(read, partial(grids.of_dataset, mark=mark))
    if not grid.rows:
        raise source_error("the batch has no rows.")
    beside = {name: value for name, value in parts.items() if name != "x" and value is not None}
    grid.may_hold_labels = "y" not in beside and not grid.is_positional
    if (y := np.asarray(beside.get("y"))).ndim == 1 and y.dtype.kind not in "biu" and "classes" not in beside:
        cells = grids.MemoryGrid([("y", y)], len(y), ".").cells(0)
        is_float = y.dtype.kind == "f"
        beside["y"] = np.array([None if is_float and cell == "-1" else cell for cell in cells], object)

    def with_ids(labels: Dataset) -> grids.Grid:
        grid.own_ids = None if labels.names is None else labels.names.tolist()
        return grid

    return reader.read_arrays(lambda _: as_dataset(beside | {"x": np.zeros((grid.rows, 1))}, options.side), with_ids)


def _grid_of(x: Any, mark: str) -> grids.MemoryGrid | None:
    """The rows of a data frame, of records, or of a 2-D array."""
    if grids.is_frame(x):
        return grids.of_frame(x, mark)
    if isinstance(x, np.ndarray):
        return grids.of_array(x, mark) if x.ndim == 2 else None
    if isinstance(x, list | tuple) and x and all(isinstance(row, Mapping) for row in x):
        is_dataset = _SAMPLE_KEYS & x[0].keys() or np.ndim(x[0].get("x"))
        return None if is_dataset else grids.of_records(x, mark)
    return None
