"""Making and deleting the server's models, and queueing work on them."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from sqlalchemy.exc import IntegrityError

from retentia.backend.datasets.service import reading_options
from retentia.backend.http.callers import Caller
from retentia.backend.http.services import Services
from retentia.backend.models.schemas import ErasureRequest, ModelRequest, UpdateRequest
from retentia.shared.data.reading import known_kind_of, locate
from retentia.shared.db import experiments, models
from retentia.shared.db.tables import ModelRow, new_id
from retentia.shared.errors import Conflict, InputError
from retentia.shared.experiments.planning import confined_source
from retentia.shared.models import lifecycle
from retentia.shared.models.classes.decisions import decided
from retentia.shared.models.erasure.targets import check_known
from retentia.shared.models.folder import HEADER, ModelFolder
from retentia.shared.models.index import Index
from retentia.shared.models.jobs import DEMO_MONTHS, Kind, Order, job_files
from retentia.shared.models.lineage import to_include
from retentia.shared.models.records import Decision, Header
from retentia.shared.models.review.inbox import Inbox
from retentia.shared.models.stored import open_model
from retentia.shared.remote.storage import RemoteStorage
from retentia.shared.spec.presets import PRESETS
from retentia.shared.storage.files import delete_path
from retentia.shared.storage.runs import BULK

T = TypeVar("T")
_DEMO = {"method.name": "edsr", "method.memory": 60, "train.epochs": 25, "policy.keep_requests": 300}


def folder_of(model_id: str, services: Services) -> ModelFolder:
    with services.database.reading() as session:
        return open_model(services.storage, models.get(session, model_id).id)


def create(request: ModelRequest, services: Services, owner: str) -> str:
    storage, parts, model_id = services.storage, services.parts(), new_id()
    if len({"preset", "run_id", "demo"} & request.model_dump(exclude_defaults=True).keys()) > 1:
        raise InputError("preset", "give only one of preset, run_id and demo.")
    if request.run_id:
        with services.database.reading() as session:
            run = experiments.get_run(session, request.run_id)
            name = experiments.get_experiment(session, run.experiment_id).name
        if run.status != "completed":
            raise Conflict(f"Run {run.id} is {run.status}. Only a completed run can become a model.")
        header = lifecycle.header_from_run(storage.read(f"runs/{run.id}", without=BULK), request.set, parts)
        orders = [Order(kind="adopt", source=run.id)]
    elif request.demo:
        header, name = lifecycle.header_for("demo", _DEMO | request.set, parts), "Demo: digits by the month"
        orders = [Order(kind="update", name=month) for month in DEMO_MONTHS] + [Order(kind="demo")]
    else:
        header = lifecycle.header_for(request.preset, request.set, parts)
        name, orders = PRESETS[request.preset].title, []
    try:
        with storage.changing(f"models/{model_id}") as folder:
            lifecycle.create(folder, header, storage.places, parts)
        with services.database.writing() as session:
            models.add(session, model_id, request.name or name, owner)
    except BaseException:
        storage.remove(f"models/{model_id}")
        raise
    for order in orders:
        queue(model_id, order, services)
    return model_id


def take_in_folders(services: Services) -> None:
    """Those that someone has copied into the home."""
    for header in services.settings.home.glob(f"models/*/{HEADER}"):
        if (name := header.parent.name).isprintable() and not name.startswith("."):
            with services.database.reading() as session:
                if session.get(ModelRow, name):
                    continue
            if isinstance(services.storage, RemoteStorage):
                services.storage.upload(f"models/{name}", header.parent)
            with suppress(IntegrityError), services.database.writing() as session:
                models.add(session, name, name)
            if isinstance(services.storage, RemoteStorage):
                delete_path(header.parent)


def delete(model_id: str, services: Services) -> None:
    with services.database.writing() as session:
        session.delete(models.get(session, model_id, lock=True))
    services.storage.remove(f"models/{model_id}")


def queue_update(model_id: str, request: UpdateRequest, services: Services, kind: Kind = "update") -> str:
    folder = folder_of(model_id, services)  # A model that is gone is the first thing to say.
    if kind == "pin":
        folder.read(folder.tip)
    parts, places = services.parts(), services.storage.places
    source = confined_source(request.source, places, parts)
    if not (parts.find("source", source) or (path := locate(source, places)).is_dir()):
        known_kind_of(path)  # Or its job would keep the path of a lone image, which no erasure of that sample reaches.
    if request.name:
        lifecycle.check_batch_name(request.name)
    saved = reading_options(source, services)
    values = {key: value for key, value in saved.items() if lifecycle.is_for_update(key)} | request.set
    return queue(model_id, Order(kind=kind, source=source, name=request.name, set=values), services)


def queue_erasure(model_id: str, request: ErasureRequest, services: Services, caller: Caller) -> str:
    folder = folder_of(model_id, services)
    services.ledger.flush()  # What waits to be kept is then within its reach.
    folder.read(lambda header: check_known(folder, header, request.ids, request.batches))
    owners = [] if request.keep_uploads else None if caller.role == "administrator" else [caller.name]
    return queue(model_id, Order(kind="erase", ids=request.ids, batches=request.batches, uploads_of=owners), services)


def queue_inclusion(model_id: str, wanted: str | int, services: Services) -> str:
    folder = folder_of(model_id, services)
    folder.read(lambda header: (folder.tip(header), to_include(folder, header, wanted)))
    return queue(model_id, Order(kind="include", include=wanted), services)


def queue_decision(model_id: str, decision: Decision, services: Services) -> str:
    def check(header: Header) -> None:
        decided(Index(folder, tip := folder.tip(header)), tip.description.classes, decision)

    (folder := folder_of(model_id, services)).read(check)
    return queue(model_id, Order(kind="classes", decision=decision), services)


def with_inbox(model_id: str, services: Services, read: Callable[[Inbox], T]) -> T:
    folder = folder_of(model_id, services)
    services.ledger.flush()
    return folder.read(lambda header: read(Inbox(folder, header)))


def queue(model_id: str, order: Order, services: Services) -> str:
    """Returns the job's id."""
    job = write_order(model_id, job_id := new_id(), order, services)
    try:
        with services.database.writing() as session:
            models.queue(session, **job)
    except BaseException:
        services.storage.discard(f"models/{model_id}", job_files(job_id))
        raise
    services.jobs_changed.set()
    return job_id


def write_order(model_id: str, job_id: str, order: Order, services: Services) -> dict[str, Any]:
    """Puts it in the model's folder, and returns the arguments with which `models.queue` adds its job."""
    spec = lifecycle.spec_for_update(folder_of(model_id, services).header(), order.set, parts := services.parts())
    services.storage.write(f"models/{model_id}", job_files(job_id)[0], order.model_dump_json().encode())
    reading = {key: value for key, value in order.set.items() if key.startswith("data.")}
    return {
        "id": job_id,
        "model_id": model_id,
        "action": order.kind,
        "plugins": parts.plugins_among([*spec.part_names(), ("source", order.source or "")]),
        "device": "cpu" if order.kind in models.QUICK else spec.train.device,
        "source": order.source,
        "details": {"reading": reading} if reading else {},  # An erasure reads the source again.
    }
