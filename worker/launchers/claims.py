"""A server's jobs, as a worker takes them from SQL."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from sqlalchemy.exc import SQLAlchemyError

from retentia.shared.db import jobs
from retentia.shared.db.database import Database
from retentia.shared.db.tables import AnalysisRow, JobRow, ModelJobRow, RunRow
from retentia.shared.jobs import Ending, Requested
from retentia.shared.models.jobs import discard_job_files, jobs_with_files
from retentia.shared.results.events import ENDED, Event
from retentia.shared.settings import Settings
from retentia.worker.jobs.protocol import Job
from retentia.worker.jobs.scheduler import FreeSlots
from retentia.worker.jobs.supervisor import StoreDown
from retentia.worker.launchers.plugins import Plugins

logger = logging.getLogger(__name__)


class SqlClaim:
    def __init__(self, database: Database, lease: jobs.Lease, job: Job) -> None:
        self._database, self._lease, self.job = database, lease, job

    def report(self, events: Sequence[Event], confirm: bool, ending: Ending | None) -> Requested | None:
        if ending:  # Before anyone can see that an erasure has ended.
            self._discard_files_of_ended_jobs()
        with _reaching_sql(), self._database.writing() as session:
            requested = jobs.report(session, self._lease, events, confirm)
            if ending:
                jobs.release(session, self._lease, ending)
        if ending:  # A model's errors may name samples, and no erasure reaches this log.
            logger.info("Job %s %s. %s", self.job.id, ending.outcome, (self.job.kind != "model" and ending.error) or "")
        return requested

    def close(self) -> None:
        self._discard_files_of_ended_jobs()
        with _reaching_sql(), self._database.reading() as session:
            # A job goes only with its run or model. Its process may have written more since their folder was removed.
            if session.get(JobRow, self.job.id) is None:
                shutil.rmtree(self.job.folder, ignore_errors=True)

    def _discard_files_of_ended_jobs(self) -> None:
        for job_id in jobs_with_files(self.job.folder):
            with _reaching_sql(), self._database.reading() as session:
                if (row := session.get(JobRow, job_id)) and row.status in ENDED:
                    discard_job_files(self.job.folder, job_id)


def claim_for(
    settings: Settings, database: Database, worker_id: str, plugins: Plugins, free: FreeSlots
) -> Iterator[tuple[int, SqlClaim]]:
    """A job for each of these slots that can have one. SQLite has one writer, so it first looks at what is ready."""
    with suppress(StoreDown), _reaching_sql():
        with database.reading() as session:
            ready = set(jobs.ready(session))
        for place, slot in free:
            if not (met := {needs for needs in ready if slot.meets(needs, plugins.keys)}):
                continue
            with database.writing() as session:
                if not (lease := jobs.claim(session, worker_id, slot, settings.lease_seconds, met, place)):
                    ready -= met
                    continue
                job = _job_of(session.get_one(JobRow, lease.job_id), settings, plugins)
            logger.info("Job %s started, in %s.", job.id, job.folder)
            yield place, SqlClaim(database, lease, job)


def _job_of(row: JobRow, settings: Settings, plugins: Plugins) -> Job:
    match row:
        case RunRow():
            own = {"folder": settings.run_folder(row.id), "options": row.spec, "loggers": settings.loggers}
        case AnalysisRow():
            own = {"folder": settings.run_folder(row.run_id), "options": row.options, "stages": row.stages}
        case ModelJobRow():
            own = {"folder": settings.model_folder(row.model_id), "database_url": settings.database_url}
    common = {"id": row.id, "kind": row.kind, "token": row.token, "lease_seconds": settings.lease_seconds}
    needed = plugins.providing(row.plugins.split())
    return Job.model_validate(own | common | {"places": settings.places, "plugins": needed})


@contextmanager
def _reaching_sql() -> Iterator[None]:
    try:
        yield
    except SQLAlchemyError as error:
        logger.warning("The database does not answer: %s", str(error).splitlines()[0])
        raise StoreDown from error
