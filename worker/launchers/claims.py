"""A server's jobs, as a worker takes them from SQL."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from retentia.shared.db import folders, jobs
from retentia.shared.db.tables import AnalysisRow, JobRow, ModelJobRow, RunRow
from retentia.shared.errors import RetentiaError
from retentia.shared.jobs import Ending, Requested
from retentia.shared.models.jobs import JOBS, job_files
from retentia.shared.remote.bucket import StoreError
from retentia.shared.remote.storage import RemoteStorage, Storage
from retentia.shared.results.events import ENDED, Event
from retentia.shared.settings import Settings
from retentia.shared.storage.runs import LOG
from retentia.worker.jobs.protocol import Job
from retentia.worker.jobs.scheduler import FreeSlots
from retentia.worker.jobs.supervisor import StoreDown
from retentia.worker.launchers.plugins import Plugins

logger = logging.getLogger(__name__)


class SqlClaim:
    def __init__(self, storage: Storage, lease: jobs.Lease, job: Job, scratch: ExitStack) -> None:
        """Closing `scratch` removes the job's working copy, if it has one."""
        self._storage, self._database, self._lease, self.job = storage, storage.database, lease, job
        self._scratch, self._has_saved_log = scratch, False

    def report(self, events: Sequence[Event], confirm: bool, ending: Ending | None) -> Requested | None:
        if ending:  # Before anyone can see that an erasure has ended.
            self._discard_files_of_ended_jobs()
            self._save_log()
        with _reaching_sql(), self._database.writing() as session:
            requested = jobs.report(session, self._lease, events, confirm)
            if ending:
                jobs.release(session, self._lease, ending)
        if ending:  # A model's errors may name samples, and no erasure reaches this log.
            logger.info("Job %s %s. %s", self.job.id, ending.outcome, (self.job.kind != "model" and ending.error) or "")
        return requested

    def close(self) -> None:
        self._scratch.close()
        self._discard_files_of_ended_jobs()
        if self.job.is_remote:
            with _reaching_sql(), self._database.writing() as session:
                folders.collect_soon(session, self.job.key)  # It may have uploaded after its lease was lost.
            return
        with _reaching_sql(), self._database.reading() as session:
            # A job goes only with its run or model. Its process may have written more since their folder was removed.
            if session.get(JobRow, self.job.id) is None:
                self._storage.remove(self.job.key)

    def _save_log(self) -> None:
        if isinstance(self._storage, RemoteStorage) and not self._has_saved_log:
            self._has_saved_log = True
            with _reaching_sql(), suppress(OSError, RetentiaError):
                if content := self.job.log.read_bytes():
                    has_lease = partial(jobs.leased, lease=self._lease)
                    self._storage.rewrite(self.job.key, LOG, lambda earlier: earlier + content, has_lease)

    def _discard_files_of_ended_jobs(self) -> None:
        with _reaching_sql():
            if ids := {Path(Path(name).parts[0]).stem for name in self._storage.sizes(self.job.key, JOBS)}:
                with self._database.reading() as session:
                    ended = session.scalars(select(JobRow.id).where(JobRow.id.in_(ids), JobRow.status.in_(ENDED))).all()
                self._storage.discard(self.job.key, [path for job_id in ended for path in job_files(job_id)])


def claim_for(storage: Storage, worker_id: str, plugins: Plugins, free: FreeSlots) -> Iterator[tuple[int, SqlClaim]]:
    """A job for each of these slots that can have one. SQLite has one writer, so it first looks at what is ready."""
    settings, database = storage.settings, storage.database
    with suppress(StoreDown), _reaching_sql():
        with database.reading() as session:
            storage.check(session)
            ready = set(jobs.ready(session))
        for place, slot in free:
            if not (met := {needs for needs in ready if slot.meets(needs, plugins.keys)}):
                continue
            with ExitStack() as scratch, database.writing() as session:
                if not (lease := jobs.claim(session, worker_id, slot, settings.lease_seconds, met, place)):
                    ready -= set() if slot.admits else met
                    continue
                root = scratch.enter_context(storage.workspace())
                job = _job_of(session.get_one(JobRow, lease.job_id), root, settings, plugins)
                claim = SqlClaim(storage, lease, job, scratch.pop_all())
            logger.info("Job %s started, in %s.", job.id, job.folder)
            yield place, claim


def _job_of(row: JobRow, root: Path, settings: Settings, plugins: Plugins) -> Job:
    match row:
        case RunRow():
            own = {"folder": root / "runs" / row.id, "options": row.spec, "loggers": settings.loggers}
            own["experiment"] = row.experiment_id
        case AnalysisRow():
            own = {"folder": root / "runs" / row.run_id, "options": row.options, "stages": row.stages}
        case ModelJobRow():
            own = {"folder": root / "models" / row.model_id}
    common = {"id": row.id, "kind": row.kind, "token": row.token, "lease_seconds": settings.lease_seconds}
    common["settings"] = settings.model_dump(mode="json", exclude={"token", "broker_url"})
    needed = plugins.providing(row.plugins.split())
    return Job.model_validate(own | common | {"places": settings.places, "plugins": needed})


@contextmanager
def _reaching_sql() -> Iterator[None]:
    try:
        yield
    except SQLAlchemyError as error:
        logger.warning("The database does not answer: %s", str(error).splitlines()[0])
        raise StoreDown from error
    except StoreError as error:
        logger.warning("%s", error)
        raise StoreDown from error
