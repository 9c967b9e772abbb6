"""Taking samples out of every version."""

from collections.abc import Sequence

import numpy as np

from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.head import Head
from retentia.shared.models.index import Index
from retentia.shared.models.lifecycle import digests_to_erase
from retentia.shared.models.records import EncoderFiles, Erasure, Version
from retentia.shared.paths import DataPaths
from retentia.worker.engine.control import Control
from retentia.worker.engine.models.draft import Draft
from retentia.worker.engine.models.encoder import save_learner
from retentia.worker.engine.models.update import drafting


def erase(folder: ModelFolder, ids: Sequence[str], batches: Sequence[str], control: Control) -> Erasure:
    """Erases all of these or, if one is unknown, none. A copy that came under another id goes too."""
    with drafting(folder, {}, DataPaths(), control) as draft:
        if control.job and (done := next((one for one in draft.header.erasures if one.job == control.job), None)):
            return done
        versions = folder.versions(draft.header)
        indexes = [Index(folder, version.segments) for version in versions]
        digests = digests_to_erase(indexes, ids, batches)
        blobs, trained, from_batches, encoders = [], [], set[str](), dict[str, EncoderFiles]()
        for version, index in zip(versions, indexes, strict=True):
            draft.progress(f"Erasing from version {version.number}")
            if (gone := np.isin(index.digests, digests)).any():
                trained += [version.number] if index.trained[gone].any() else []
                from_batches.update(index.batches(np.flatnonzero(gone)))
                version = _without(draft, version, index, gone, encoders)
            blobs.append(folder.write_version(version))
        record = Erasure(
            job=control.job,
            ids=list(ids),
            batches=list(batches),
            erased=len(digests),
            from_batches=sorted(from_batches),
            trained_versions=trained,
        )
        with folder.editing(control.confirm) as header:
            header.versions, header.erasures = blobs, [*header.erasures, record]
    return record


def _without(
    draft: Draft, version: Version, index: Index, gone: np.ndarray, encoders: dict[str, EncoderFiles]
) -> Version:
    """The version less the rows that are `gone`. `encoders` has those already purged, since versions share them."""
    numbers, left, files = set(index.numbers[gone].tolist()), index.without(gone), version.encoder
    if numbers & set(files.memory) and files.state not in encoders:
        draft.description, draft.index = version.description, index
        method = (learner := draft.learner(files)).method
        method.keep_slots(np.flatnonzero(~np.isin(method.memory.indices, list(numbers))))
        for buffer in method.slot_buffers():
            buffer[len(method.memory) :] = 0
        learner.show()
        encoders[files.state] = save_learner(draft.folder, learner, files.made_in, files.graph)
    report, paths = version.report, [index.ids[row].partition("/")[2] for row in np.flatnonzero(gone)]
    batches = {segment.batch for segment in left.segments}
    fields = {
        "regressions": [one for one in report.regressions if one.number not in numbers],
        "warnings": [text for text in report.warnings if not any(path in text for path in paths)],
        "by_batch": {name: score for name, score in report.by_batch.items() if name in batches},
    }
    changes = {
        "segments": left.segments,
        "head": draft.folder.write_arrays(**Head.fit(left, draft.widen)[0].as_arrays()),
        "encoder": encoders.get(files.state, files),
        "check": [number for number in version.check if number not in numbers],
        "to_label": [number for number in version.to_label if number not in numbers],
        "report": report.model_copy(update=fields),
    }
    return version.model_copy(update=changes)
