"""Models: making one, and keeping it learning."""

import asyncio
import time
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import func, select

from retentia.backend.http.callers import Calling
from retentia.backend.http.schemas import Id, Limit, Offset, Page
from retentia.backend.http.services import Injected, Services
from retentia.backend.models import service, views
from retentia.backend.models.bodies import as_table, read_body
from retentia.backend.models.schemas import (
    Dropping,
    ErasureRequest,
    Inclusion,
    Labels,
    Model,
    ModelChanges,
    ModelJob,
    ModelRequest,
    ModelSummary,
    Promotion,
    Readmission,
    Threshold,
    Unpinning,
    UpdateRequest,
    either_body,
)
from retentia.shared.data.dataset import listed
from retentia.shared.data.isolation import in_reader
from retentia.shared.db import jobs, models
from retentia.shared.db.accounts import named
from retentia.shared.db.tables import ModelRow, new_id
from retentia.shared.db.webhooks import tell_about_model
from retentia.shared.errors import NotFound, RetentiaError
from retentia.shared.models import classes, lifecycle, lineage, pins
from retentia.shared.models.erasure.bans import readmit
from retentia.shared.models.index import Index
from retentia.shared.models.jobs import Order, job_files
from retentia.shared.models.reading.labels import read_labels
from retentia.shared.models.reading.queries import Upload
from retentia.shared.models.records import Header, Report, Unused
from retentia.shared.models.requests import kept_requests
from retentia.shared.models.review.samples import Sample
from retentia.shared.models.stored import open_model

router = APIRouter(prefix="/models", tags=["models"])

Wait = Annotated[float, Query(ge=0, le=60, description="For so many seconds, the reply waits for the job to end")]


@router.post("", status_code=201)
def create_model(request: ModelRequest, http: Request, services: Injected, caller: Calling) -> Model:
    """From a preset, it is empty until its first update."""
    model = get_model(service.create(request, services, caller.name), services)
    http.state.detail = named("model", model.id, model.name)
    return model


@router.get("")
def list_models(services: Injected, limit: Limit = 50, offset: Offset = 0) -> Page[ModelSummary]:
    """Newest first."""
    with services.database.reading() as session:
        query = select(ModelRow).order_by(ModelRow.created_at.desc(), ModelRow.id).limit(limit).offset(offset)
        rows, total = session.scalars(query).all(), session.execute(select(func.count(ModelRow.id))).scalar_one()
    folders = [open_model(services.storage, row.id) for row in rows]
    for folder in folders:  # From a store this can take long, so no transaction waits for it.
        with suppress(RetentiaError, OSError, ValueError):
            folder.header()
    with services.database.reading() as session:
        items = [views.summary_of(session, row, folder) for row, folder in zip(rows, folders, strict=True)]
    return Page(items=items, total=total, limit=limit, offset=offset)


@router.get("/{model_id}")
def get_model(model_id: Id, services: Injected) -> Model:
    (folder := service.folder_of(model_id, services)).header()
    with services.database.reading() as session:
        return views.detail_of(session, models.get(session, model_id), folder)


@router.patch("/{model_id}")
def change_model(model_id: Id, changes: ModelChanges, services: Injected) -> Model:
    lifecycle.set_policy(service.folder_of(model_id, services), changes.policy)
    with services.database.writing() as session:
        row = models.get(session, model_id, lock=True)
        row.name = changes.name or row.name
    return get_model(model_id, services)


@router.delete("/{model_id}", status_code=204)
def delete_model(model_id: Id, services: Injected) -> None:
    """Stops its jobs, and removes its folder."""
    service.delete(model_id, services)


@router.post("/{model_id}/updates", status_code=202)
async def update_model(model_id: Id, request: UpdateRequest, services: Injected, wait: Wait = 0) -> ModelJob:
    """Queues a batch. A model's jobs run in turn."""
    job_id = await run_in_threadpool(service.queue_update, model_id, request, services)
    return await get_model_job(model_id, job_id, services, wait)


@router.post("/{model_id}/pin", status_code=202)
async def pin_set(model_id: Id, request: UpdateRequest, services: Injected, wait: Wait = 20) -> ModelJob:
    """Keeps a trusted test set. No version learns from it, and one that loses on it is held."""
    job_id = await run_in_threadpool(service.queue_update, model_id, request, services, "pin")
    return await get_model_job(model_id, job_id, services, wait)


@router.post("/{model_id}/unpin")
def unpin_set(model_id: Id, unpinning: Unpinning, services: Injected) -> Model:
    pins.unpin(service.folder_of(model_id, services), unpinning.name)
    return get_model(model_id, services)


@router.get("/{model_id}/classes")
def list_classes(
    model_id: Id,
    services: Injected,
    version: Annotated[int | None, Query(description="By default the live one")] = None,
) -> list[classes.ClassScore]:
    """Each one's recall and precision, on labels that the version's head had not seen."""
    folder = service.folder_of(model_id, services)
    return folder.read(lambda header: classes.class_scores(folder, header, version))


@router.post("/{model_id}/threshold")
def set_threshold(model_id: Id, request: Threshold, services: Injected) -> Model:
    """It holds at once, for every version."""
    classes.set_threshold(service.folder_of(model_id, services), request.name, request.threshold)
    return get_model(model_id, services)


@router.post("/{model_id}/labels", status_code=202, openapi_extra=either_body(Labels))
async def label_samples(model_id: Id, request: Request, services: Injected, wait: Wait = 20) -> ModelJob:
    """Makes a version with these labels: as JSON, or as a table's file of ids and labels, named by `?name=`."""
    folder = await run_in_threadpool(service.folder_of, model_id, services)

    def queue(body: Labels | list[Upload]) -> str:
        labels = body.labels if isinstance(body, Labels) else _labels_in(body)
        kept = kept_requests(folder, folder.header().policy)
        own = [name for name in labels if name not in kept]
        folder.read(lambda header: lifecycle.rows_to_label(Index(folder, folder.tip(header)), own))
        return service.queue(model_id, Order(kind="labels", labels=labels), services)

    job_id = await run_in_threadpool(queue, await read_body(request, Labels))
    return await get_model_job(model_id, job_id, services, wait)


@router.post("/{model_id}/erase", status_code=202)
async def erase_samples(
    model_id: Id, request: ErasureRequest, http: Request, services: Injected, wait: Wait = 20
) -> ModelJob:
    """From every version, and from the uploads that the model was given. `remaining` says where else they may be."""
    job_id = await run_in_threadpool(service.queue_erasure, model_id, request, services, http.state.caller)
    http.state.detail = f"{len(request.ids):,} ids and {len(request.batches):,} batches, as job {job_id}"
    return await get_model_job(model_id, job_id, services, wait)


@router.post("/{model_id}/promote")
def promote_version(model_id: Id, promotion: Promotion, request: Request, services: Injected) -> Model:
    """Makes it live, and what the next update builds on. This is also how to roll back.

    The reply's `unused` lists the batches and labels that are then out of use.
    """
    was_live = (folder := service.folder_of(model_id, services)).header().live
    lineage.promote(folder, promotion.version)
    if promotion.version != was_live:
        with services.database.writing() as session:
            sentence = f"version {promotion.version} was promoted, and is live."
            tell_about_model(session, "version.shipped", model_id, new_id(), sentence, version=promotion.version)
    request.state.detail = f"version {promotion.version}"
    return get_model(model_id, services)


@router.post("/{model_id}/include", status_code=202)
async def include_batch(model_id: Id, inclusion: Inclusion, services: Injected, wait: Wait = 20) -> ModelJob:
    """Takes in a batch or saved labels that are out of use, without their files. The new version is checked."""
    job_id = await run_in_threadpool(service.queue_inclusion, model_id, inclusion.batch, services)
    return await get_model_job(model_id, job_id, services, wait)


@router.post("/{model_id}/readmit")
def readmit_samples(model_id: Id, readmission: Readmission, request: Request, services: Injected) -> Model:
    """Lets later batches bring samples that were erased by their ids."""
    request.state.detail = f"{readmit(service.folder_of(model_id, services), readmission.ids):,} samples"
    return get_model(model_id, services)


@router.post("/{model_id}/drop")
def drop_versions(model_id: Id, dropping: Dropping, request: Request, services: Injected) -> Model:
    """Frees the disk that only these versions need. Their reports stay."""
    lineage.drop(service.folder_of(model_id, services), dropping.versions)
    request.state.detail = f"versions {listed(list(map(str, dropping.versions)), 20)}"
    return get_model(model_id, services)


@router.get("/{model_id}/versions/{version}/unused")
def list_lost_by_promoting(model_id: Id, version: int, services: Injected) -> list[Unused]:
    """The batches and labels that promoting this version would put out of use."""
    folder = service.folder_of(model_id, services)
    return folder.read(lambda header: lineage.lost_by_promoting(folder, header, version))


@router.get("/{model_id}/jobs")
def list_model_jobs(model_id: Id, services: Injected, limit: Limit = 50, offset: Offset = 0) -> Page[ModelJob]:
    """Newest first."""
    header = service.folder_of(model_id, services).header()
    with services.database.reading() as session:
        rows = models.jobs_of(session, model_id, limit=limit, offset=offset)
        items, total = [views.job_of(session, row, header) for row in rows], models.count_jobs(session, model_id)
    return Page(items=items, total=total, limit=limit, offset=offset)


@router.get("/{model_id}/jobs/{job_id}")
async def get_model_job(model_id: Id, job_id: Id, services: Injected, wait: Wait = 0) -> ModelJob:
    deadline = time.monotonic() + wait
    while (job := await run_in_threadpool(_job, model_id, job_id, services)).status in jobs.UNFINISHED:
        if time.monotonic() >= deadline:
            break
        await asyncio.sleep(0.05)
    return job


@router.post("/{model_id}/jobs/{job_id}/cancel")
def cancel_model_job(model_id: Id, job_id: Id, services: Injected) -> ModelJob:
    """The model stays as it was. A job that has ended, or is already changing the model, is not cancelled."""
    with services.database.writing() as session:
        jobs.revoke(session, row := models.get_job(session, model_id, job_id))
    if row.status == "cancelled":
        services.storage.discard(f"models/{model_id}", job_files(job_id))
        services.jobs_changed.set()
    return _job(model_id, job_id, services)


@router.get("/{model_id}/versions/{version}")
def get_release_check(model_id: Id, version: int, services: Injected) -> Report:
    folder = service.folder_of(model_id, services)
    return folder.read(lambda header: lifecycle.report_of(folder, folder.record(header, version)))


@router.get("/{model_id}/samples")
def list_held_samples(
    model_id: Id,
    services: Injected,
    held: views.Held = "to_label",
    version: Annotated[int | None, Query(description="By default the tip")] = None,
    limit: Limit = 50,
    offset: Offset = 0,
) -> Page[Sample]:
    """Those to label, the most useful first; or the replay memory; or the check set."""
    folder = service.folder_of(model_id, services)

    def page(header: Header) -> Page[Sample]:
        chosen = folder.tip(header) if version is None else folder.version(header, version)
        numbers = views.numbers_held(chosen, held)
        items = views.held_samples(folder, chosen, numbers[offset : offset + limit])
        return Page(items=items, total=len(numbers), limit=limit, offset=offset)

    return folder.read(page)


@router.get("/{model_id}/samples/{number}", response_class=Response, responses={200: {"content": {"image/png": {}}}})
def get_held_image(model_id: Id, number: int, services: Injected) -> Response:
    """No browser may store it, since it may be erased."""
    try:
        folder = service.folder_of(model_id, services)
        content = folder.read(lambda _: folder.sample_file(number).with_suffix(".png").read_bytes())
    except OSError:
        raise NotFound(f"Model {model_id} holds no image {number}.") from None
    return Response(content, media_type="image/png", headers={"Cache-Control": "no-store"})


def _job(model_id: str, job_id: str, services: Services) -> ModelJob:
    with services.database.reading() as session:
        row = models.get_job(session, model_id, job_id)
        return views.job_of(session, row, open_model(services.storage, model_id).header())


def _labels_in(uploads: list[Upload]) -> dict[str, str | None]:
    labels: dict[str, str | None] = {}
    for upload in uploads:
        with as_table(upload) as file:
            labels |= in_reader(file, read_labels, file)
    return labels
