"""Samples with their ids: a task's, or the memory's."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Ids, Indices, as_ids


class _Rows:
    """Some rows of an array that may be too large to copy. Only they can be reached through it."""

    def __init__(self, array: Any, rows: Indices) -> None:
        self._array, self._rows = array, rows
        self.shape, self.dtype = (len(rows), *array.shape[1:]), array.dtype

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, places: Any) -> NDArray[Any]:
        return np.asarray(self._array[self._rows[places]])


@dataclass(frozen=True)
class SampleSet:
    indices: Indices
    """What methods call the samples. In a run, these are their positions in the source."""
    ids: Ids
    """What people call them: their paths in the source, or their rows' keys or numbers."""
    tasks: Indices
    """The task that each is trained on in, counted from 0; -1 for none."""
    y: Indices
    x: NDArray[Any] | _Rows
    """As in `Dataset.x`."""

    def __len__(self) -> int:
        return len(self.indices)

    def where(self, chosen: NDArray[np.bool_]) -> "SampleSet":
        """The chosen samples, without copying `x`."""
        rows = np.flatnonzero(chosen)
        return SampleSet(self.indices[rows], self.ids[rows], self.tasks[rows], self.y[rows], _Rows(self.x, rows))

    @classmethod
    def copied(cls, sets: Sequence["SampleSet"]) -> "SampleSet":
        """All of their samples, once each and in the order of their indices, in arrays of its own."""
        first = np.unique(np.concatenate([one.indices for one in sets]), return_index=True)[1]
        return cls(*(np.concatenate([getattr(one, field.name)[:] for one in sets])[first] for field in fields(cls)))

    def as_arrays(self) -> dict[str, NDArray[Any]]:
        """The samples by task, so that a checkpoint need not store again those of a task that has not changed."""
        arrays: dict[str, NDArray[Any]] = {}
        for task in np.unique(self.tasks).tolist():
            own = self.where(self.tasks == task)
            arrays |= {f"{task}/indices": own.indices, f"{task}/ids": _as_bytes(own.ids), f"{task}/y": own.y}
            arrays |= {f"{task}/texts": _as_bytes(x)} if (x := own.x[:]).dtype.kind == "T" else {f"{task}/x": x}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> list["SampleSet"]:
        """A set for each task."""
        return [
            cls(
                indices := arrays[f"{task}/indices"],
                _as_strings(arrays[f"{task}/ids"]),
                np.full(len(indices), int(task)),
                arrays[f"{task}/y"],
                arrays[f"{task}/x"] if f"{task}/x" in arrays else _as_strings(arrays[f"{task}/texts"]),
            )
            for task in {name.partition("/")[0] for name in arrays}
        ]


def _as_bytes(strings: Ids) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(strings.tolist()).encode(), np.uint8)


def _as_strings(stored: NDArray[np.uint8]) -> Ids:
    return as_ids(np.array(json.loads(stored.tobytes()), object))
