"""Noting which rows have a table's rare categories, so that a category that only erased rows had can go with them."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from retentia.shared.data.dataset import Indices, Table
from retentia.shared.data.tables.columns import NO_CATEGORY
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.records import ERASED, BlobName, Contents, Version

_RARE = 10
"""Up to so many rows of a batch. A commoner category is noted for the whole batch, which tells nothing of a row."""
WHOLE_BATCH = -1


def note_categories(folder: ModelFolder, tables: list[Table], x: Any, numbers: Indices) -> BlobName | None:
    """A blob of `keys` and of the `numbers` that have each, for these rows. Images have none."""
    keys, owners = [], []
    for cell, column in enumerate(tables[0].features if tables else [], 1):
        if column.kind == "category":
            codes = np.nan_to_num(x[:, cell]).astype(np.int64)
            counts = np.bincount(codes)
            rare, common = np.flatnonzero(counts[codes] <= _RARE), np.flatnonzero(counts > _RARE)
            keys += [_key(column.name, column.categories[code]) for code in (*codes[rare], *common)]
            owners += [*numbers[rare].tolist(), *[WHOLE_BATCH] * len(common)]
    return folder.write_arrays(keys=np.array(keys, np.int64), numbers=np.array(owners, np.int64)) if keys else None


def noted_for(folder: ModelFolder, blobs: Collection[BlobName | None], numbers: Indices) -> BlobName | None:
    """What these blobs say of these samples, and of their batches."""
    if not (noted := [folder.arrays(blob) for blob in blobs if blob]):
        return None
    keys, owners = (np.concatenate([arrays[name] for arrays in noted]) for name in ("keys", "numbers"))
    stays = (owners == WHOLE_BATCH) | np.isin(owners, numbers)
    return folder.write_arrays(keys=keys[stays], numbers=owners[stays])


def categories_in(folder: ModelFolder, contents: Contents) -> set[int]:
    blobs = filter(None, (segment.categories for segment in contents.segments))
    return {key for blob in blobs for key in folder.arrays(blob)["keys"].tolist()}


def names_by_key(version: Version) -> dict[int, str]:
    columns = (column for table in version.description.tables for column in table.features)
    return {_key(one.name, name): name for one in columns for name in one.categories if name != NO_CATEGORY}


def without_categories(folder: ModelFolder, version: Version, keys: set[int], has_graph: bool) -> Version:
    """Each keeps its place, under a name that no row will have. The encoder's graph lists them too."""
    if keys.isdisjoint(names_by_key(version)):
        return version
    (table,), renamed = version.description.tables, dict[tuple[str, str], str]()
    for column in table.features:
        for code, name in enumerate(column.categories):
            if _key(column.name, name) in keys and name != NO_CATEGORY:
                renamed[column.name, name] = f"{ERASED} {code}"
    columns = [
        replace(one, categories=tuple(renamed.get((one.name, name), name) for name in one.categories))
        for one in table.columns
    ]
    description = version.description.model_copy(update={"tables": [replace(table, columns=columns)]})
    graph = _graph_with(folder, version.encoder.graph, renamed) if has_graph else version.encoder.graph
    encoder = version.encoder.model_copy(update={"graph": graph})
    return version.model_copy(update={"description": description, "encoder": encoder})


def _graph_with(folder: ModelFolder, blob: BlobName, renamed: dict[tuple[str, str], str]) -> BlobName:
    import onnx  # Slow to import.

    graph = onnx.load_from_string(folder.blob(blob))
    (note,) = (note for note in graph.metadata_props if note.key == "input")
    inputs = json.loads(note.value)
    for column in (column for table in inputs["tables"] for column in table["columns"]):
        if "categories" in column:
            column["categories"] = [renamed.get((column["name"], name), name) for name in column["categories"]]
    note.value = json.dumps(inputs)
    return folder.blobs.add(graph.SerializeToString(), ".onnx")


def _key(column: str, category: str) -> int:
    return int.from_bytes(hashlib.sha256(ascii((column, category)).encode()).digest()[:8], signed=True)
