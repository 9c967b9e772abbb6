"""Which workers are alive, and what they could take."""

from collections import Counter

from pydantic import BaseModel
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from retentia.shared.db.database import Now
from retentia.shared.db.tables import RunRow, WorkerRow
from retentia.shared.parts.catalog import PluginFailure


class Device(BaseModel):
    kind: str
    name: str
    problem: str | None = None
    """Why it cannot be used."""


class Worker(BaseModel):
    id: str
    host: str
    devices: list[Device]
    slots: int
    busy: int = 0
    plugins: list[str] = []
    """The KIND:NAME of each part that its plug-ins add."""
    plugin_failures: list[PluginFailure] = []

    def can_train(self, device: str, plugins: str = "") -> bool:
        has_device = device == "auto" or any(own.kind == device and not own.problem for own in self.devices)
        return has_device and set(plugins.split()) <= set(self.plugins)


def check_in(session: Session, worker: Worker, seconds: float) -> None:
    session.execute(delete(WorkerRow).where((WorkerRow.id == worker.id) | (WorkerRow.alive_until < Now())))
    session.add(WorkerRow(**worker.model_dump(exclude={"busy"}), alive_until=Now() + seconds))


def check_out(session: Session, worker_id: str) -> None:
    session.execute(delete(WorkerRow).filter_by(id=worker_id))


def alive(session: Session) -> list[Worker]:
    busy = Counter(session.scalars(select(RunRow.worker_id).filter_by(status="running")))
    rows = session.scalars(
        select(WorkerRow).where(WorkerRow.alive_until > Now()).order_by(WorkerRow.host, WorkerRow.id)
    )
    return [Worker.model_validate(row, from_attributes=True).model_copy(update={"busy": busy[row.id]}) for row in rows]


def queued_by_need(session: Session) -> dict[tuple[str, str], int]:
    """By the device and the plug-ins that they need."""
    query = select(RunRow.device, RunRow.plugins, func.count()).filter_by(status="queued")
    rows = session.execute(query.group_by(RunRow.device, RunRow.plugins))
    return {(device, plugins): count for device, plugins, count in rows}
