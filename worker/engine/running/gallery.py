"""The memory as a person would look at it: pictures, rows or texts, by task."""

import hashlib
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from retentia.shared.data.dataset import Indices, class_name
from retentia.shared.data.images.pixels import Pixels
from retentia.shared.data.images.resizing import encode_strip
from retentia.shared.results.events import GeneratedSamples, StoredSample, StoredTask
from retentia.shared.storage.files import write_whole
from retentia.shared.storage.runs import THUMBNAILS
from retentia.worker.engine.methods.base import Method
from retentia.worker.engine.networks.encoder import evaluating
from retentia.worker.engine.sampling.samples import Samples

_SHOWN_PER_TASK = 256
_CANDIDATES = 120


def slots_by_task(method: Method, learned: int) -> list[Indices]:
    return [np.flatnonzero(np.isin(method.memory.indices, task.train)) for task in method.samples.tasks[:learned]]


def show_memory(method: Method, learned: int, run_folder: Path, mislabelled: Indices | None = None) -> list[StoredTask]:
    radii, notes, indices, tasks = method.noise_radii(), method.slot_notes(), method.memory.indices, []
    radius_of = [] if radii is None else radii.tolist()
    is_wrong = np.isin(indices, [] if mislabelled is None else mislabelled)
    for task, slots in enumerate(slots_by_task(method, learned)):
        tasks.append(_show(method.samples, task, indices[slots], run_folder))
        for sample, slot in zip(tasks[-1].samples, slots, strict=False):
            sample.radius, sample.note = (values[slot] if values else None for values in (radius_of, notes))
            sample.is_mislabelled = bool(is_wrong[slot])
    return tasks


@torch.no_grad()
def show_generated(method: Method, rng: Generator, run_folder: Path) -> list[GeneratedSamples]:
    with evaluating(method):
        groups = method.generate(rng)
    shown = []
    for title, share, inputs in groups:
        pictures = method.samples.views.pictures_of_inputs(inputs)
        strip = None if pictures is None else _saved_strip(pictures, pictures.tobytes(), run_folder)
        shown.append(GeneratedSamples(title=title, share=share, count=len(inputs), strip=strip))
    return shown


def show_candidates(samples: Samples, stored: Indices, task: int, rng: Generator, run_folder: Path) -> StoredTask:
    """A random few of the task's samples that were not selected, by class."""
    others = rng.permutation(np.setdiff1d(samples.tasks[task].train, stored))[:_CANDIDATES]
    return _show(samples, task, others[np.argsort(samples.labels(others), kind="stable")], run_folder)


def _show(samples: Samples, task: int, indices: Indices, run_folder: Path) -> StoredTask:
    if not len(first := indices[:_SHOWN_PER_TASK]):
        return StoredTask(task=task, count=0, samples=[], strip=None, columns=None)
    x, modality, tables = samples.as_read(first), samples.modality, samples.description.tables
    shown = [
        StoredSample(
            index=index,
            id=name,
            label=class_name(samples.description.classes, label),
            radius=None,
            cells=modality.cells(x[place], tables),
        )
        for place, (index, name, label) in enumerate(zip(first, samples.ids(first), samples.labels(first), strict=True))
    ]
    strip = None if (pictures := modality.pictures(x)) is None else _saved_strip(pictures, first.tobytes(), run_folder)
    return StoredTask(task=task, count=len(indices), samples=shown, strip=strip, columns=modality.columns(tables, x[0]))


def _saved_strip(pictures: Pixels, subject: bytes, run_folder: Path) -> str:
    """Named after what it shows, so that a task whose memory stays the same is drawn and fetched once."""
    strip = hashlib.sha256(subject).hexdigest()[:16]
    if not (path := run_folder / THUMBNAILS / f"{strip}.png").exists():
        write_whole(path, encode_strip(pictures))
    return strip
