"""The memory as a person would look at it: pictures or rows, by task."""

import hashlib
from pathlib import Path

import numpy as np

from retentia.shared.data.dataset import Dataset, Indices
from retentia.shared.data.encoding import row_text
from retentia.shared.data.images import encode_strip, fit_all
from retentia.shared.events import StoredSample, StoredTask
from retentia.shared.files import write_whole
from retentia.worker.engine.methods.base import Method

_SHOWN_PER_TASK = 256
_LARGEST_THUMBNAIL = 96


def slots_by_task(method: Method, learned: int) -> list[Indices]:
    return [np.flatnonzero(np.isin(method.memory.indices, task.train)) for task in method.samples.tasks[:learned]]


def show_memory(method: Method, learned: int, run_folder: Path) -> list[StoredTask]:
    data, radii = method.samples.data, method.noise_radii()
    shown = []
    for task, slots in enumerate(slots_by_task(method, learned)):
        first = slots[:_SHOWN_PER_TASK]
        indices = method.memory.indices[first]
        samples = [
            StoredSample(index=i, label=data.label(i), radius=radius, cells=row_text(data, i) if data.tables else None)
            for i, radius in zip(
                indices.tolist(), [None] * len(first) if radii is None else radii[first].tolist(), strict=True
            )
        ]
        strip = columns = None
        if samples and data.tables:
            columns = [column.name for column in data.tables[int(data.x[indices[0], 0])].features]
        elif samples:
            strip = _write_strip(data, indices, run_folder)
        shown.append(StoredTask(task=task, count=len(slots), samples=samples, strip=strip, columns=columns))
    return shown


def _write_strip(data: Dataset, indices: Indices, run_folder: Path) -> str:
    """Named after its samples, so that a task whose memory stays the same is drawn and fetched once."""
    name = hashlib.sha256(indices.tobytes()).hexdigest()[:16]
    if not (path := run_folder / "thumbnails" / f"{name}.png").exists():
        images = np.asarray(data.x[indices], np.uint8)
        write_whole(path, encode_strip(fit_all(images, min(images.shape[1], _LARGEST_THUMBNAIL))))
    return name
