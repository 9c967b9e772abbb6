"""Unpacking, examining and previewing users' files. Each function runs in a reader: a child process with limits."""

import shutil
from base64 import b64encode
from pathlib import Path
from typing import Any

import numpy as np

from retentia.backend.datasets.schemas import Glimpse, Preview
from retentia.shared.data.archive import unpack
from retentia.shared.data.images.resizing import encode_strip
from retentia.shared.data.inspection import inspect, split_as_asked
from retentia.shared.data.modalities import modality_named
from retentia.shared.data.reading import check_readable, kind_of, read_path
from retentia.shared.data.tables.files import stem_of
from retentia.shared.data.tasks.split import Task, TaskSequence
from retentia.shared.data.uploads import Measured, measure
from retentia.shared.errors import InputError
from retentia.shared.paths import DataPaths
from retentia.shared.spec.data import DataOptions


def unpack_upload(file: Path) -> Path:
    """Replaces an archive by a folder beside it, and returns that. Any other file is returned as it is."""
    if kind_of(file) != "zip":
        return file
    try:
        unpack(file, folder := file.with_name(stem_of(file)))
    except InputError as error:
        if error.problems[0].field != "data.encoding":
            raise
        shutil.rmtree(folder)
        return file  # It stays packed, until the user gives the encoding of its names.
    file.unlink()
    return folder


def examine(content: Path, scratch: Path) -> tuple[str, Measured]:
    """A dataset's kind and size. Refuses what no option can mend; the preview shows other faults, by their option."""
    try:
        modality = check_readable(DataOptions(source=str(content)), DataPaths(cache=scratch)).modality
    except InputError as error:
        if error.problems[0].field == "data.source":
            raise
        is_table = kind_of(next(scratch.glob("sources/*/content/*/[!.]*"), content)) == "table"
        modality = "tables" if is_table else "images"
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return "table" if modality == "tables" else modality, measure(content)


def preview(values: dict[str, Any], places: DataPaths) -> Preview:
    sequence = split_as_asked(values, None, lambda options: read_path(options, places, lambda activity: None))
    return Preview(inspection=inspect(sequence), glimpses=[_glimpse(sequence, task) for task in sequence.tasks])


def _glimpse(sequence: TaskSequence, task: Task) -> Glimpse:
    data, modality = sequence.data, modality_named(sequence.data.modality)
    indices = task.train[np.unique(np.linspace(0, len(task.train) - 1, modality.shown).astype(int))]
    labels, x = [data.label(index) for index in indices], data.x[indices]
    if (pictures := modality.pictures(x)) is None:
        rows = [modality.cells(sample, data.tables) or [] for sample in x]
        return Glimpse(labels=labels, strip=None, columns=modality.columns(data.tables, x[0]), rows=rows)
    picture = b64encode(encode_strip(pictures)).decode()
    return Glimpse(labels=labels, strip=f"data:image/png;base64,{picture}", columns=None, rows=None)
