"""A worker's scheduler in the test's own process, with real jobs' processes and no broker."""

from contextlib import closing
from functools import partial

from retentia.backend.ops import tuner
from retentia.shared.db import jobs
from retentia.shared.db.database import Database
from retentia.shared.jobs import Slot
from retentia.shared.remote.storage import open_storage
from retentia.worker.jobs.processes import preload
from retentia.worker.jobs.scheduler import Scheduler
from retentia.worker.launchers.claims import claim_for
from retentia.worker.launchers.plugins import Plugins

ANY_JOB = Slot(["runs", "analyses", "updates", "labels"])


def scheduler_for(settings, database, watch=lambda claim, scheduler: claim):
    """`watch` may wrap each claim, to see or disturb its reports."""
    preload({})
    take = partial(claim_for, open_storage(settings, database), "test", Plugins([]))
    scheduler = Scheduler(
        lambda free: ((place, watch(claim, scheduler)) for place, claim in take(free)), settings.renewal_seconds
    )
    return closing(scheduler)


def work_off(settings):
    """Does what the reconciler and a worker do, until no job is ready."""
    database = Database(settings.database)
    with scheduler_for(settings, database) as scheduler:
        while True:
            with database.writing() as session:
                while jobs.reclaim_one_expired(session):
                    session.flush()
            tuner.advance(database)
            with database.reading() as session:
                if not jobs.ready(session):
                    return database.engine.dispose()
            scheduler.run([ANY_JOB], until_idle=True)
