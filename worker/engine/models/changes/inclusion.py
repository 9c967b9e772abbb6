"""Taking in a batch, or saved labels, from a version that was held or rolled back. It needs none of their files."""

import numpy as np

from retentia.shared.data.dataset import UNLABELLED, Indices
from retentia.shared.data.tasks.appending import merge_names
from retentia.shared.models.erasure.categories import noted_for
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.index import Index
from retentia.shared.models.index.segments import positions
from retentia.shared.models.lineage import relabelled_rows, to_include
from retentia.shared.models.records import Report, Version
from retentia.shared.paths import DataPaths
from retentia.worker.engine.control import Control
from retentia.worker.engine.models.changes.update import already_published, join_check_set, relabel, unchanged
from retentia.worker.engine.models.draft import Draft, drafting
from retentia.worker.engine.models.drift import carried_over
from retentia.worker.engine.models.release import publish


def include(folder: ModelFolder, wanted: str | int, control: Control) -> Report:
    """Does to the tip what that batch or version did to its own parent, with no training, and checks the result."""
    with drafting(folder, {}, DataPaths(), control) as draft:
        if done := already_published(draft):
            return done
        folder.tip(draft.header)  # With none, there is nothing to add to.
        sources, newest = to_include(folder, draft.header, wanted), draft.newest or draft.description
        has_samples = any(batch for _, batch in sources)  # Whose columns then come too.
        draft.description = newest if has_samples else draft.description.model_copy(update={"classes": newest.classes})
        for source, batch in sources:
            theirs = Index(folder, source)
            if batch:
                _add_samples(draft, source, theirs, batch)
            if batch == source.report.batch:
                _add_labels(draft, source, theirs)
        if not (draft.facts["added"] or draft.facts["labelled"]):
            return unchanged(draft, "the model has all of that")
        return publish(draft)


def _add_samples(draft: Draft, source: Version, theirs: Index, batch: str) -> None:
    brought = theirs.brought_by(batch)
    ids, rows = np.array(list(brought), object), np.array(list(brought.values()), np.int64)
    is_known = np.isin(theirs.digests[rows], draft.index.digests)
    ours = positions(draft.index.digests, theirs.digests[rows[is_known]])
    # A label that has come since, as with a corrected export, is the better one.
    lacks_label = draft.index.given[ours] == UNLABELLED
    relabel(draft, ours[lacks_label], _labels(draft, source, theirs.given[rows[is_known][lacks_label]]))
    draft.index = draft.index.repeated(batch, ids[is_known].tolist(), ours)
    draft.facts |= {"batch": batch, "repeated": draft.facts["repeated"] + len(ours)}
    if not len(rows := rows[~is_known]):
        return
    numbers, labels = theirs.numbers[rows], _labels(draft, source, theirs.given[rows])
    is_same_encoder = source.encoder.made_in == draft.encoder.made_in
    draft.index = draft.index.extended(
        batch,
        ids[~is_known].tolist(),
        theirs.vectors(rows) if is_same_encoder else carried_over(draft, source, theirs, rows),
        theirs.vectors(rows, of_base=True),
        numbers=numbers,
        digests=theirs.digests[rows],
        labels=labels,
        categories=noted_for(draft.folder, theirs.category_notes(rows), numbers),
        cells=theirs.cells(rows, source.description),
        families=theirs.families[rows],
        trained=theirs.trained[rows] & is_same_encoder,
    )
    offered = np.isin(numbers, source.check)
    join_check_set(draft, batch, numbers[offered], draft.index.meant(labels[offered]))
    draft.to_label += numbers[np.isin(numbers, list(source.kept_samples))].tolist()  # These can still be shown.
    draft.facts["added"] += len(rows)
    draft.facts["labelled"] += int((labels != UNLABELLED).sum())


def _add_labels(draft: Draft, source: Version, theirs: Index) -> None:
    rows = relabelled_rows(draft.folder, draft.folder.versions(draft.header), source)
    here = rows[np.isin(theirs.digests[rows], draft.index.digests)]
    relabel(draft, positions(draft.index.digests, theirs.digests[here]), _labels(draft, source, theirs.given[here]))
    if len(here) == len(rows):
        draft.includes.append(source.number)
    else:
        lacking = f"{len(rows) - len(here):,} of its labels are of samples that are not in use"
        draft.facts["warnings"].append(f"{lacking}. Include their batch, and then version {source.number} again.")


def _labels(draft: Draft, source: Version, labels: Indices) -> Indices:
    """The source's labels as the draft numbers them. It gains the classes that it lacks."""
    used = np.unique(labels[labels != UNLABELLED])
    classes, codes = merge_names(draft.description.classes, [source.description.classes[label] for label in used])
    draft.description = draft.description.model_copy(update={"classes": classes})
    table = np.full(len(source.description.classes) + 1, UNLABELLED)  # The last serves the index UNLABELLED.
    table[used] = codes
    return table[labels]
