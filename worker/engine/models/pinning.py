"""Pinning a trusted test set, and scoring versions on it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import UNLABELLED, Indices, Table, source_error
from retentia.shared.data.description import DataDescription
from retentia.shared.errors import InputError
from retentia.shared.models.check import LARGE, Check
from retentia.shared.models.check.statistics import Flags, compare
from retentia.shared.models.classifiers import Vectors
from retentia.shared.models.erasure.bans import are_banned
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.head import Head
from retentia.shared.models.identity import batch_digests, known_digests
from retentia.shared.models.index import as_inputs
from retentia.shared.models.lifecycle import check_batch_name
from retentia.shared.models.pins import MOST_PINNED
from retentia.shared.models.reading.spelling import Names
from retentia.shared.models.records import EncoderFiles, Pin, PinnedSample, PinnedSamples, PinnedSet
from retentia.shared.paths import DataPaths
from retentia.worker.engine.control import Control
from retentia.worker.engine.models.batches import name_of, read_batch
from retentia.worker.engine.models.draft import Draft, drafting
from retentia.worker.engine.running.batch import embed_batch


def pin(
    folder: ModelFolder, data: Any, name: str | None, values: Mapping[str, Any], places: DataPaths, control: Control
) -> PinnedSet:
    """Stores the labelled samples that the model has never learned. A set of the same name is replaced."""
    places = replace(places, cache=folder.scratch)
    with drafting(folder, values, places, control) as draft:
        folder.tip(draft.header)  # The first batch settles how samples are read.
        check_batch_name(name := name or name_of(data, places) or "pinned")
        if any(name in version.batch_names for version in draft.versions):
            raise InputError("name", f"the model has a batch named {name}. Give the set another name.")
        draft.progress("Reading the set")
        read = read_batch(data, draft.spec, draft.newest, places, draft.progress)
        batch, digests = read.data, batch_digests(folder, draft.versions, read)
        rows, warnings = _usable(draft, batch.y, digests)
        if len(rows) + sum(one.count for one in draft.header.pins if one.name != name) > MOST_PINNED:
            raise source_error(f"a model's pinned sets can have {MOST_PINNED:,} samples in all.")
        samples = []
        for number, row in enumerate(rows.tolist(), draft.next_number):
            x, categories = _by_name(np.asarray(batch.x[row]), batch.tables, draft.description.tables)
            own = {"id": f"{name}/{batch.ids[row]}", "digest": int(digests[row]), "label": batch.classes[batch.y[row]]}
            samples.append(PinnedSample(number=number, categories=categories, **own))
            folder.write_sample(number, x)
        blob = folder.blobs.add(PinnedSamples.dump_json(samples), ".json")
        scored = Scored(draft, Pin(name=name, count=len(rows), samples=blob, vectors="", encoder=""))
        if live := draft.live:
            scored.right(live.version.number, live.version.encoder, live.head, live.version.description)
        made = scored.pin_for(live.version.encoder if live else draft.encoder)
        made.warnings = warnings
        with folder.editing(control.confirm) as header:
            header.pins = [*(one for one in header.pins if one.name != name), made]
            header.next_number = draft.next_number + len(rows)
        return made.shown().model_copy(update={"warnings": batch.notes + warnings})  # The notes may name samples.


class Scored:
    """One pinned set, as the draft's versions see it."""

    def __init__(self, draft: Draft, pin: Pin) -> None:
        self._draft, self._pin, self._samples = draft, pin.model_copy(deep=True), draft.folder.pinned(pin)
        self._vectors = {pin.encoder: draft.folder.arrays(pin.vectors)["vectors"]} if pin.vectors else {}

    def judge(self, check: Check, head: Head, since: list[int]) -> None:
        """Against the live version, and against the best of the versions `since` a loss was last accepted."""
        draft, name = self._draft, f"The pinned set {self._pin.name}"
        if not len(ours := self.right(draft.number, draft.encoder, head, draft.description)):
            return  # All its classes are retired.
        if live := draft.live:
            theirs = self.right(live.version.number, live.version.encoder, live.head, live.version.description)
            check.weigh_pinned(compare(f"{name}, against version {live.version.number}", ours, theirs))
        score, number = max(((self._pin.scores.get(one, 0), one) for one in since), default=(0, 0))
        if score - 100 * ours.mean() > max(LARGE - 1, check.tolerance, 250 / len(ours)) and check.may_go_live:
            check.doubts.append(
                f"Small losses have added up. {name}: {100 * ours.mean():.1f}, where version {number} had {score:.1f}."
            )

    def right(self, number: int, encoder: EncoderFiles, head: Head, description: DataDescription) -> Flags:
        """Which of its samples a version gets right, under the draft's names for the classes. The score is noted."""
        index, names = self._draft.index, Names(self._draft.description.classes)
        places = [names.find(one.label) for one in self._samples]
        truth = index.renamed(np.array([UNLABELLED if place is None else place for place in places]))
        right = np.zeros(len(truth), bool)
        if len(head.classes):
            rows = as_inputs(self._x(), description) if head.trees else None
            right = index.renamed(head.classes[head.answer(self._embedded(encoder), rows)[0].argmax(axis=1)]) == truth
        if len(right := right[~np.isin(truth, index.contents.retired)]):
            self._pin.scores[number] = 100 * float(right.mean())
        return right

    def pin_for(self, encoder: EncoderFiles) -> Pin:
        """The record with its scores, and its vectors by the encoder that the next update will most likely need."""
        vectors = self._draft.folder.write_arrays(vectors=self._embedded(encoder))
        return self._pin.model_copy(update={"vectors": vectors, "encoder": encoder.key})

    def _embedded(self, encoder: EncoderFiles) -> Vectors:
        if encoder.key not in self._vectors:
            self._vectors[encoder.key] = embed_batch(self._draft.learner(encoder), self._x(), self._draft.control)
        return self._vectors[encoder.key]

    def _x(self) -> NDArray[Any]:
        x = self._draft.samples([one.number for one in self._samples])
        for table in self._draft.description.tables:
            known = [Names(list(column.categories)) for column in table.features]
            for row, one in zip(x, self._samples, strict=True):
                for cell, name in one.categories.items():
                    code = known[cell - 1].find(name)
                    row[cell] = len(table.features[cell - 1].categories) if code is None else code
        return x


def _usable(draft: Draft, labels: Indices, digests: Indices) -> tuple[Indices, list[str]]:
    rows = np.sort(np.unique(digests, return_index=True)[1])
    warnings = []
    for reason, left_out in {
        "have no label": labels == UNLABELLED,
        "were erased from this model": are_banned(draft.header, digests),
        "have come in a batch, and would flatter the model": known_digests(draft.folder, draft.versions).arrival(
            digests
        )
        >= 0,
    }.items():
        if count := int(left_out[rows].sum()):
            warnings.append(f"{count:,} of its samples {reason}, so they are left out.")
        rows = rows[~left_out[rows]]
    if not len(rows):
        raise source_error(f"there is nothing to pin. {' '.join(warnings)}")
    return rows, warnings


def _by_name(x: NDArray[Any], theirs: list[Table], ours: list[Table]) -> tuple[NDArray[Any], dict[int, str]]:
    """A row in the model's columns, and the names of its categories that the model has not numbered yet."""
    for table, known in zip(theirs, ours, strict=True):
        cells = enumerate(zip(table.features, known.features, strict=False), 1)
        new = ((cell, one) for cell, (one, old) in cells if one.kind == "category" and x[cell] >= len(old.categories))
        return x[: len(known.features) + 1], {cell: column.categories[int(x[cell])] for cell, column in new}
    return x, {}
