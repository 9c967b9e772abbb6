"""The tables. A change here needs a migration. Times are seconds since 1970 on the database's clock."""

import secrets
from typing import Any, ClassVar

from sqlalchemy import JSON, BigInteger, Double, ForeignKey, Index, LargeBinary, MetaData, String, Text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from retentia.shared.experiments.reports.records import RunRecord
from retentia.shared.jobs import Kind, Lane, Requested
from retentia.shared.results.events import Status

Json = dict[str, Any]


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


class JobRow(Owned, Base):
    """Anything that a worker does. The three kinds share this table, and each leaves the others' columns empty."""

    __tablename__ = "jobs"
    __table_args__ = (
        Index(None, "status", "created_at", "position"),
        Index(None, "owner", "started_at"),
        Index(None, "chain", "after"),
    )
    __mapper_args__ = {"polymorphic_on": "kind", "with_polymorphic": "*"}

    id: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[Kind] = mapped_column(String(16))
    lane: Mapped[Lane] = mapped_column(String(16))
    device: Mapped[str] = mapped_column(default="auto")
    plugins: Mapped[str] = mapped_column(default="")
    """The KIND:NAME of each plug-in's part that it needs, with spaces between."""
    position: Mapped[int] = mapped_column(default=0)
    """Among the jobs that were made together, as an experiment's runs are."""
    chain: Mapped[str | None]
    after: Mapped[int] = mapped_column(default=0)
    """It starts once each job of its `chain` that has a lower number has ended: a model's earlier jobs, or the trials
    before it. A pointer to the last of them would let it through when that one is cancelled or deleted."""
    awaits_values: Mapped[bool] = mapped_column(default=False)
    """Whether tuning has yet to give it its options."""

    status: Mapped[Status] = mapped_column(default="queued")
    requested: Mapped[Requested | None]
    """What the user has asked of a running job, until its worker has done it."""
    error: Mapped[str | None]
    progress: Mapped[Json | None]

    token: Mapped[int] = mapped_column(default=0)
    """The fencing token, raised by each claim. A write with an older one is from a worker that has been replaced."""
    lease_until: Mapped[float | None]
    worker_id: Mapped[str | None]
    slot: Mapped[int | None]
    """Its place among its worker's slots."""
    is_confirmed: Mapped[bool] = mapped_column(default=False)
    """Whether it has been allowed to make the change that users see, so that it is too late to cancel it."""
    last_recorded: Mapped[int] = mapped_column(default=0)
    """The furthest that any attempt has got."""
    crashes: Mapped[int] = mapped_column(default=0)
    """Since it last got further than that."""

    created_at: Mapped[float]
    started_at: Mapped[float | None]
    ended_at: Mapped[float | None]

    @property
    def activity(self) -> str | None:
        return self.progress["activity"] if self.progress and self.status == "running" else None


class RunRow(JobRow):
    __mapper_args__ = {"polymorphic_identity": "run"}

    experiment_id: Mapped[str] = mapped_column(
        ForeignKey("experiments.id", ondelete="CASCADE"), index=True, nullable=True
    )
    method: Mapped[str] = mapped_column(nullable=True)
    varied: Mapped[Json] = mapped_column(nullable=True)
    overrides: Mapped[Json] = mapped_column(deferred=True, nullable=True)
    spec: Mapped[Json] = mapped_column(deferred=True, nullable=True)
    curating: Mapped[int | None]
    """The task at whose end the run has paused itself, for its memory to be edited."""
    parent_id: Mapped[str | None]
    """No foreign key: a fork outlives its parent."""
    forked_after: Mapped[int | None]
    headline: Mapped[Json | None]
    """The few figures that lists show, so that they need not load the result."""
    result: Mapped[Json | None] = mapped_column(deferred=True)
    last_event: Mapped[int] = mapped_column(default=0, nullable=True)

    def as_record(self) -> RunRecord:
        return RunRecord(*(getattr(self, name) for name in RunRecord._fields))


class AnalysisRow(JobRow):
    __mapper_args__ = {"polymorphic_identity": "analysis"}

    # Deferred, so that a backup can copy the rows in any order.
    run_id: Mapped[str] = mapped_column(
        ForeignKey("jobs.id", ondelete="CASCADE", deferrable=True, initially="DEFERRED"), index=True, nullable=True
    )
    options: Mapped[Json] = mapped_column(nullable=True)
    stages: Mapped[int] = mapped_column(nullable=True)
    """How far the run was."""
    code: Mapped[str | None]
    """The hash of its own code, if it is a plug-in's."""


class ModelJobRow(JobRow):
    __mapper_args__ = {"polymorphic_identity": "model"}

    model_id: Mapped[str] = mapped_column(ForeignKey("models.id", ondelete="CASCADE"), index=True, nullable=True)
    action: Mapped[str] = mapped_column(nullable=True)
    source: Mapped[str | None]
    """What it reads: a dataset's id, a path, or a run's id."""
    details: Mapped[Json] = mapped_column(nullable=True)
    """Its losses, its result and the like, as the API shows them."""


class EventRow(Base):
    """Both numbers come from a counter in a locked row. A database sequence would let readers miss late commits."""

    __tablename__ = "events"
    __table_args__ = (Index(None, "experiment_id", "in_experiment", unique=True),)

    run_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    in_run: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    experiment_id: Mapped[str]
    in_experiment: Mapped[int]
    type: Mapped[str]
    json: Mapped[str]


class ModelRow(Owned, Base):
    __tablename__ = "models"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    created_at: Mapped[float]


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

    run_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id"), primary_key=True, index=True)


class WorkerRow(Base):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    host: Mapped[str]
    version: Mapped[str] = mapped_column(server_default="")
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


class StoreRow(Base):
    """There is one if the files of runs, datasets and models are in an object store, and none if they are in a home."""

    __tablename__ = "store"

    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False, default=1)
    id: Mapped[str]
    """The store has it too."""
    url: Mapped[str]
    moving_to: Mapped[str | None]
    """Store or home, until a move has ended."""


class FolderRow(Base):
    """Which files a folder in the store has now, and in which blobs."""

    __tablename__ = "folders"

    key: Mapped[str] = mapped_column(primary_key=True)
    revision: Mapped[str]
    listing: Mapped[bytes] = mapped_column(LargeBinary, deferred=True)


class PushRow(Base):
    """A change to a folder in the store that may leave garbage there, which is collected when it is due."""

    __tablename__ = "pushes"

    id: Mapped[str] = mapped_column(primary_key=True, default=lambda: secrets.token_hex(8))
    folder: Mapped[str] = mapped_column(index=True)
    is_open: Mapped[bool]
    """While it is, its blobs are kept, and it may be committed."""
    due_at: Mapped[float]


class ServerFileRow(Base):
    """A path that only the server has, and that jobs have asked for."""

    __tablename__ = "server_files"

    key: Mapped[str] = mapped_column(primary_key=True)
    """Of the folder that has its copy."""
    source: Mapped[str]
    asked: Mapped[int]
    answered: Mapped[int] = mapped_column(default=0)
    """What `asked` was when the server last began to look at it."""
    sending_until: Mapped[float] = mapped_column(default=0)
    activity: Mapped[str | None]
    name: Mapped[str | None]
    problem: Mapped[str | None]
    withdrawn_at: Mapped[float | None]


class WebhookRow(Base):
    """Where events are sent. Its URL is as secret as its key, since a chat's has a token in it."""

    __tablename__ = "webhooks"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    url: Mapped[str]
    secret: Mapped[str]
    events: Mapped[list[str]] = mapped_column(JSON)
    is_active: Mapped[bool] = mapped_column(default=True)
    busy_until: Mapped[float] = mapped_column(default=0)
    """Until then one process is sending to it, or it has asked to be left alone."""
    created_at: Mapped[float]


class DeliveryRow(Base):
    """One event for one webhook: first in its queue, and then in its log. It outlives what it tells of."""

    __tablename__ = "deliveries"
    __table_args__ = (Index(None, "webhook_id", "number"), Index(None, "status", "due_at"))

    id: Mapped[str] = mapped_column(primary_key=True)
    """A hash of the webhook and the event, so that none is queued twice."""
    webhook_id: Mapped[str] = mapped_column(ForeignKey("webhooks.id", ondelete="CASCADE"))
    number: Mapped[int]
    event: Mapped[str]
    text: Mapped[str]
    data: Mapped[Json]
    status: Mapped[str] = mapped_column(default="pending")
    attempts: Mapped[int] = mapped_column(default=0)
    outcome: Mapped[str | None]
    """Of the last attempt, in our own words. The receiver's could repeat the URL."""
    created_at: Mapped[float]
    attempted_at: Mapped[float | None]
    due_at: Mapped[float | None]


class FollowRow(Base):
    """The folder that a model follows."""

    __tablename__ = "follows"

    model_id: Mapped[str] = mapped_column(ForeignKey("models.id", ondelete="CASCADE"), primary_key=True)
    folder: Mapped[str]
    """Relative to the data root."""
    quiet_seconds: Mapped[float]
    options: Mapped[Json]
    revision: Mapped[str]
    """It changes with these settings and with the model's arrivals. A look that began before that is dropped."""
    pending: Mapped[list[Json]] = mapped_column(JSON, default=list)
    """What the last look found and did not take."""
    problem: Mapped[str | None]
    looked_at: Mapped[float | None]
    due_at: Mapped[float] = mapped_column(default=0)


class ArrivalRow(Base):
    """A file or subfolder that following has dealt with. It stays when following stops, so that none is taken again."""

    __tablename__ = "arrivals"

    model_id: Mapped[str] = mapped_column(ForeignKey("models.id", ondelete="CASCADE"), primary_key=True)
    path: Mapped[str] = mapped_column(primary_key=True)
    """Relative to the data root."""
    job_id: Mapped[str | None]
    """The job's row has the outcome, where an erasure reaches it."""
    record: Mapped[Json]


OWNED = (ExperimentRow, JobRow, DatasetRow, ModelRow)


def new_id() -> str:
    return secrets.token_hex(6)
