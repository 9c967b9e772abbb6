"""Taking samples out of every version."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from retentia.shared.data.dataset import UNLABELLED
from retentia.shared.models.erasure.bans import ban
from retentia.shared.models.erasure.categories import categories_in, names_by_key, without_categories
from retentia.shared.models.erasure.purging import purged
from retentia.shared.models.erasure.targets import Erased, check_known, digests_by_id
from retentia.shared.models.erasure.wording import without_words
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.head.fitting import Opened, fit_head
from retentia.shared.models.index import Index
from retentia.shared.models.pins import pins_without
from retentia.shared.models.records import Elsewhere, EncoderFiles, Erasure, Pin, Version
from retentia.shared.models.requests import BATCH, discard_requests, kept_requests
from retentia.shared.models.review.marks import change_marks, read_marks
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import Report
from retentia.worker.engine.control import Control
from retentia.worker.engine.models.draft import Draft, drafting
from retentia.worker.engine.models.encoder import save_learner

_KEPT_SETS = "check", "to_label", "to_review"


def erase(
    folder: ModelFolder,
    ids: Sequence[str],
    batches: Sequence[str],
    sweep: Callable[[Erased, Report], Elsewhere] | None,
    control: Control,
) -> Erasure:
    """A sample that is named goes with every copy of it. `sweep` reaches what lies outside the model's folder."""
    with drafting(folder, {}, DataPaths(), control) as draft:
        if control.job and (done := next((one for one in draft.header.erasures if one.job == control.job), None)):
            return done
        if not control.job:  # The API has checked a job's, and its error would keep the ids.
            check_known(folder, draft.header, ids, batches)

        named = digests_by_id(folder, draft.header, ids)
        purge = _Purge(draft, Erased(named=set(named.values()), batches=set(batches), words=set(ids)))
        versions = [purge.version(version) for version in folder.versions(draft.header)]
        pins = purge.pins()
        erased, kept = purge.finish(), {one.digest for one in kept_requests(folder, draft.header.policy).values()}
        erased.digests |= kept if BATCH in batches else kept & erased.named
        blobs = []
        for version in versions:
            has_graph = version.number not in draft.header.dropped
            version = without_categories(folder, version, set(erased.categories), has_graph)
            blobs.append(folder.write_version(without_words(version, erased)))
        requests, marked = (
            kept & erased.digests,
            erased.digests & {*(marks := read_marks(folder)).right, *marks.skipped},
        )
        if sweep or requests or marked:  # These change before the versions do, so the job can no longer be cancelled.
            control.confirm()
        discard_requests(folder, draft.header.policy, requests.__contains__)
        if marked:
            change_marks(folder, {}, (), forgotten=marked)
        record = Erasure(
            job=control.job,
            batches=list(batches),
            erased=len(erased.digests),
            kept=len(purge.of_batches & purge.left),
            from_batches=sorted(erased.from_batches),
            trained_versions=purge.trained,
            **dict(sweep(erased, draft.progress) if sweep else {}),
        )
        with folder.editing(control.confirm) as header:
            record.banned = ban(header, named)
            header.versions, header.erasures = blobs, [*header.erasures, record]
            header.pins = [pin for pin in pins if any(pin.name == still.name for still in header.pins)]
            for name in erased.classes:
                header.policy.thresholds.pop(name, None)
    return record.model_copy(update={"ids": list(ids)})


@dataclass
class _Purge:
    """Goes through the versions in order, and notes what has gone from them and what is left."""

    draft: Draft
    erased: Erased
    trained: list[int] = field(default_factory=list)
    of_batches: set[int] = field(default_factory=set)
    left: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._classes_left, self._categories_left = set[str](), set[int]()
        self._encoders: dict[tuple[str, frozenset[int]], EncoderFiles] = {}
        self._last: Index | None = None  # While it is held, the next version finds its vectors in memory.

    def version(self, version: Version) -> Version:
        folder, erased = self.draft.folder, self.erased
        self.draft.progress(f"Erasing from version {version.number}")
        index = Index(folder, version)
        left = purged(folder, index, erased.named, erased.batches)
        self._classes_left |= _classes(version, left, left.given)
        # Format 1 did not note which rows have a category.
        in_use = (
            categories_in(folder, left.contents) if version.description.input_schema else set(names_by_key(version))
        )
        self._categories_left |= in_use
        self.left |= set(left.digests.tolist())
        if left.contents == index.contents:
            return version
        gone = np.flatnonzero(~np.isin(index.numbers, left.numbers))
        numbers = set(index.numbers[gone].tolist())
        erased.digests |= set(index.digests[gone].tolist())
        erased.classes |= _classes(version, index, index.given[gone])
        if lost := categories_in(folder, index.contents) - in_use:
            erased.categories |= {key: name for key, name in names_by_key(version).items() if key in lost}
        erased.words |= {index.ids[row] for row in gone if index.digests[row] in erased.named}
        self.of_batches |= {int(index.digests[row]) for one in erased.batches for row in index.brought_by(one).values()}
        erased.from_batches.update(index.batches(gone))
        self.trained += [version.number] * bool(index.trained[gone].any())
        own = gone[index.batches(gone) == version.report.batch]
        report = {
            "added": max(0, version.report.added - len(own)),
            "labelled": max(0, version.report.labelled - int((index.given[own] != UNLABELLED).sum())),
            "regressions": [one for one in version.report.regressions if one.number not in numbers],
            "disputed": [one for one in version.report.disputed if one.number not in numbers],
            "by_batch": {
                name: score for name, score in version.report.by_batch.items() if name in left.contents.batch_names
            },
        }
        if not len(left.labelled):
            report |= {"accuracy": None}
        before = Opened.of(folder, version)
        changes = {
            "head": folder.write_arrays(**fit_head(left, version.description, before).head.as_arrays()),
            "encoder": self._encoder(version, index, frozenset(numbers.intersection(version.encoder.memory))),
            **{kept: [n for n in getattr(version, kept) if n not in numbers] for kept in _KEPT_SETS},
            "report": version.report.model_copy(update=report),
        }
        if version.number in self.draft.header.current:
            left.cache_vectors()
        self._last = left
        return version.model_copy(update=dict(left.contents) | changes)

    def pins(self) -> list[Pin]:
        folder, erased, pins = self.draft.folder, self.erased, self.draft.header.pins
        for pin in pins:
            gone = [one for one in folder.pinned(pin) if one.digest in erased.named or pin.name in erased.batches]
            erased.digests |= {one.digest for one in gone}
            erased.from_batches |= {pin.name for _ in gone}
        return pins_without(folder, pins, erased.named, erased.batches)

    def finish(self) -> Erased:
        """What no version has any longer."""
        self.erased.digests -= self.left
        self.erased.classes -= self._classes_left
        for key in self._categories_left:
            self.erased.categories.pop(key, None)
        return self.erased

    def _encoder(self, version: Version, index: Index, numbers: frozenset[int]) -> EncoderFiles:
        """With these samples out of its memory. Versions share encoders, so each is done once."""
        draft, files = self.draft, version.encoder
        if numbers and (files.state, numbers) not in self._encoders:
            draft.description, draft.index = version.description, index
            method = (learner := draft.learner(files)).method
            method.keep_slots(np.flatnonzero(~np.isin(method.memory.indices, list(numbers))))
            for buffer in method.slot_buffers():
                buffer[len(method.memory) :] = 0
            learner.show()
            self._encoders[files.state, numbers] = save_learner(draft.folder, learner, files.made_in, files.graph)
        return self._encoders.get((files.state, numbers), files)


def _classes(version: Version, index: Index, labels: np.ndarray) -> set[str]:
    """Every name that the classes of these labels have had."""
    names = version.description.classes
    return set(compress(names, np.isin(index.renamed(np.arange(len(names))), index.renamed(np.unique(labels)))))
