"""The id, batch, label and vector of every sample that a version has seen."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import UNLABELLED, Indices
from retentia.shared.data.description import DataDescription
from retentia.shared.data.tables.encoding import widened
from retentia.shared.models.classifiers import Vectors
from retentia.shared.models.folder import Arrays, ModelFolder
from retentia.shared.models.index.embedding_alignment import Alignment
from retentia.shared.models.index.segments import aligned_vectors, ids_in, positions, write_repeats, write_segment
from retentia.shared.models.records import Contents, Move, Repeats, Segment

_PRODUCTS_PER_CHUNK = 1 << 24


@dataclass(frozen=True)
class IndexVectors:
    """An index's vectors, to be read as an array's rows are, with no copy of them all."""

    index: "Index"
    of_base: bool = False

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: Indices) -> Vectors:
        return self.index.vectors(rows, self.of_base)


class Index:
    """A row for each sample, segment by segment. A change gives a new index, which shares the rest."""

    def __init__(self, folder: ModelFolder, contents: Contents | None = None) -> None:
        self._folder = folder
        self.contents = Contents(**{name: getattr(contents, name) for name in Contents.model_fields if contents})
        self.segments = self.contents.segments
        self._starts = np.cumsum([0, *(segment.count for segment in self.segments)])
        self._loaded: dict[str, list[Arrays]] = {}

    def __len__(self) -> int:
        return int(self._starts[-1])

    @cached_property
    def numbers(self) -> Indices:
        return self._column("samples", "numbers")

    @cached_property
    def given(self) -> Indices:
        """The labels as they came, before any class was renamed, merged or retired."""
        return self._column("labels", "labels")

    @cached_property
    def labels(self) -> Indices:
        return self.meant(self.given)

    def renamed(self, labels: Indices) -> Indices:
        """These labels, with each alias replaced by its class."""
        if not (aliases := self.contents.aliases):
            return labels
        table = np.append(np.arange(max(*aliases, labels.max(initial=0)) + 1), UNLABELLED)  # The last serves itself.
        table[list(aliases)] = list(aliases.values())
        return table[labels]

    def meant(self, labels: Indices) -> Indices:
        """As the head learns these labels: renamed, and with none for a retired class."""
        labels = self.renamed(labels)
        return np.where(np.isin(labels, self.contents.retired), UNLABELLED, labels) if self.contents.retired else labels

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
        """A hash of each sample's content."""
        return self._column("samples", "digests")

    @cached_property
    def families(self) -> Indices:
        """A number that each sample shares with its near-copies and its group. In format 1, each is alone."""
        own = (blob.get("families", blob["numbers"]) for blob in self._blobs("samples"))
        return np.concatenate([np.empty(0, np.int64), *own])

    @cached_property
    def ids(self) -> list[str]:
        return [name for blob in self._blobs("samples") for name in ids_in(blob)]

    @cached_property
    def row_of(self) -> dict[str, int]:
        """By the id under which a sample first came."""
        return {name: row for row, name in enumerate(self.ids)}

    def has_vectors_of(self, other: "Index") -> bool:
        mine, theirs = (([s.vectors for s in one.segments], one.contents.moves) for one in (self, other))
        return mine == theirs

    def find(self, ids: Collection[str]) -> dict[str, int]:
        """The rows of those that it has, by any id under which a batch has brought them."""
        found: dict[str, int] = {}
        for batch in {name.partition("/")[0] for name in ids}:
            found |= self.brought_by(batch)
        return {name: found[name] for name in ids if name in found}

    def brought_by(self, batch: str) -> dict[str, int]:
        """The rows of a batch's samples, by their ids in it. Some may have come with an earlier batch too."""
        found: dict[str, int] = {}
        pieces: list[Repeats | Segment] = [*self.contents.repeats, *self.segments]
        for blob in (piece.samples for piece in pieces if piece.batch == batch):
            arrays = self._folder.arrays(blob)
            found.update(zip(ids_in(arrays), self.rows(arrays["numbers"]).tolist(), strict=True))
        return found

    def batches(self, rows: Indices) -> NDArray[Any]:
        return np.array([segment.batch for segment in self.segments], object)[self._segment_of(rows)]

    def category_notes(self, rows: Indices) -> list[str | None]:
        """Those of the segments that these rows lie in."""
        return [self.segments[place].categories for place in np.unique(self._segment_of(rows))]

    def rows(self, numbers: Sequence[int] | Indices) -> Indices:
        """The rows of these samples, which must all be in the index."""
        return positions(self.numbers, np.asarray(numbers, np.int64), self._by_number)

    def vectors(self, rows: Indices, of_base: bool = False) -> Vectors:
        blobs, within = self._blobs("base_vectors") if of_base else self._aligned, self._segment_of(rows)
        found = np.empty((len(rows), blobs[0]["vectors"].shape[1] if blobs else 0), np.float32)
        for segment in np.unique(within):
            found[within == segment] = blobs[segment]["vectors"][rows[within == segment] - self._starts[segment]]
        return found

    def inputs(self, rows: Indices, description: DataDescription) -> NDArray[np.float64] | None:
        return as_inputs(self.cells(rows, description), description)

    def cells(self, rows: Indices, description: DataDescription) -> NDArray[np.float64] | None:
        """A table's rows as they were read, in that description's columns. Those from format 1 begin with NaN."""
        if not description.encoding:
            return None
        blank, within = widened(np.array([np.nan]), description.tables[0]), self._segment_of(rows)
        found = np.tile(blank, (len(rows), 1))
        for segment in np.unique(within):
            if (own := self._blobs("samples")[segment].get("cells")) is not None:
                found[within == segment, : own.shape[1]] = own[
                    rows[within == segment] - self._starts[segment], : len(blank)
                ]
        return found

    def nearest(self, queries: Vectors, k: int) -> Iterator[tuple[Indices, Vectors]]:
        """For each query, the rows of its k nearest samples and their cosines, the nearest first."""
        k, blobs, size = min(k, len(self)), self._aligned, max(1, _PRODUCTS_PER_CHUNK // max(1, len(self)))
        for chunk in np.split(queries.astype(np.float32), range(size, len(queries), size)):
            cosines = np.concatenate([np.empty((0, len(chunk)), np.float32), *(p["vectors"] @ chunk.T for p in blobs)])
            for own in cosines.T:
                rows = np.argpartition(own, -k)[len(own) - k :] if k else np.empty(0, np.int64)
                rows = rows[np.lexsort((rows, -own[rows]))]
                yield rows, own[rows]

    def extended(self, batch: str, ids: list[str], vectors: Vectors, base: Vectors, **columns: Any) -> "Index":
        """The index with one more segment. `columns` are its numbers, digests, labels and the like."""
        new = write_segment(self._folder, batch, len(self.contents.moves), ids, vectors, base, **columns)
        return self._with(segments=[*self.segments, new])

    def repeated(self, batch: str, ids: Sequence[str], rows: Indices) -> "Index":
        """The index that knows that this batch has brought these samples again, under these ids."""
        known = self.brought_by(batch)
        new = {name: number for name, number in zip(ids, self.numbers[rows].tolist(), strict=True) if name not in known}
        return self._with(repeats=[*self.contents.repeats, *write_repeats(self._folder, batch, new)])

    def relabelled(self, rows: Indices, labels: Indices) -> "Index":
        changed, segments = self.given.copy(), list(self.segments)
        changed[rows] = labels
        for place in np.unique(self._segment_of(rows)):
            blob = self._folder.write_arrays(labels=changed[self._starts[place] : self._starts[place + 1]])
            segments[place] = segments[place].model_copy(update={"labels": blob})
        return self._with(segments=segments)

    def merged(self, label: int, into: int) -> "Index":
        """The index in which this class and its aliases mean that one."""
        aliases = {
            alias: into if own == label else own for alias, own in self.contents.aliases.items() if alias != into
        }
        return self._with(aliases=aliases | {label: into})

    def retiring(self, labels: Collection[int]) -> "Index":
        """The index in which just these classes are retired."""
        return self._with(retired=sorted(labels))

    def aligned(self, alignment: Alignment, rows: Indices, vectors: Vectors) -> "Index":
        """The index with every vector put through the map, but for `rows`, whose new `vectors` are known."""
        write = self._folder.write_arrays
        # What the map misses is small, so half precision keeps the sum as good as exact, in half the room.
        misses = (vectors - alignment.apply(self.vectors(rows))).astype(np.float16) if len(rows) else vectors
        move = Move(map=write(**alignment._asdict()), known=write(numbers=self.numbers[rows], misses=misses))
        return self._with(moves=[*self.contents.moves, move])

    def cache_vectors(self) -> None:
        """Stores the aligned vectors, so that whoever opens this index need not go through its moves."""
        for segment, arrays in zip(self.segments, self._aligned, strict=True):
            if names := self.contents.alignments(segment):
                self._folder.cache(names[-1], arrays)

    def _with(self, **changes: Any) -> "Index":
        return Index(self._folder, self.contents.model_copy(update=changes))

    @cached_property
    def _aligned(self) -> list[Arrays]:
        return aligned_vectors(self._folder, self.contents)

    @cached_property
    def _by_number(self) -> Indices:
        return np.argsort(self.numbers, kind="stable")

    def _segment_of(self, rows: Indices) -> Indices:
        return np.searchsorted(self._starts, rows, side="right") - 1

    def _blobs(self, kind: str) -> list[Arrays]:
        if kind not in self._loaded:
            self._loaded[kind] = [self._folder.arrays(getattr(segment, kind)) for segment in self.segments]
        return self._loaded[kind]

    def _column(self, kind: str, name: str) -> Indices:
        return np.concatenate([np.empty(0, np.int64), *(blob[name] for blob in self._blobs(kind))])


def as_inputs(cells: Any, description: DataDescription) -> NDArray[np.float64] | None:
    """A table's rows as that description's encoder and trees take them. Other samples have no cells, and give None."""
    if not description.encoding:
        return None
    inputs = np.array(cells[:, : description.encoding.centre.shape[1]], np.float64)
    has_cells = ~np.isnan(inputs[:, 0])
    inputs[has_cells] = description.encoding.ranked(inputs[has_cells])
    return inputs
