"""The id, batch, label and vector of every sample that a version has seen."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import UNLABELLED, Indices
from retentia.shared.models.classifiers import Vectors
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.records import Segment

_PRODUCTS_PER_CHUNK = 1 << 24


class Index:
    """A row for each sample, in the order of their numbers. A change gives a new index, which shares the rest."""

    def __init__(self, folder: ModelFolder, segments: Sequence[Segment] = ()) -> None:
        self._folder, self.segments = folder, list(segments)
        self._starts = np.cumsum([0, *(segment.count for segment in segments)])
        self._loaded: dict[str, list[Any]] = {}

    def __len__(self) -> int:
        return int(self._starts[-1])

    @cached_property
    def numbers(self) -> Indices:
        return self._column("samples", "numbers")

    @cached_property
    def labels(self) -> Indices:
        return self._column("labels", "labels")

    @cached_property
    def labelled(self) -> Indices:
        """The rows that have a label."""
        return np.flatnonzero(self.labels != UNLABELLED)

    @cached_property
    def trained(self) -> NDArray[np.bool_]:
        """Whether the encoder has trained on each sample."""
        return self._column("samples", "trained").astype(bool)

    @cached_property
    def digests(self) -> Indices:
        """The hash of each sample's content."""
        return self._column("samples", "digests")

    @cached_property
    def ids(self) -> list[str]:
        return [name for blob in self._blobs("samples") for name in json.loads(blob["ids"].tobytes())]

    @cached_property
    def row_of(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.ids)}

    def batches(self, rows: Indices) -> NDArray[Any]:
        return np.array([segment.batch for segment in self.segments], object)[self._segment_of(rows)]

    def rows(self, numbers: Sequence[int] | Indices) -> Indices:
        """The rows of these samples, which must all be in the index."""
        return np.searchsorted(self.numbers, np.asarray(numbers, np.int64))

    def vectors(self, rows: Indices, of_base: bool = False) -> Vectors:
        blobs, within = self._blobs("base_vectors" if of_base else "vectors"), self._segment_of(rows)
        found = np.empty((len(rows), blobs[0]["vectors"].shape[1] if blobs else 0), np.float32)
        for segment in np.unique(within):
            found[within == segment] = blobs[segment]["vectors"][rows[within == segment] - self._starts[segment]]
        return found

    def nearest(self, queries: Vectors, k: int) -> Iterator[tuple[Indices, Vectors]]:
        """For each query, the rows of its k nearest samples and their cosines, the nearest first."""
        k, blobs, size = min(k, len(self)), self._blobs("vectors"), max(1, _PRODUCTS_PER_CHUNK // max(1, len(self)))
        for chunk in np.split(queries.astype(np.float32), range(size, len(queries), size)):
            cosines = np.concatenate([np.empty((0, len(chunk)), np.float32), *(p["vectors"] @ chunk.T for p in blobs)])
            for own in cosines.T:
                rows = np.argpartition(own, -k)[len(own) - k :] if k else np.empty(0, np.int64)
                rows = rows[np.lexsort((rows, -own[rows]))]
                yield rows, own[rows]

    def extended(self, batch: str, ids: list[str], vectors: Vectors, base: Vectors, **columns: NDArray[Any]) -> "Index":
        """The index with one more batch. `columns` are its numbers, digests, labels and trained."""
        return Index(self._folder, [*self.segments, self._segment(batch, ids, vectors, base, **columns)])

    def relabelled(self, rows: Indices, labels: Indices) -> "Index":
        changed, segments = self.labels.copy(), list(self.segments)
        changed[rows] = labels
        for place in np.unique(self._segment_of(rows)):
            blob = self._folder.write_arrays(labels=changed[self._starts[place] : self._starts[place + 1]])
            segments[place] = segments[place].model_copy(update={"labels": blob})
        return Index(self._folder, segments)

    def aligned(self, align: Callable[[Vectors], Vectors], rows: Indices, vectors: Vectors) -> "Index":
        """The index with every vector put through `align`, but for `rows`, whose new `vectors` are known."""
        segments, within = [], self._segment_of(rows)
        for place, (segment, blob) in enumerate(zip(self.segments, self._blobs("vectors"), strict=True)):
            moved = align(blob["vectors"]).astype(np.float32)
            moved[rows[within == place] - self._starts[place]] = vectors[within == place]
            segments.append(segment.model_copy(update={"vectors": self._folder.write_arrays(vectors=moved)}))
        return Index(self._folder, segments)

    def without(self, gone: NDArray[np.bool_]) -> "Index":
        segments = []
        for segment, start in zip(self.segments, self._starts, strict=False):
            rows = start + np.flatnonzero(~gone[start : start + segment.count])
            if len(rows) == segment.count:
                segments.append(segment)
            elif len(rows):
                columns = {name: getattr(self, name)[rows] for name in ("numbers", "digests", "labels", "trained")}
                ids, vectors = [self.ids[row] for row in rows], (self.vectors(rows), self.vectors(rows, of_base=True))
                segments.append(self._segment(segment.batch, ids, *vectors, **columns))
        return Index(self._folder, segments)

    def _segment(self, batch: str, ids: list[str], vectors: Vectors, base: Vectors, **columns: NDArray[Any]) -> Segment:
        write, labels = self._folder.write_arrays, columns.pop("labels")
        return Segment(
            batch=batch,
            count=len(ids),
            samples=write(ids=np.frombuffer(json.dumps(ids).encode(), np.uint8), **columns),
            labels=write(labels=labels),
            vectors=write(vectors=vectors),
            base_vectors=write(vectors=base),
        )

    def _segment_of(self, rows: Indices) -> Indices:
        return np.searchsorted(self._starts, rows, side="right") - 1

    def _blobs(self, kind: str) -> list[Any]:
        if kind not in self._loaded:
            self._loaded[kind] = [self._folder.arrays(getattr(segment, kind)) for segment in self.segments]
        return self._loaded[kind]

    def _column(self, kind: str, name: str) -> Indices:
        return np.concatenate([np.empty(0, np.int64), *(blob[name] for blob in self._blobs(kind))])
