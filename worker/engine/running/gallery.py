"""The memory as a person would look at it: pictures or rows, by task."""

import hashlib
from pathlib import Path

import numpy as np
from numpy.random import Generator

from retentia.shared.data.dataset import Indices, class_name
from retentia.shared.data.images import encode_strip
from retentia.shared.events import StoredSample, StoredTask
from retentia.shared.files import write_whole
from retentia.shared.runs import THUMBNAILS
from retentia.worker.engine.learning.samples import Samples
from retentia.worker.engine.methods.base import Method

_SHOWN_PER_TASK = 256
_CANDIDATES = 120


def slots_by_task(method: Method, learned: int) -> list[Indices]:
    return [np.flatnonzero(np.isin(method.memory.indices, task.train)) for task in method.samples.tasks[:learned]]


def show_memory(method: Method, learned: int, run_folder: Path) -> list[StoredTask]:
    radii, indices = method.noise_radii(), method.memory.indices
    return [
        _show(method.samples, task, indices[slots], None if radii is None else radii[slots].tolist(), run_folder)
        for task, slots in enumerate(slots_by_task(method, learned))
    ]


def show_candidates(samples: Samples, stored: Indices, task: int, rng: Generator, run_folder: Path) -> StoredTask:
    """A random few of the task's samples that were not selected, by class."""
    others = rng.permutation(np.setdiff1d(samples.tasks[task].train, stored))[:_CANDIDATES]
    return _show(samples, task, others[np.argsort(samples.labels(others), kind="stable")], None, run_folder)


def _show(samples: Samples, task: int, indices: Indices, radii: list[float] | None, run_folder: Path) -> StoredTask:
    if not len(first := indices[:_SHOWN_PER_TASK]):
        return StoredTask(task=task, count=0, samples=[], strip=None, columns=None)
    x, modality = samples.as_read(first), samples.modality
    shown = [
        StoredSample(
            index=index,
            id=name,
            label=class_name(samples.description.classes, label),
            radius=radii[place] if radii else None,
            cells=modality.cells(x[place]),
        )
        for place, (index, name, label) in enumerate(zip(first, samples.ids(first), samples.labels(first), strict=True))
    ]
    strip = None
    if (pictures := modality.pictures(x)) is not None:
        # Named after its samples, so that a task whose memory stays the same is drawn and fetched once.
        strip = hashlib.sha256(first.tobytes()).hexdigest()[:16]
        if not (path := run_folder / THUMBNAILS / f"{strip}.png").exists():
            write_whole(path, encode_strip(pictures))
    return StoredTask(task=task, count=len(indices), samples=shown, strip=strip, columns=modality.columns(x[0]))
