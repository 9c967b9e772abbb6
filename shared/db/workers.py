"""Which workers are alive, and what they could take."""

from collections import Counter

from pydantic import BaseModel
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from retentia.shared.db.database import Now
from retentia.shared.db.tables import JobRow, WorkerRow
from retentia.shared.parts.catalog import PluginFailure


class Device(BaseModel):
    kind: str
    name: str
    problem: str | None = None
    """Why it cannot be used."""


class Worker(BaseModel):
    id: str
    host: str
    version: str = ""
    devices: list[Device]
    slots: int
    """Those that train runs, and that hold the GPUs. It also has one on the CPU for each of the other lanes."""
    busy: int = 0
    plugins: list[str] = []
    """The KIND:NAME of each part that its plug-ins add."""
    plugin_failures: list[PluginFailure] = []

    def can_run(self, device: str, plugins: str = "") -> bool:
        has_device = device == "auto" or any(own.kind == device and not own.problem for own in self.devices)
        return has_device and set(plugins.split()) <= set(self.plugins)


def check_in(session: Session, worker: Worker, seconds: float) -> None:
    session.execute(delete(WorkerRow).where((WorkerRow.id == worker.id) | (WorkerRow.alive_until < Now())))
    session.add(WorkerRow(**worker.model_dump(exclude={"busy"}), alive_until=Now() + seconds))


def check_out(session: Session, worker_id: str) -> None:
    session.execute(delete(WorkerRow).filter_by(id=worker_id))


def alive(session: Session) -> list[Worker]:
    in_a_main_slot = (WorkerRow.id == JobRow.worker_id) & ((JobRow.slot < WorkerRow.slots) | (JobRow.lane == "runs"))
    busy = Counter(session.scalars(select(WorkerRow.id).join(JobRow, in_a_main_slot).where(JobRow.status == "running")))
    rows = session.scalars(
        select(WorkerRow).where(WorkerRow.alive_until > Now()).order_by(WorkerRow.host, WorkerRow.id)
    )
    found = (Worker.model_validate(row, from_attributes=True) for row in rows)
    return [one.model_copy(update={"busy": min(busy[one.id], one.slots)}) for one in found]  # Small runs share a GPU.
