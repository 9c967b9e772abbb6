"""Datasets: uploaded, or registered from the data root."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from retentia.backend.datasets import previews, service
from retentia.backend.datasets.schemas import Dataset, DatasetUse, Preview, PreviewRequest, Registration
from retentia.backend.http.callers import Calling
from retentia.backend.http.schemas import Id, Limit, Offset, Page
from retentia.backend.http.services import Injected
from retentia.shared.data.isolation import in_reader
from retentia.shared.data.reading import locate
from retentia.shared.db.accounts import named
from retentia.shared.db.tables import DatasetRow
from retentia.shared.errors import InputError
from retentia.shared.experiments.planning import confined_source
from retentia.shared.spec.overrides import resolve_applicable

router = APIRouter(prefix="/datasets", tags=["datasets"])


@router.post("", status_code=201, openapi_extra=service.FILE_BODY)
async def upload_dataset(
    name: Annotated[str, Query(description="The file's name")], request: Request, services: Injected, caller: Calling
) -> Dataset:
    """The body is the file itself: an archive of images or tables, NumPy's arrays, or a table. It is streamed to disk.

    If the same content has been uploaded before, the reply is that dataset, marked as a `duplicate`.
    """
    name = service.upload_name(name)
    async with service.received(request, name, services) as file:
        row = await run_in_threadpool(service.accept_upload, file, services, caller.name)
        dataset = await run_in_threadpool(get_dataset, row.id, services)
        request.state.detail = named("dataset", row.id, row.name)
        return dataset.model_copy(update={"duplicate": row.id != file.parent.name})


@router.post("/register", status_code=201)
def register_dataset(registration: Registration, request: Request, services: Injected, caller: Calling) -> Dataset:
    """Gives an id to a path under the data root. The files stay where they are."""
    row = service.register(registration.path, services, caller.name)
    request.state.detail = f"{named('dataset', row.id, row.name)}, at {row.path}"
    return get_dataset(row.id, services)


@router.get("")
def list_datasets(services: Injected, limit: Limit = 50, offset: Offset = 0) -> Page[Dataset]:
    """The datasets, newest first."""
    with services.database.reading() as session:
        query = select(DatasetRow).order_by(DatasetRow.created_at.desc(), DatasetRow.id).limit(limit).offset(offset)
        total = session.execute(select(func.count(DatasetRow.id))).scalar_one()
        return Page(items=_views(session, session.scalars(query).all()), total=total, limit=limit, offset=offset)


@router.get("/{dataset_id}")
def get_dataset(dataset_id: Id, services: Injected) -> Dataset:
    with services.database.reading() as session:
        return _views(session, [service.get(session, dataset_id)])[0]


@router.post("/{dataset_id}/preview")
def preview_dataset(dataset_id: Id, services: Injected, request: PreviewRequest | None = None) -> Preview:
    """What `retentia inspect` shows, and a few samples of each task. With no body, by the dataset's own options."""
    places, dataset = services.storage.places, get_dataset(dataset_id, services)
    try:
        values = (request.set if request else dataset.options) | {"data.source": confined_source(dataset.id, places)}
        return in_reader(locate(dataset.id, places), previews.preview, values, places)
    except InputError as error:
        return Preview(problems=error.problems)


@router.put("/{dataset_id}/options")
def set_dataset_options(dataset_id: Id, request: PreviewRequest, services: Injected) -> Dataset:
    """Remembers its `data.` options. Runs on it take those that say how it is read, unless they set their own."""
    for key in (key for key in request.set if not key.startswith("data.") or key in ("data.source", "data.append")):
        raise InputError(key, "a dataset keeps only the options that say how it is read and cut into tasks.")
    checked = resolve_applicable("demo", request.set).flat()
    with services.database.writing() as session:
        (row := service.get(session, dataset_id, lock=True)).options = {key: checked[key] for key in request.set}
        return _views(session, [row])[0]


@router.delete("/{dataset_id}", status_code=204)
def delete_dataset(dataset_id: Id, services: Injected) -> None:
    """Removes what was uploaded, and every decoded copy. A registered path's files are left alone."""
    service.delete(dataset_id, services)


def _view(row: DatasetRow, uses: list[DatasetUse]) -> Dataset:
    stored = {name: getattr(row, name) for name in Dataset.model_fields if hasattr(row, name)}
    return Dataset.model_validate(stored | {"runs": sum(use.runs for use in uses), "experiments": uses})


def _views(session: Session, rows: Sequence[DatasetRow]) -> list[Dataset]:
    uses = service.experiments_using(session, [row.id for row in rows])
    return [_view(row, uses[row.id]) for row in rows]
