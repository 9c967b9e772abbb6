"""Reviewing a model: its inbox, its classes, and its samples."""

from typing import Annotated

from fastapi import APIRouter, Depends, Response
from fastapi.concurrency import run_in_threadpool

from retentia.backend.http.schemas import Id, Limit, Offset, Page
from retentia.backend.http.services import Injected, Services
from retentia.backend.models import service
from retentia.backend.models.routes import Wait, get_model_job
from retentia.backend.models.schemas import ClassName, ModelJob, Renaming, Sitting
from retentia.backend.models.serving import Named
from retentia.shared.errors import NotFound
from retentia.shared.models.classes import Confused, confusion
from retentia.shared.models.jobs import Order
from retentia.shared.models.records import Decision
from retentia.shared.models.requests import BATCH, kept_requests
from retentia.shared.models.review.browsing import Search, browse
from retentia.shared.models.review.inbox import Group, Inbox, Part, Suspect, as_table
from retentia.shared.models.review.samples import Sample

router = APIRouter(prefix="/models/{model_id}", tags=["models"])


@router.get("/doubts")
def list_doubts(model_id: Id, services: Injected, limit: Limit = 50, offset: Offset = 0) -> Page[Sample]:
    """What is most worth a label: kept requests, and then unlabelled samples that the model holds."""
    items, total = service.with_inbox(model_id, services, lambda inbox: inbox.doubts(slice(offset, offset + limit)))
    return Page(items=items, total=total, limit=limit, offset=offset)


@router.get("/groups")
def list_groups(model_id: Id, services: Injected, limit: Limit = 20, offset: Offset = 0) -> Page[Group]:
    """Possible new classes, the best first. To name one, give its `ids` that label."""
    items, total = service.with_inbox(model_id, services, lambda inbox: inbox.groups(slice(offset, offset + limit)))
    return Page(items=items, total=total, limit=limit, offset=offset)


@router.get("/suspects")
def list_suspects(model_id: Id, services: Injected, limit: Limit = 50, offset: Offset = 0) -> Page[Suspect]:
    """The labels that are likely wrong, the likeliest mistakes first."""
    items, total = service.with_inbox(model_id, services, lambda inbox: inbox.suspects(slice(offset, offset + limit)))
    return Page(items=items, total=total, limit=limit, offset=offset)


@router.get("/review", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def export_review(model_id: Id, part: Part, services: Injected) -> Response:
    """One part of the inbox as a table. Fill in its column `label`, and send it to /labels."""
    table = service.with_inbox(model_id, services, lambda inbox: as_table(getattr(inbox, part)()[0]))
    headers = {"Content-Disposition": f'attachment; filename="{part}.csv"', "Cache-Control": "no-store"}
    return Response(table.encode("utf-8-sig"), media_type="text/csv", headers=headers)


@router.post("/review")
async def save_review(model_id: Id, sitting: Sitting, services: Injected, wait: Wait = 20) -> ModelJob | None:
    """A sitting's answers. Its labels make one version, whose job is the reply. What has gone is passed over."""

    def save(inbox: Inbox) -> None:
        if sitting.right or sitting.skipped:
            inbox.mark(sitting.right, sitting.skipped, is_strict=False)

    await run_in_threadpool(service.with_inbox, model_id, services, save)
    if not sitting.labels:
        return None
    job_id = await run_in_threadpool(service.queue, model_id, Order(kind="labels", labels=sitting.labels), services)
    return await get_model_job(model_id, job_id, services, wait)


@router.get("/requests/{name}", response_class=Response, responses={200: {"content": {"image/png": {}}}})
def get_kept_image(model_id: Id, name: Id, services: Injected) -> Response:
    """That of the kept request whose id is requests/NAME. No browser may store it, since it may be erased."""
    folder = service.folder_of(model_id, services)
    try:
        kept = kept_requests(folder, folder.header().policy, name)[f"{BATCH}/{name}"]
        content = kept.file.with_suffix(".png").read_bytes()
    except (KeyError, OSError):
        raise NotFound(f"Model {model_id} keeps no such image.") from None
    return Response(content, media_type="image/png", headers={"Cache-Control": "no-store"})


@router.get("/search")
def search_samples(
    model_id: Id, search: Annotated[Search, Depends()], services: Injected, limit: Limit = 50, offset: Offset = 0
) -> Page[Sample]:
    """By class, batch and id; or by `label` and `answer`, one cell of the confusion matrix."""
    folder = service.folder_of(model_id, services)
    items, total = folder.read(lambda header: browse(folder, header, search, slice(offset, offset + limit)))
    return Page(items=items, total=total, limit=limit, offset=offset)


@router.get("/confusion")
def get_confusion(model_id: Id, services: Injected, version: Named = None) -> list[Confused]:
    """How often each label gets each answer, from a head that had not seen it. The fullest cell comes first."""
    folder = service.folder_of(model_id, services)
    return folder.read(lambda header: confusion(folder, header, version))


@router.post("/rename-class", status_code=202)
async def rename_class(model_id: Id, renaming: Renaming, services: Injected, wait: Wait = 20) -> ModelJob:
    """Onto an existing class, it merges. The version goes live at once, and the old name stays as an alias."""
    return await _decide(model_id, Decision(action="rename", name=renaming.name, to=renaming.to), services, wait)


@router.post("/retire-class", status_code=202)
async def retire_class(model_id: Id, wanted: ClassName, services: Injected, wait: Wait = 20) -> ModelJob:
    """It is never answered again. Its samples, and later ones, are kept aside."""
    return await _decide(model_id, Decision(action="retire", name=wanted.name), services, wait)


@router.post("/restore-class", status_code=202)
async def restore_class(model_id: Id, wanted: ClassName, services: Injected, wait: Wait = 20) -> ModelJob:
    """Brings a retired class back, with all its samples."""
    return await _decide(model_id, Decision(action="restore", name=wanted.name), services, wait)


async def _decide(model_id: str, decision: Decision, services: Services, wait: float) -> ModelJob:
    job_id = await run_in_threadpool(service.queue_decision, model_id, decision, services)
    return await get_model_job(model_id, job_id, services, wait)
