"""Erasing on a server, where the samples may also lie in what their batch was read from."""

from contextlib import suppress

import numpy as np

from retentia.backend.datasets import service as datasets
from retentia.backend.http.callers import Caller
from retentia.backend.http.services import Services
from retentia.backend.models.schemas import ErasureRequest
from retentia.backend.models.service import folder_of, queue
from retentia.shared.data.reading import forget, locate
from retentia.shared.data.uploads import stored_path
from retentia.shared.db import models
from retentia.shared.db.tables import DatasetRow, ModelJobRow
from retentia.shared.errors import Conflict, InputError
from retentia.shared.models.index import Index
from retentia.shared.models.jobs import Order
from retentia.shared.models.lifecycle import digests_to_erase
from retentia.shared.models.records import Header


def queue_erasure(model_id: str, request: ErasureRequest, services: Services, caller: Caller) -> str:
    folder = folder_of(model_id, services)

    def batches_hit(header: Header) -> set[str]:
        indexes = [Index(folder, version.segments) for version in folder.versions(header)]
        digests = digests_to_erase(indexes, request.ids, request.batches)
        return {name for index in indexes for name in index.batches(np.flatnonzero(np.isin(index.digests, digests)))}

    batches, deleted, remaining = folder.read(batches_hit), [], []
    with services.database.reading() as session:
        jobs = models.jobs_of(session, model_id, ModelJobRow.source.is_not(None))
        rows = {job.source: session.get(DatasetRow, job.source) for job in jobs}
    sources = {job.source: job.action for job in jobs if job.details.get("result", {}).get("batch") in batches}
    for source, kind in sources.items():
        assert source
        if kind == "adopt":
            remaining.append(f"Run {source}, the data that it read, and the features cached for it.")
        elif (dataset := rows[source]) is None or dataset.path:
            remaining += _forget_path(source, services)
        elif request.keep_uploads or not caller.may_change(dataset.owner):
            remaining.append(f"The upload {dataset.name}.")
        else:
            try:
                datasets.delete(dataset.id, services)
                deleted.append(dataset.name)
            except Conflict as error:
                remaining.append(f"The upload {error}")
    repeating = {job.source for job in jobs if job.details.get("result", {}).get("repeated")} - sources.keys()
    remaining += [f"Perhaps {row.name}, which repeated some samples." for one in repeating if (row := rows[one])]
    order = Order(kind="erase", ids=request.ids, batches=request.batches)
    return queue(model_id, order, services, deleted_uploads=deleted, remaining=remaining)


def _forget_path(source: str, services: Services) -> list[str]:
    """Its decoded copies go. The files themselves are the user's."""
    places = services.settings.places
    with suppress(InputError):
        forget(path := locate(source, places), places)
        return [f"Your own files in the data root, at {path.name if stored_path(source, places) else source}."]
    return []
