"""Why a model needs a person, if it does. What later work has buried stays in sight for a week."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from sqlalchemy.orm import Session

from retentia.backend.models.schemas import Need
from retentia.shared.db import models
from retentia.shared.db.tables import FollowRow, ModelJobRow
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.lineage import unused
from retentia.shared.models.records import Header, Report, Unused
from retentia.shared.models.serving import Recent
from retentia.shared.models.watch.report import alarms

_NOTICE, _JOBS_LOOKED_AT = timedelta(days=7), 50
_cached = Recent(256)


def needs_of(session: Session, model_id: str, folder: ModelFolder, header: Header) -> Iterator[Need]:
    since = datetime.now(UTC) - _NOTICE
    if header.tip and header.tip != header.live:
        text = f"Version {header.tip} waits to be promoted."
        yield Need(kind="version", title="A version waits", text=text, version=header.tip)
    if report := _kept_back(folder, header, since):
        yield Need(kind="version", title="A version is kept back", text=report.summary, version=report.version)
    if job := _failure(session, model_id, since):
        yield Need(kind="job", title="A job failed", text=job.error or "")
    if (followed := session.get(FollowRow, model_id)) and followed.problem:
        yield Need(kind="folder", title="Its folder is out of reach", text=followed.problem)
    if header.live and (found := alarms(folder, header, since.date(), header.live)):
        yield Need(kind="drift", title="Drift", text=str(found[-1]))


def unused_of(folder: ModelFolder, header: Header) -> list[Unused]:
    """Each poll of a page asks for it, and working it out reads the index of every version that is out of use."""
    return _cached((folder.path, header.tip, *header.versions), lambda: unused(folder, header))


def _kept_back(folder: ModelFolder, header: Header, since: datetime) -> Report | None:
    """That of the newest version that the check has kept back, unless a person has dealt with it."""
    for number in range(len(header.versions), max(header.promoted, default=0), -1):
        if (version := folder.record(header, number)).created_at < since and number < len(header.versions):
            break
        if not version.report.ship and any(one.version == number for one in unused_of(folder, header)):
            return version.report
    return None


def _failure(session: Session, model_id: str, since: datetime) -> ModelJobRow | None:
    """The newest that has not been made good: by the same path again, or else by any later job of its kind."""
    done = set[tuple[str, str | None]]()
    ended = ModelJobRow.status.in_(("completed", "failed"))
    for job in models.jobs_of(session, model_id, ended, limit=_JOBS_LOOKED_AT):
        if job.status == "completed":
            done |= {(job.action, job.source), (job.action, None)}
        elif not done or job.created_at >= since.timestamp():
            is_path = job.source and "/" in job.source
            if (job.action, job.source if is_path else None) not in done:
                return job
    return None
