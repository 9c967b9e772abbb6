"""Answering from a version, with no torch."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import compress, count, islice
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Indices
from retentia.shared.data.limits import MAX_PIXELS
from retentia.shared.errors import InputError
from retentia.shared.inference.checking import Judge
from retentia.shared.models.classifiers import Vectors
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.head import chosen, thresholds_of
from retentia.shared.models.head.fitting import Opened
from retentia.shared.models.reading.queries import Query, QueryReader, query_reader
from retentia.shared.models.records import Header, Reply, Version
from retentia.shared.models.serving.graphs import encoder_of
from retentia.shared.settings import Settings

T = TypeVar("T")
Note = Callable[[list[Query], Vectors, list[T]], None]
_VALUES_PER_CALL, _MOST_PER_CALL = 1_250_000, 1024  # Eight images of 224 pixels.
_CLOSE = 1.15
"""An answer is a close call if it changes when the other classes' odds are multiplied by this."""


class Answer(Reply):
    id: str
    version: int
    error: str | None = None
    """Why this sample could not be read. The others are answered all the same."""
    warning: str | None = None
    """What it has that the model has never learned, such as a new category."""
    truncated: bool = False
    """It is a text that was longer than the encoder reads, and only its beginning counted."""


class Prediction(Answer):
    answer_id: str | None = None
    """By this its true label can be sent later."""
    label: str | None = None
    confidence: float | None = None
    """The chance that the label is right, from 0 to 1."""
    probabilities: dict[str, float] | None = None
    """The chance of each class that has labels."""
    unfamiliar: bool | None = None
    """It lies far from every labelled sample, so the confidence says little."""


class Embedding(Answer):
    embedding: list[float] | None = None


class Neighbour(Reply):
    id: str
    label: str | None
    similarity: float
    text: str | None = None
    """Over REST, if it is a text that the version keeps."""


class Neighbours(Answer):
    neighbours: list[Neighbour] = []


class Recent:
    """Keeps the last few things that were slow to make. Only those who want the same one wait for it."""

    def __init__(self, most: int) -> None:
        self._slot = lru_cache(most)(lambda key: (threading.Lock(), list[Any]()))

    def __call__(self, key: object, make: Callable[[], T]) -> T:
        lock, made = self._slot(key)
        with lock:
            if not made:
                made.append(make())
        return made[0]


_cached = Recent(16)


def opened(folder: ModelFolder, version: Version) -> Opened:
    return _cached((folder.path, version.model_dump_json()), lambda: Opened.of(folder, version))


def served(folder: ModelFolder, number: int | None = None) -> "ServedVersion":
    """The live version as of now, unless one is named. Whoever has it needs no file again."""

    def find(header: Header) -> ServedVersion:
        key = folder.path, folder.blob_of(header, number), header.policy.model_dump_json()
        return _cached(key, lambda: ServedVersion(folder, header, folder.version(header, number)))

    return folder.read(find)


class ServedVersion:
    """A version in memory, ready to answer."""

    def __init__(self, folder: ModelFolder, header: Header, version: Version) -> None:
        self.version, self.options, encoder = version, header.spec.data, version.encoder
        self.encoder = _cached((encoder.graph, encoder.state), lambda: encoder_of(folder, version))
        self.index, self.head = (own := opened(folder, version)).index, own.head
        self._ids, self._labels = self.index.ids, self.index.labels
        self.policy, self._is_exact = header.policy, Settings().serve_float32
        self.places = {version.description.classes[label]: label for label in self.head.classes.tolist()}
        """Each class that it answers, with its place in the model's list."""
        self._thresholds = thresholds_of(list(self.places), header.policy.thresholds)
        self.head.prepare()

    def reader(self, most_pixels: int = MAX_PIXELS) -> QueryReader:
        reader = query_reader(self.version.description, self.options, most_pixels)
        reader.may_be_kept = bool(self.policy.keep_requests)
        reader.may_shrink = not (reader.may_be_kept or self._is_exact)
        return reader

    def predict(
        self, queries: Iterable[Query], at: float | None = None, note: Note[Prediction] | None = None
    ) -> list[Prediction]:
        """With the time `at` which they are counted, the answers get ids. `note` is told of each that is no error."""
        if not (classes := list(self.places)):
            raise InputError("version", f"version {self.version.number} has no labels yet. Label a few samples first.")

        prefix = at and f"v{self.version.number}-{self.version.mark}-{at // 3600:.0f}-{os.urandom(6).hex()}"
        numbers = count()

        def answer(vectors: Vectors, queries: list[Query]) -> Iterator[dict[str, Any]]:
            chances, far = self.head.answer(vectors, np.array([one.x for one in queries]) if self.head.trees else None)
            best = chosen(chances, self._thresholds).tolist()
            for query, shares, column, is_far in zip(queries, chances.tolist(), best, far.tolist(), strict=True):
                yield {
                    "answer_id": prefix and f"{prefix}{next(numbers):x}-{self.places[classes[column]]}",
                    "label": classes[column],
                    "confidence": shares[column],
                    "probabilities": dict(zip(classes, shares, strict=True)),
                    "unfamiliar": is_far or bool(query.warning),
                }

        return self._answers(Prediction, queries, answer, note, self._judge)

    def _judge(self, vectors: Vectors) -> tuple[Indices, NDArray[np.bool_]]:
        chances = self.head.answer(vectors)[0]
        best = chosen(chances, self._thresholds)
        tilted = chances * np.where(np.arange(chances.shape[1]) == best[:, None], 1, _CLOSE)
        return best, chosen(tilted / tilted.sum(axis=1, keepdims=True), self._thresholds) != best

    def embed(self, queries: Iterable[Query]) -> list[Embedding]:
        return self._answers(Embedding, queries, lambda vectors, _: ({"embedding": one} for one in vectors.tolist()))

    def neighbours(self, queries: Iterable[Query], k: int) -> list[Neighbours]:
        return self._answers(
            Neighbours, queries, lambda vectors, _: ({"neighbours": one} for one in self._near(vectors, k))
        )

    def neighbours_of(self, ids: list[str], k: int) -> list[Neighbours]:
        """The neighbours of samples in the index. None is its own neighbour."""
        rows, number = self.index.row_of, self.version.number
        near = self._near(self.index.vectors(np.array([rows[name] for name in ids if name in rows], np.int64)), k + 1)
        return [
            Neighbours(id=name, version=number, neighbours=[one for one in next(near) if one.id != name][:k])
            if name in rows
            else Neighbours(id=name, version=number, error="is not in this version's index")
            for name in ids
        ]

    def _near(self, vectors: Vectors, k: int) -> Iterator[list[Neighbour]]:
        names = [*self.version.description.classes, None]  # The last serves the index UNLABELLED.
        for rows, cosines in self.index.nearest(vectors, k):
            found = zip(rows.tolist(), cosines.tolist(), strict=True)
            yield [Neighbour(id=self._ids[row], label=names[self._labels[row]], similarity=near) for row, near in found]

    def _answers(
        self,
        kind: Callable[..., T],
        queries: Iterable[Query],
        answer: Callable[[Vectors, list[Query]], Iterator[dict[str, Any]]],
        note: Note[T] | None = None,
        judge: Judge | None = None,
    ) -> list[T]:
        answers, left = [], iter(queries)
        size = _VALUES_PER_CALL // int(np.prod(self.version.description.input_shape))
        while chunk := list(islice(left, min(max(1, size), _MOST_PER_CALL))):
            x = [query.x for query in chunk if query.x is not None]
            vectors, are_cut = self.encoder(x, judge) if x else (np.empty((0, 0), np.float32), np.empty(0, bool))
            is_finite = np.isfinite(vectors).all(axis=1)
            sound = list(compress((query for query in chunk if query.x is not None), np.atleast_1d(is_finite)))
            fields, given = answer(vectors := vectors[is_finite], sound), []
            checks = iter(np.c_[is_finite, are_cut].tolist())
            for query in chunk:
                is_answered, is_cut = (False, False) if query.x is None else next(checks)
                if is_answered:
                    own = next(fields) | {"warning": query.warning, "truncated": is_cut}
                else:
                    own = {"error": query.error or "holds a number that is too large for the model"}
                answers.append(kind(id=query.id, version=self.version.number, **own))
                given += answers[-1:] * is_answered
            if note:
                note(sound, vectors, given)
        return answers
