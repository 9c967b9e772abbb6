"""Reading a batch, and hashing its samples so that the model knows those that it has seen."""

import hashlib
import os
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import Any

import numpy as np

from retentia.shared.data.dataset import UNLABELLED, Dataset, Indices, fold, listed, source_error
from retentia.shared.data.description import DataDescription
from retentia.shared.data.images.layouts import JUST_IMAGES, NOT_LABELLED
from retentia.shared.data.reading import locate
from retentia.shared.data.tables.encoding import row_text
from retentia.shared.data.tables.files import stem_of
from retentia.shared.data.tasks.appending import in_terms_of
from retentia.shared.models.rows import in_columns_of, read_like
from retentia.shared.parts.catalog import KNOWN
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import Report
from retentia.shared.spec import Spec
from retentia.shared.spec.rules import check_fits_data
from retentia.worker.engine.sources import read_source
from retentia.worker.engine.sources.in_memory import as_dataset


def name_of(data: Any, places: DataPaths) -> str | None:
    """The name that a batch takes from its path or source; none for data in memory."""
    if not isinstance(data, str | os.PathLike):
        return None
    if KNOWN.find("source", source := os.fspath(data)):
        return source
    return path.name if (path := locate(source, places)).is_dir() else stem_of(path)


def read_batch(data: Any, spec: Spec, known: DataDescription | None, places: DataPaths, report: Report) -> Dataset:
    """Reads a batch, with its classes and categories numbered as the model's. Its `notes` are for the user."""
    options = spec.data.model_copy(update={"class_order": None})
    read = partial(read_source, places=places, report=report)
    if not isinstance(data, str | os.PathLike):
        arrived = as_dataset(data, options.side, how=options.fitting)
    elif known and known.tables:
        arrived = read_like(known.tables[0], options.model_copy(update={"source": os.fspath(data)}), read, labels=True)
    else:
        arrived = read(options.model_copy(update={"source": os.fspath(data)}))
        if not (arrived.classes or arrived.tables) and options.labels_from != "none":
            arrived = _as_one_class(arrived, name_of(data, places) or "")
    if known and bool(known.tables) != bool(arrived.tables):
        raise source_error(
            f"the model has learned {known.modality}. Give it {'a table' if known.tables else 'images'}."
        )
    if len(arrived.tables) > 1:
        raise source_error("these tables have different columns, and a model learns one table.")
    check_fits_data(spec, len(arrived.tables), classes=1)
    if known and known.tables:
        arrived = in_columns_of(known.tables[0], arrived)
    notes = [*arrived.notes]
    if arrived.is_test.any():
        notes.append(f"Its test set, of {arrived.is_test.sum():,} samples, was left out, so that you can score on it.")
    if arrived.skipped:
        notes.append(f"Skipped: {listed([f'{one.path} ({one.reason})' for one in arrived.skipped])}.")
    taken = np.flatnonzero(~arrived.is_test)
    labels = sorted(set(arrived.y[taken].tolist()) - {UNLABELLED})
    batch = in_terms_of(known.classes if known else [], (known or arrived).tables, arrived, taken, labels)[0]
    return replace(batch, notes=notes)


def digests_of(data: Dataset) -> Indices:
    """An image goes by its pixels. Equal rows may be different cases, so a row goes by its key too, or its turn."""
    keys = [name.rpartition("/")[2] for name in data.ids.tolist()]
    has_keys = not all(key.isdecimal() and len(key) < 10 and int(key) <= len(keys) for key in keys)  # Mere row numbers.
    turns, digests = Counter[str](), []
    for place, key in enumerate(keys):
        if data.tables:
            turns[cells := repr([*row_text(data, place), key if has_keys else data.label(place)])] += 1
            content = f"{cells} {turns[cells]}".encode()
        else:
            content = data.x[place].tobytes()
        digests.append(hashlib.sha256(content).digest()[:8])
    return np.frombuffer(b"".join(digests), np.int64)


def _as_one_class(data: Dataset, source: str) -> Dataset:
    """A run takes a lone folder for a mere wrapper. In a batch it is more likely the month's only class."""
    folders = {PurePath(name).parent.name for name in data.ids.tolist()}
    if len(folders) > 1 or fold(label := folders.pop()) in {"", fold(source), "train", *JUST_IMAGES, *NOT_LABELLED}:
        return data
    note = f"All its images lie in the folder {label}, which was taken as their class. data.labels_from=none would not."
    return replace(data, y=np.zeros(len(data.y), np.int64), classes=[label], notes=[*data.notes, note])
