"""Which workers are alive, and what they could take."""

from collections import Counter

from pydantic import BaseModel
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from retentia.shared.store.database import Now
from retentia.shared.store.tables import RunRow, WorkerRow


class Device(BaseModel):
    kind: str
    name: str


class Worker(BaseModel):
    id: str
    host: str
    devices: list[Device]
    slots: int
    busy: int = 0

    def can_train(self, device: str) -> bool:
        return device == "auto" or any(own.kind == device for own in self.devices)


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


def queued_by_device(session: Session) -> dict[str, int]:
    query = select(RunRow.device, func.count()).filter_by(status="queued").group_by(RunRow.device)
    return {device: count for device, count in session.execute(query)}  # noqa: C416 (a Result is not a mapping)
