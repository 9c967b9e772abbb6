"""The review inbox: doubts, groups and suspect labels, of the version that the next update builds on."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress
from typing import Any, Literal, NamedTuple

import numpy as np

from retentia.shared.data.dataset import UNLABELLED, Indices, fold, listed
from retentia.shared.data.modalities import modality_or_default
from retentia.shared.errors import InputError
from retentia.shared.models.classifiers import Vectors
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.index.embedding_alignment import Alignment
from retentia.shared.models.records import Header, Reply
from retentia.shared.models.requests import Kept, Note, kept_requests
from retentia.shared.models.review.groups import new_groups
from retentia.shared.models.review.marks import change_marks, read_marks
from retentia.shared.models.review.samples import Sample, likeliest, samples_at
from retentia.shared.models.review.suspects import suspect_labels
from retentia.shared.models.serving import Recent, opened, served
from retentia.shared.spreadsheets import as_csv

Part = Literal["doubts", "groups", "suspects"]
ALL = slice(None)
_NEAREST, _CHUNK = 3, 256
_cached, _cached_requests = Recent(32), Recent(4)


class Suspect(Sample):
    nearest: list[Sample] = []
    """The labelled samples that are most like it."""


class Group(Reply):
    """Unlabelled samples that are alike, with hardly a label among them."""

    ids: list[str]
    """The most typical first."""
    samples: list[Sample]
    guess: str | None
    """The class that they are most often taken for."""


class _Requests(NamedTuple):
    kept: list[Kept]
    notes: list[Note]
    vectors: Vectors
    chances: Vectors


class Inbox:
    """Each list takes the `part` that is wanted, and gives it with the length of the whole."""

    def __init__(self, folder: ModelFolder, header: Header) -> None:
        self._folder, self._header, self._marks = folder, header, read_marks(folder)
        self._own = opened(folder, folder.tip(header))
        self._index, self._version = self._own.index, self._own.version
        self._key = folder.path, folder.blob_of(header, header.tip)
        self._is_skipped = np.isin(self._index.digests, list(self._marks.skipped))

    def doubts(self, part: slice = ALL) -> tuple[list[Sample], int]:
        """Kept requests, the least certain first; then the unlabelled samples that it holds, the most useful first."""
        rows, chances = self._index.rows(self._version.to_label), self._requests.chances
        requests = np.argsort(chances.max(axis=1, initial=0), kind="stable") + len(self._index)
        places = np.concatenate([requests, rows[~self._is_skipped[rows]]])
        return self._unlabelled(places[part]), len(places)

    def groups(self, part: slice = ALL) -> tuple[list[Group], int]:
        """Possible new classes among the unlabelled samples and the kept requests, the best first."""
        rows, requests = np.flatnonzero((self._index.given == UNLABELLED) & ~self._is_skipped), self._requests
        key = "groups", self._key, hash(rows.tobytes()), *(one.id for one in requests.kept)
        found, groups = _cached(key, lambda: new_groups(self._index, rows, requests.vectors)), []
        for samples in map(self._unlabelled, found[part]):
            guesses = [one.guess for one in samples]
            groups.append(
                Group(ids=[one.id for one in samples], samples=samples, guess=max(guesses, key=guesses.count))
            )
        return groups, len(found)

    def suspects(self, part: slice = ALL) -> tuple[list[Suspect], int]:
        """The likeliest mistakes first."""
        index, key = self._index, ("suspects", self._key)
        rows, guesses, confidence = _cached(key, lambda: suspect_labels(index, self._own.head))
        confirmed = np.array(
            [self._marks.right.get(digest, UNLABELLED) for digest in index.digests[rows].tolist()], int
        )
        left = np.flatnonzero((index.renamed(confirmed) != index.labels[rows]) & ~self._is_skipped[rows])
        samples = samples_at(
            self._folder, self._own, rows := rows[left[part]], (guesses[left[part]], confidence[left[part]])
        )
        nearest = list(self._nearest_labelled(rows))
        others = iter(samples_at(self._folder, self._own, np.concatenate([rows[:0], *nearest])))
        pairs = zip(samples, nearest, strict=True)
        return [Suspect(**dict(one), nearest=[next(others) for _ in near]) for one, near in pairs], len(left)

    def mark(self, right: Collection[str], skipped: Collection[str], is_strict: bool = True) -> None:
        """Remembers that these labels are right, and that these samples are not to be offered again."""
        rows, kept, index = self._index.find([*right, *skipped]), self._kept, self._index
        if is_strict and (unknown := [name for name in (*right, *skipped) if name not in rows and name not in kept]):
            raise InputError("ids", f"the model has no sample {listed(unknown)}. An id is BATCH/PATH.")
        digests = {name: one.digest for name, one in kept.items()} | {n: int(index.digests[r]) for n, r in rows.items()}
        confirmed = {digests[name]: int(index.labels[rows[name]]) for name in right if name in rows}
        change_marks(self._folder, confirmed, [digests[name] for name in skipped if name in digests])

    @cached_property
    def _kept(self) -> dict[str, Kept]:
        return kept_requests(self._folder, self._header.policy)

    @cached_property
    def _requests(self) -> _Requests:
        """Those that are still to be reviewed, as this version sees them."""
        every = [one for one in self._kept.values() if one.digest not in self._marks.skipped]
        wanted = tuple(compress(every, ~np.isin([one.digest for one in every], self._index.digests)))
        return _cached_requests((self._key, wanted), lambda: self._read(wanted))

    def _read(self, requests: Sequence[Kept]) -> _Requests:
        notes = dict[Kept, Note]()
        for one in requests:
            with suppress(FileNotFoundError):  # It has just been erased.
                notes[one] = one.note()
        vectors, inputs = self._vectors_of(notes)
        x = np.array([inputs[one] for one in vectors]) if self._own.head.trees else None
        stacked = np.array(list(vectors.values())) if vectors else self._index.vectors(np.empty(0, np.int64))
        return _Requests(list(vectors), [notes[one] for one in vectors], stacked, self._own.head.answer(stacked, x)[0])

    def _vectors_of(self, notes: dict[Kept, Note]) -> tuple[dict[Kept, Vectors], dict[Kept, np.ndarray]]:
        """Each is carried from the encoder that answered it. Rows, and those of another line, are embedded again."""
        vectors, maps, inputs = dict[Kept, Vectors](), self._maps_since(), {}
        for one, note in notes.items():
            if note.row is None and note.encoder in maps:
                vector = np.frombuffer(note.vector, np.float32)[None]
                for alignment in maps[note.encoder]:
                    vector = alignment.apply(vector)
                vectors[one] = vector[0].astype(np.float32)
        if others := [one for one in notes if one not in vectors]:
            own, queries = served(self._folder, self._version.number), [one.query(notes[one]) for one in others]
            queries = list(own.reader().read([one.row for one in queries])) if queries[0].row else queries
            for one, query, answer in zip(others, queries, own.embed(queries), strict=True):
                if answer.embedding and query.x is not None:
                    vectors[one], inputs[one] = np.array(answer.embedding, np.float32), query.x
        return vectors, inputs

    def _maps_since(self) -> dict[int, list[Alignment]]:
        """For the version's encoder and its ancestors', the maps that lead from each to its own."""
        version, maps = self._version, {self._version.encoder.made_in: list[Alignment]()}
        while self._kept and version.parent and version.parent not in self._header.dropped:
            later, parent = maps[version.encoder.made_in], self._folder.version(self._header, version.parent)
            step = [Alignment(**self._folder.arrays(version.carrying))] if version.carrying else []
            if not (step or parent.encoder.made_in in maps):
                break
            maps[parent.encoder.made_in], version = step + later, parent
        return maps

    def _unlabelled(self, places: Indices) -> list[Sample]:
        """A place is a row of the index or, beyond those, a request."""
        rows = places[places < len(self._index)]
        own = iter(samples_at(self._folder, self._own, rows, likeliest(self._own, self._own.chances(rows))))
        return [next(own) if at < len(self._index) else self._request(at - len(self._index)) for at in places.tolist()]

    def _request(self, place: int) -> Sample:
        kept, note, description = self._requests.kept[place], self._requests.notes[place], self._version.description
        sample, modality = Sample(id=kept.id), modality_or_default(description.modality)
        if guess := likeliest(self._own, self._requests.chances[[place]]):
            sample.guess, sample.confidence = description.classes[guess[0][0]], float(guess[1][0])
        if note.row is not None:
            cells = {fold(name): cell for name, cell in note.row.items()}
            sample.cells = [cells.get(fold(column.name)) or "" for column in description.tables[0].features]
        elif modality.columns(description.tables):
            with suppress(FileNotFoundError):
                sample.cells = modality.cells(np.asarray(kept.query(note).x), description.tables)
        return sample

    def _nearest_labelled(self, rows: Indices) -> Iterator[Indices]:
        """A few of the nearest, and as many of the nearest that can be shown."""
        index, labelled = self._index, self._index.labelled
        known = index.vectors(labelled if len(rows) else rows)
        held = np.flatnonzero(np.isin(index.numbers[labelled], list(self._version.kept_samples)))
        for start in range(0, len(rows), _CHUNK):
            for row, cosines in zip(some := rows[start : start + _CHUNK], index.vectors(some) @ known.T, strict=True):
                cosines[np.searchsorted(labelled, row)] = -2
                nearest = np.union1d(_largest(cosines), held[_largest(cosines[held])])
                yield np.array(
                    [own for own in labelled[nearest[np.argsort(-cosines[nearest])]] if own != row], np.int64
                )


def _largest(values: Vectors) -> Indices:
    return np.argpartition(-values, _NEAREST)[:_NEAREST] if len(values) > _NEAREST else np.arange(len(values))


def as_table(items: Sequence[Sample] | Sequence[Group]) -> str:
    """CSV, whose column `label` can be filled in and given back to the model."""
    rows: list[list[Any]] = [["id", "label", "labelled as", "guess", "confidence", "group", "sample"]]
    for number, item in enumerate(items, 1):
        for one in item.samples if isinstance(item, Group) else [item] if isinstance(item, Sample) else []:
            figures = one.confidence and round(one.confidence, 3), number if isinstance(item, Group) else None
            rows.append([one.id, None, one.label, one.guess, *figures, ", ".join(one.cells or [])])
    return as_csv(rows)
