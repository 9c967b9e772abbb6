"""Handing a batch in any form to the model's reader: a path, a source's name, or data in memory."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from retentia.shared.data.dataset import source_error
from retentia.shared.data.description import DataDescription
from retentia.shared.data.reading import locate
from retentia.shared.data.tables import grids
from retentia.shared.data.tables.files import stem_of
from retentia.shared.models.reading.batches import Batch, ImageBatches, TableBatches, batch_reader
from retentia.shared.models.reading.rows import mark_of
from retentia.shared.parts.catalog import KNOWN
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import Report
from retentia.shared.spec import Spec
from retentia.worker.engine.plugins.parts import REGISTRY
from retentia.worker.engine.sources import read_source
from retentia.worker.engine.sources.in_memory import as_dataset, modality_in_memory, read_in_memory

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
    reader = batch_reader(known, spec)
    if grids.is_path(data) and os.fspath(data) not in REGISTRY["source"]:
        return reader.read_path(os.fspath(data), places, report)
    if grids.is_path(data):
        data = read_source(reader.options.model_copy(update={"source": data}), places, report)
    options = reader.options
    reader.check_modality(modality_in_memory(data, options) or reader.modality.name)
    if isinstance(reader, TableBatches):
        return _rows(data, reader)
    if isinstance(reader, ImageBatches):
        reader.check_modality("tables" if _grid_of(_parts(data).get("x"), ".") else "images")
        return reader.read_arrays(partial(as_dataset, data, options.side, None, options.fitting))
    return reader.read(lambda options: read_in_memory(data, None, options, reader.modality.name, reader.shape))


def _parts(data: Any) -> dict[str, Any]:
    is_pair = isinstance(data, tuple) and len(data) == 2 and not isinstance(data[0], Mapping)
    return {"x": data[0], "y": data[1]} if is_pair else dict(data) if isinstance(data, Mapping) else {"x": data}


def _rows(data: Any, reader: TableBatches) -> Batch:
    size, mark, parts = reader.options.side, mark_of(reader.options), _parts(data)
    if (grid := _grid_of(parts.get("x"), mark)) is None:
        reader.check_modality((read := as_dataset(data, size)).modality)
        return reader.read_grid(grids.of_dataset(read, mark), read)
    if not grid.rows:
        raise source_error("the batch has no rows.")
    beside = {name: value for name, value in parts.items() if name != "x" and value is not None}
    grid.may_hold_labels = "y" not in beside and not grid.is_positional
    if (y := np.asarray(beside.get("y"))).ndim == 1 and y.dtype.kind not in "biu" and "classes" not in beside:
        cells = grids.MemoryGrid([("y", y)], len(y), ".").cells(0)
        is_float = y.dtype.kind == "f"
        beside["y"] = np.array([None if is_float and cell == "-1" else cell for cell in cells], object)
    labels = as_dataset(beside | {"x": np.zeros((grid.rows, 1))}, size)
    grid.own_ids = None if labels.names is None else labels.names.tolist()
    return reader.read_grid(grid, labels)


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
