"""A model's first version, from a run that has finished."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from retentia.shared.data.dataset import Dataset, as_ids
from retentia.shared.data.images.large import rows_of
from retentia.shared.data.tasks.copies import first_of_family
from retentia.shared.errors import InputError
from retentia.shared.models.erasure.categories import note_categories
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.reading.digests import Known, digests_of
from retentia.shared.models.reading.inheriting import keys_among, with_schema
from retentia.shared.models.records import Report
from retentia.shared.paths import DataPaths
from retentia.shared.pretrained.files import keep_base
from retentia.shared.pretrained.lookup import kind_of
from retentia.shared.storage.runs import boundary_files
from retentia.worker.engine.control import Control
from retentia.worker.engine.learning.learner import Learner
from retentia.worker.engine.models.batches import name_of
from retentia.worker.engine.models.changes.update import already_published
from retentia.worker.engine.models.draft import Draft, drafting
from retentia.worker.engine.models.encoder import exportable, save_learner
from retentia.worker.engine.models.release import publish
from retentia.worker.engine.models.selection import for_the_check
from retentia.worker.engine.running.bases import load_run
from retentia.worker.engine.running.checkpoint import Checkpoints
from retentia.worker.engine.running.data import check_same_data, read_run
from retentia.worker.engine.sampling.sample_set import SampleSet


def adopt(folder: ModelFolder, run: Path, places: DataPaths, control: Control) -> Report:
    """The run's samples are its first batch, and the run's test samples its check set."""
    with drafting(folder, {}, places, control) as draft:
        if done := already_published(draft):
            return done
        learner = exportable(load_run(run, draft.spec.train.device, places))
        known, is_trained = learner.description, learner.spec.model.tuning != "frozen"
        if len(known.tables) > 1:
            raise InputError("run", "the run has learned tables with different columns, and a model learns one table.")
        if learner.spec.data.label_noise:
            raise InputError("run", "data.label_noise has made some of the run's labels wrong. Use a run without it.")
        if known.base and known.base.files and kind_of(known.base.name) != "hf":
            keep_base(known.base, folder.path)
        name, (samples, data) = "run", _samples_of(draft, learner, run, places)
        with suppress(InputError):
            name = name_of(learner.spec.data.source, places) or name
        noted = known.base and known.base.model_copy(update={"files": []})
        draft.description = with_schema(known.model_copy(update={"base": noted}), data.x, data.ranges)
        schema = draft.description.input_schema
        assert schema
        digests = digests_of(data, schema, keys_among(data.ids.tolist(), schema), Known(np.empty(0, np.int64)))
        draft.receive(samples.x, samples.indices, digests, samples.y)
        draft.next_number, tested = known.next_index, np.flatnonzero(data.is_test)
        kept = for_the_check(samples.y[tested], samples.tasks[tested], draft.header.policy.check_samples)
        draft.check = samples.indices[tested[kept]].tolist()
        draft.progress("Exporting the encoder")
        draft.encoder = save_learner(folder, learner, int(is_trained), None)
        vectors = draft.embed_new(learner, "trained")
        base = draft.embed_new(draft.learner(None), "untouched") if is_trained else vectors
        columns: dict[str, Any] = {
            "numbers": samples.indices,
            "digests": digests,
            "trained": ~data.is_test & is_trained,
        }
        columns["families"] = samples.indices[first_of_family(data)]
        columns["cells"] = samples.x if known.encoding else None
        ids = as_ids(samples.ids, f"{name}/").tolist()
        categories = note_categories(folder, known.tables, samples.x, samples.indices)
        draft.index = draft.index.extended(name, ids, vectors, base, labels=samples.y, categories=categories, **columns)
        draft.facts |= {"batch": name, "added": len(samples), "labelled": len(draft.index.labelled)}
        return publish(draft)


def _samples_of(draft: Draft, learner: Learner, run: Path, places: DataPaths) -> tuple[SampleSet, Dataset]:
    """The run's samples, in two forms. The test set is those that it never trained on."""
    known = learner.description
    form: dict[str, Any] = {"modality": known.modality, "tables": known.tables}
    try:
        sequence = read_run(learner.spec, run, places, draft.progress)[0]
        check_same_data(Checkpoints(run).at_boundary(max(boundary_files(run))).record, sequence, "the run")
    except InputError as error:
        if not (stored := learner.method.memory.samples):
            raise
        draft.facts["warnings"].append(f"The model has only the run's memory, since {error.problems[0].message}")
        memory, is_test = stored[0], np.zeros(len(stored[0]), bool)
        return memory, Dataset(memory.x[:], memory.y, known.classes, is_test, names=memory.ids, **form)
    data, task_of = sequence.data, np.full(len(sequence.data.y), -1)
    for number, task in enumerate(sequence.tasks):
        task_of[task.train] = task_of[task.test] = number
    rows, tested = np.flatnonzero(task_of >= 0), np.concatenate([task.test for task in sequence.tasks])
    x, y, ids, group = (
        rows_of(data.x, rows),
        data.y[rows],
        data.ids[rows],
        None if data.group is None else data.group[rows],
    )
    own = Dataset(x, y, known.classes, np.isin(rows, tested), names=ids, group=group, ranges=data.ranges, **form)
    return SampleSet(rows, ids, task_of[rows], y, x), own
