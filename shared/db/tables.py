"""The tables. A change here needs a migration. Times are seconds since 1970 on the database's clock."""

import secrets
from typing import Any, ClassVar, Literal

from sqlalchemy import JSON, BigInteger, Double, ForeignKey, Index, MetaData, String, Text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, synonym

from retentia.shared.results.events import Event, Losses, Measured, Progress, Status

Requested = Literal["pause", "cancel"]
Json = dict[str, Any]
UNTUNED = "untuned "
"""Before the `device` of a run that has yet to get its values, so that no worker claims it."""


class Base(DeclarativeBase):
    # SQLite can alter a constraint only if it has a name.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar = {str: Text, float: Double, Json: JSON, Status: String(16), Requested: String(16)}


class Owned:
    owner: Mapped[str] = mapped_column(server_default="", default="")
    """A user's name. If it is empty, only administrators may change it."""


class ExperimentRow(Owned, Base):
    __tablename__ = "experiments"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    tags: Mapped[list[str]] = mapped_column(JSON, server_default="[]", default=list)
    notes: Mapped[str] = mapped_column(server_default="", default="")
    request: Mapped[Json]
    created_at: Mapped[float] = mapped_column(index=True)
    last_event: Mapped[int] = mapped_column(default=0)


class RunRow(Owned, Base):
    __tablename__ = "runs"
    __table_args__ = (Index(None, "status", "created_at", "position"), Index(None, "owner", "started_at"))

    id: Mapped[str] = mapped_column(primary_key=True)
    experiment_id: Mapped[str] = mapped_column(ForeignKey("experiments.id", ondelete="CASCADE"), index=True)
    position: Mapped[int]
    method: Mapped[str]
    device: Mapped[str]
    plugins: Mapped[str] = mapped_column(server_default="")
    """The KIND:NAME of each plug-in's part that it needs, with spaces between."""
    varied: Mapped[Json]
    overrides: Mapped[Json] = mapped_column(deferred=True)
    spec: Mapped[Json] = mapped_column(deferred=True)

    status: Mapped[Status] = mapped_column(default="queued")
    requested: Mapped[Requested | None] = mapped_column("wish")
    """What the user has asked of a running run, until its worker has done it."""
    wish = synonym("requested")
    curating: Mapped[int | None]
    """The task at whose end the run has paused itself, for its memory to be edited."""
    parent_id: Mapped[str | None]
    """No foreign key: a fork outlives its parent."""
    forked_after: Mapped[int | None]
    error: Mapped[str | None]
    progress: Mapped[Json | None]
    headline: Mapped[Json | None]
    """The few figures that lists show, so that they need not load the result."""
    result: Mapped[Json | None] = mapped_column(deferred=True)

    token: Mapped[int] = mapped_column(default=0)
    """The fencing token, raised by each claim. A write with an older one is from a worker that has been replaced."""
    lease_until: Mapped[float | None]
    worker_id: Mapped[str | None]
    crashes: Mapped[int] = mapped_column(default=0)
    """Since the run last got further than before."""
    last_event: Mapped[int] = mapped_column(default=0)
    last_recorded: Mapped[int] = mapped_column(default=0)

    created_at: Mapped[float]
    started_at: Mapped[float | None]
    ended_at: Mapped[float | None]


class EventRow(Base):
    """Both numbers come from a counter in a locked row. A database sequence would let readers miss late commits."""

    __tablename__ = "events"
    __table_args__ = (Index(None, "experiment_id", "in_experiment", unique=True),)

    run_id: Mapped[str] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)
    in_run: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    experiment_id: Mapped[str]
    in_experiment: Mapped[int]
    type: Mapped[str]
    json: Mapped[str]


class QueuedRow(Base):
    """A job in a `Queue`."""

    __abstract__ = True

    id: Mapped[str] = mapped_column(primary_key=True)
    plugins: Mapped[str] = mapped_column(server_default="")
    status: Mapped[Status] = mapped_column(default="queued", index=True)
    activity: Mapped[str | None]
    error: Mapped[str | None]
    token: Mapped[int] = mapped_column(default=0)
    lease_until: Mapped[float | None]
    created_at: Mapped[float]

    def hear(self, event: Event) -> None:
        if isinstance(event, Progress):
            self.activity = event.activity


class AnalysisRow(Owned, QueuedRow):
    __tablename__ = "analyses"

    run_id: Mapped[str] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), index=True)
    options: Mapped[Json]
    stages: Mapped[int]
    """How far the run was."""
    code: Mapped[str | None]
    """The hash of its own code, if it is a plug-in's."""


class ModelRow(Owned, Base):
    __tablename__ = "models"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    created_at: Mapped[float]


class ModelJobRow(QueuedRow):
    __tablename__ = "model_jobs"

    model_id: Mapped[str] = mapped_column(ForeignKey("models.id", ondelete="CASCADE"), index=True)
    position: Mapped[int]
    kind: Mapped[str]
    source: Mapped[str | None]
    """What it reads: a dataset's id, a path, or a run's id."""
    told: Mapped[Json]
    """What it has said so far, as the API shows it."""

    def hear(self, event: Event) -> None:
        super().hear(event)
        said = event.model_dump(mode="json")
        if isinstance(event, Losses):  # A job that starts again draws its curve again.
            earlier = [one for one in self.told.get("losses", []) if one["step"] < event.step]
            self.told = self.told | {"losses": [*earlier, said]}
        elif isinstance(event, Measured):
            self.told = self.told | {"distance": event.text}
        else:
            self.told = self.told | {event.type.replace("concluded", "result"): said}


class DatasetRow(Owned, Base):
    __tablename__ = "datasets"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    kind: Mapped[str]
    path: Mapped[str | None]
    """Under the data root, if it was registered and not uploaded."""
    content_hash: Mapped[str]
    files: Mapped[int]
    bytes: Mapped[int] = mapped_column(BigInteger)
    options: Mapped[Json] = mapped_column(server_default="{}")
    created_at: Mapped[float]


class DatasetUseRow(Base):
    """Its key keeps a dataset for as long as a run has it."""

    __tablename__ = "dataset_uses"

    run_id: Mapped[str] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)
    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id"), primary_key=True, index=True)


class WorkerRow(Base):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    host: Mapped[str]
    devices: Mapped[list[Json]] = mapped_column(JSON)
    slots: Mapped[int]
    plugins: Mapped[list[str]] = mapped_column(JSON, server_default="[]")
    plugin_failures: Mapped[list[Json]] = mapped_column(JSON, server_default="[]")
    alive_until: Mapped[float]


class PartRow(Base):
    """A plug-in's part, as last described by a process that had it. It stays for as long as a run uses it."""

    __tablename__ = "parts"

    key: Mapped[str] = mapped_column(primary_key=True)
    info: Mapped[Json]


class UserRow(Base):
    __tablename__ = "users"

    name: Mapped[str] = mapped_column(primary_key=True)
    role: Mapped[str]
    password: Mapped[str]
    """Its Argon2 hash."""
    created_at: Mapped[float]


class CredentialRow(Base):
    """A session, or an API token."""

    __tablename__ = "credentials"

    id: Mapped[str] = mapped_column(primary_key=True)
    digest: Mapped[str] = mapped_column(index=True)
    user: Mapped[str | None] = mapped_column(ForeignKey("users.name", ondelete="CASCADE"))
    """None if it was got with the server's own token."""
    is_session: Mapped[bool] = mapped_column(default=False)
    name: Mapped[str]
    model_id: Mapped[str | None] = mapped_column(ForeignKey("models.id", ondelete="CASCADE"))
    created_at: Mapped[float]
    expires_at: Mapped[float | None]


class ActionRow(Base):
    """One entry in the record. It has no foreign key, since it outlives its user and its subject."""

    __tablename__ = "actions"

    id: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[float] = mapped_column(index=True)
    user: Mapped[str]
    action: Mapped[str]
    subject: Mapped[str]


OWNED = (ExperimentRow, RunRow, AnalysisRow, DatasetRow, ModelRow)


def new_id() -> str:
    return secrets.token_hex(6)
