"""A model's next version from a person's labels, of its own samples and of the requests that it has kept."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from retentia.shared.data.dataset import UNLABELLED
from retentia.shared.data.tables.grids import text_of
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.lifecycle import rows_to_label
from retentia.shared.models.reading.spelling import Names
from retentia.shared.models.records import Report
from retentia.shared.models.requests import BATCH, as_batch, discard_requests, kept_requests, queries_of
from retentia.shared.paths import DataPaths
from retentia.worker.engine.control import Control
from retentia.worker.engine.models.changes.update import already_published, relabel, take_batch, unchanged
from retentia.worker.engine.models.draft import drafting
from retentia.worker.engine.models.release import publish


def label(folder: ModelFolder, labels: Mapping[str, str | None], control: Control) -> Report:
    """Publishes a version with these labels, by id. An unknown name is a new class, and None takes a label away."""
    with drafting(folder, {}, DataPaths(cache=folder.scratch), control) as draft:
        if done := already_published(draft):
            return done
        tip, policy, known = folder.tip(draft.header), draft.header.policy, draft.index.find(labels)
        kept, texts = kept_requests(folder, policy), {name: text_of(text) for name, text in labels.items()}
        queries = queries_of([kept[name] for name in labels if name in kept and name not in known and texts[name]])
        requests = {query.id: texts.pop(query.id) for query in queries}
        texts = {name: text for name, text in texts.items() if name in known or name not in kept}
        # The API has checked a job's ids, so any others have gone since, and no error may name them.
        if control.job and (gone := len(texts) - len(texts := {name: texts[name] for name in known})):
            draft.facts["warnings"].append(f"{gone:,} of these samples have been erased, rolled back or let go since.")
        newest, given = draft.newest or tip.description, Counter(filter(None, [*texts.values(), *requests.values()]))
        classes, codes = Names(newest.classes).merged(given, keeps_case=False)
        draft.description = draft.description.model_copy(update={"classes": classes})
        rows = rows_to_label(draft.index, texts)
        relabel(draft, rows, np.array([codes[text] if text else UNLABELLED for text in texts.values()], np.int64))
        if queries:
            draft.newest, draft.was_asked_for = newest.model_copy(update={"classes": classes}), True
            names: list[str | None] = [classes[codes[text or ""]] for text in requests.values()]
            take_batch(draft, BATCH, as_batch(queries, names, draft.newest, draft.spec))
        if not draft.facts["labelled"]:
            return unchanged(draft, "the model has these labels")
        if (report := publish(draft)).ship and queries:  # Otherwise they stay, to be looked over.
            discard_requests(folder, policy, {kept[name].digest for name in requests}.__contains__)
        return report
