"""The memory as a person would look at it: pictures or rows, by task."""

import hashlib
from pathlib import Path

import numpy as np
from numpy.random import Generator

from retentia.shared.data.dataset import Dataset, Indices
from retentia.shared.data.encoding import row_text
from retentia.shared.data.images import encode_strip
from retentia.shared.events import StoredSample, StoredTask
from retentia.shared.files import write_whole
from retentia.shared.runs import THUMBNAILS
from retentia.worker.engine.methods.base import Method

_SHOWN_PER_TASK = 256
_CANDIDATES = 120


def slots_by_task(method: Method, learned: int) -> list[Indices]:
    return [np.flatnonzero(np.isin(method.memory.indices, task.train)) for task in method.samples.tasks[:learned]]


def show_memory(method: Method, learned: int, run_folder: Path) -> list[StoredTask]:
    radii = method.noise_radii()
    return [
        _show(
            method.samples.data,
            task,
            method.memory.indices[slots],
            None if radii is None else radii[slots].tolist(),
            run_folder,
        )
        for task, slots in enumerate(slots_by_task(method, learned))
    ]


def show_candidates(method: Method, task: int, rng: Generator, run_folder: Path) -> StoredTask:
    """A random few of the task's samples that were not selected, by class."""
    data = method.samples.data
    others = rng.permutation(np.setdiff1d(method.samples.tasks[task].train, method.memory.indices))[:_CANDIDATES]
    return _show(data, task, others[np.argsort(data.y[others], kind="stable")], None, run_folder)


def _show(data: Dataset, task: int, indices: Indices, radii: list[float] | None, run_folder: Path) -> StoredTask:
    first = indices[:_SHOWN_PER_TASK]
    samples = [
        StoredSample(
            index=index,
            label=data.label(index),
            radius=radii[place] if radii else None,
            cells=row_text(data, index) if data.tables else None,
        )
        for place, index in enumerate(first.tolist())
    ]
    strip = columns = None
    if samples and data.tables:
        columns = [column.name for column in data.tables[int(data.x[first[0], 0])].features]
    elif samples:
        strip = _write_strip(data, first, run_folder)
    return StoredTask(task=task, count=len(indices), samples=samples, strip=strip, columns=columns)


def _write_strip(data: Dataset, indices: Indices, run_folder: Path) -> str:
    """Named after its samples, so that a task whose memory stays the same is drawn and fetched once."""
    name = hashlib.sha256(indices.tobytes()).hexdigest()[:16]
    if not (path := run_folder / THUMBNAILS / f"{name}.png").exists():
        write_whole(path, encode_strip(np.asarray(data.x[indices], np.uint8)))
    return name
