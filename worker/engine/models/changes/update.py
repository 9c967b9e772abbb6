"""A model's next version, from a batch."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from retentia.shared.data.dataset import UNLABELLED, Dataset, Indices, as_ids, source_error
from retentia.shared.data.images.large import rows_of
from retentia.shared.data.tasks.copies import first_of_family
from retentia.shared.errors import Diverged
from retentia.shared.models.classifiers import Vectors
from retentia.shared.models.erasure.bans import are_banned, without_their_names
from retentia.shared.models.erasure.categories import note_categories
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.head.familiarity import UNFAMILIAR_SHARE
from retentia.shared.models.identity import batch_digests
from retentia.shared.models.index import as_inputs
from retentia.shared.models.index.segments import positions
from retentia.shared.models.lifecycle import check_batch_name, report_of
from retentia.shared.models.lineage import free_name
from retentia.shared.models.pins import are_pinned
from retentia.shared.models.reading.batches import Batch, grown_description
from retentia.shared.models.records import Distance, Report
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import Measured
from retentia.worker.engine.control import Control
from retentia.worker.engine.models.batches import name_of, read_batch
from retentia.worker.engine.models.draft import Draft, drafting
from retentia.worker.engine.models.drift import align_index, check_health
from retentia.worker.engine.models.encoder import save_learner
from retentia.worker.engine.models.release import publish
from retentia.worker.engine.models.selection import for_the_check, set_aside
from retentia.worker.engine.plugins.parts import part_class
from retentia.worker.engine.running.batch import learn_batch
from retentia.worker.engine.sampling.randomness import Purpose, stream
from retentia.worker.engine.sampling.sample_set import SampleSet

_CHECK_SHARE = 0.2


def update(
    folder: ModelFolder, data: Any, name: str | None, values: Mapping[str, Any], places: DataPaths, control: Control
) -> Report:
    """Learns a batch and publishes the version. A job that is run again after a crash makes no second one."""
    places = replace(places, cache=folder.scratch)  # No decoded copy outlives the update.
    with drafting(folder, values, places, control) as draft:
        if done := already_published(draft):
            return done
        check_batch_name(name := name or name_of(data, places) or f"batch-{draft.number}")
        draft.progress("Reading the batch")
        count = take_batch(draft, name, read_batch(data, draft.spec, draft.newest, places, draft.progress))
        if not (draft.facts["added"] or draft.facts["labelled"]):
            return unchanged(draft, f"the model has all {count:,} of these samples")
        return publish(draft)


def take_batch(draft: Draft, name: str, read: Batch) -> int:
    """Gives the draft what is new in the batch. Returns how many of its samples the model may have."""
    batch, digests = _without_banned(draft, read.data, batch_digests(draft.folder, draft.versions, read))
    name = _free_name(draft, name, batch, digests)
    new, digests = _only_new(draft, name, batch, digests)
    if len(new.y):
        draft.description = grown_description(draft.newest, read.schema, new, draft.spec)
        _learn(draft, name, new, digests)
    elif draft.facts["labelled"]:
        draft.description = draft.description.model_copy(update={"classes": new.classes})
    if len(new.y) or draft.facts["labelled"]:
        draft.facts["batch"] = name
    return len(batch.y)


def already_published(draft: Draft) -> Report | None:
    job = draft.control.job
    last = draft.folder.versions(draft.header)[-1] if job and draft.header.versions else None
    return report_of(draft.folder, last) if last and last.job == job else None


def unchanged(draft: Draft, why: str) -> Report:
    if not draft.parent:
        raise source_error("all its samples were erased from this model. Readmit them first.")
    summary = f"Nothing is new, since {why}. Version {draft.parent.number} stays."
    fields = {"version": draft.parent.number, "live": draft.header.live, "summary": summary, "reasons": [summary]}
    return Report(is_new=False, ship=True, verdict="ship", **fields, **draft.facts)


def _without_banned(draft: Draft, batch: Dataset, digests: Indices) -> tuple[Dataset, Indices]:
    draft.facts["warnings"] += batch.notes
    banned, pinned = are_banned(draft.header, digests), are_pinned(draft.folder, draft.header, digests)
    if banned.any():
        draft.facts["warnings"].append(
            f"{banned.sum():,} of its samples were erased from this model, and are left out until you readmit them."
        )
    if pinned.any():
        draft.facts["warnings"].append(f"{pinned.sum():,} of its samples are in a pinned set, and so are left out.")
    if not (banned := banned | pinned).any():
        return batch, digests
    left = _part_of(batch, np.flatnonzero(~banned))
    return without_their_names(left, draft.newest) if draft.newest else left, digests[~banned]


def _part_of(batch: Dataset, rows: Indices) -> Dataset:
    x, group = rows_of(batch.x, rows), None if batch.group is None else batch.group[rows]
    return replace(batch, x=x, y=batch.y[rows], is_test=batch.is_test[rows], names=batch.ids[rows], group=group)


def _only_new(draft: Draft, name: str, batch: Dataset, digests: Indices) -> tuple[Dataset, Indices]:
    """The samples that the model lacks, and their digests. One that it has may still bring a label."""
    known = draft.index.digests
    by_label = np.argsort(batch.y == UNLABELLED, kind="stable")  # Of two copies, the one with a label counts.
    first = np.sort(by_label[np.unique(digests[by_label], return_index=True)[1]])
    is_known = np.isin(digests[first], known)
    again, theirs = first[is_known], positions(known, digests[first[is_known]])
    brings = batch.y[again] != UNLABELLED
    relabel(draft, theirs[brings], batch.y[again[brings]])
    draft.index = draft.index.repeated(name, as_ids(batch.ids[again], f"{name}/").tolist(), theirs)
    rows = first[~is_known]
    draft.facts |= {"added": len(rows), "repeated": len(batch.y) - len(rows)}
    draft.facts["labelled"] += int((batch.y[rows] != UNLABELLED).sum())
    return _part_of(batch, rows), digests[rows]


def relabel(draft: Draft, rows: Indices, labels: Indices) -> None:
    changed = draft.index.renamed(draft.index.given[rows]) != draft.index.renamed(labels)
    draft.index = draft.index.relabelled(rows[changed], labels[changed])
    draft.facts["labelled"] += int(changed.sum())


def _free_name(draft: Draft, wanted: str, batch: Dataset, digests: Indices) -> str:
    name = free_name(draft.folder, draft.header, wanted, dict(zip(batch.ids.tolist(), digests.tolist(), strict=True)))
    if name != wanted:
        draft.facts["warnings"].append(f"The model has another batch named {wanted}, so this one is {name}.")
    return name


def _learn(draft: Draft, name: str, new: Dataset, digests: Indices) -> None:
    count, files = len(new.y), draft.encoder if draft.parent else None
    numbers = draft.next_number + np.arange(count)
    draft.receive(new.x, numbers, digests, new.y)
    draft.next_number += count
    family, labels = numbers[first_of_family(new)], draft.index.meant(new.y)
    trained = _extend_check_set(draft, name, numbers, labels, family)
    _describe_task(draft, name, labels, trained, files.stages if files else 0)

    learner = draft.learner(files)
    draft.facts["warnings"] += learner.method.samples.views.warnings(new.x)
    vectors = draft.unmoved = draft.embed_new(learner, "before")
    base = draft.embed_new(draft.learner(None), "untouched") if files and files.made_in else vectors
    if len(draft.index) and not draft.was_asked_for:
        draft.control.emit(Measured(text=_distance(draft, vectors, new.x)))
    if not files:
        draft.progress("Exporting the encoder")
        draft.encoder = save_learner(draft.folder, learner, 0, None)
    task = SampleSet(numbers, as_ids(numbers), np.full(count, learner.begun), labels, new.x).where(trained)
    has_signal = not learner.method.objective.uses_labels or (task.y != UNLABELLED).any()
    try:
        if (
            has_signal
            and not draft.was_asked_for
            and learn_batch(learner, task, draft.control, draft.checkpoints("training"))
        ):
            before, after = vectors, draft.embed_new(learner, "after")
            check_health(draft, learner, task, after)
            if len(draft.index):
                align_index(draft, learner, before, after)
            vectors, draft.encoder = after, save_learner(draft.folder, learner, draft.number, draft.encoder.graph)
    except Diverged as error:
        draft.objections.append(f"{error} This version has the batch, with the encoder as it was.")
    categories = note_categories(draft.folder, draft.description.tables, new.x, numbers)
    columns = {"numbers": numbers, "digests": digests, "trained": trained & (draft.encoder.made_in == draft.number)}
    draft.index = draft.index.extended(
        name,
        as_ids(new.ids, f"{name}/").tolist(),
        vectors,
        base,
        labels=new.y,
        families=family,
        categories=categories,
        cells=new.x if draft.description.encoding else None,
        **columns,
    )


def _extend_check_set(draft: Draft, name: str, numbers: Indices, labels: Indices, family: Indices) -> np.ndarray:
    """Returns which of the new samples are left to train on. None may give away a check sample's label."""
    if not part_class("objective", draft.spec.objective.name).uses_labels:
        family = numbers
    firsts, rng = np.flatnonzero(family == numbers), stream(draft.spec.seed, Purpose.SELECTION, draft.number)
    chosen = firsts[set_aside(labels[firsts], _CHECK_SHARE, rng)]
    offered = np.append(chosen, np.flatnonzero(np.isin(family, numbers[chosen]) & (family != numbers)))
    join_check_set(draft, name, numbers[offered], labels[offered])
    return ~np.isin(family, family[np.isin(numbers, draft.check)])


def join_check_set(draft: Draft, batch: str, numbers: Indices, labels: Indices) -> None:
    """Offers it these samples of one batch."""
    rows, index = draft.index.rows(draft.check), draft.index
    batches = np.concatenate([index.batches(rows), np.full(len(numbers), batch, object)])
    kept = for_the_check(np.concatenate([index.labels[rows], labels]), batches, draft.header.policy.check_samples)
    draft.check = np.concatenate([index.numbers[rows], numbers])[kept].tolist()


def _describe_task(draft: Draft, name: str, labels: Indices, trained: np.ndarray, number: int) -> None:
    classes, rows = sorted(set(labels.tolist()) - {UNLABELLED}), np.flatnonzero(trained)
    described = draft.description.with_task(number, name, classes, len(rows))
    draft.description = described.model_copy(update={"next_index": draft.next_number})


def _distance(draft: Draft, vectors: Vectors, x: Any) -> str:
    assert draft.opened
    version, head, some = draft.opened.version, draft.opened.head, slice(None, None, len(vectors) // 1000 + 1)
    share = float(head.answer(vectors[some], as_inputs(x[some], version.description) if head.trees else None)[1].mean())
    how = "is much like" if share < 0.1 else "is partly unlike" if share < 0.4 else "lies far from"
    text = (
        f"This batch {how} what the model knows: {share:.0%} of its samples are unfamiliar, where "
        f"{UNFAMILIAR_SHARE:.0%} is usual."
    )
    draft.facts["distance"] = Distance(unfamiliar=100 * share, text=text)
    return text
