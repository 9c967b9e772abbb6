import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event

from retentia.migrations import upgrade
from retentia.shared.db import events, experiments, leases
from retentia.shared.db.database import Database
from retentia.shared.db.tables import Base
from retentia.shared.experiments.grid import expand
from retentia.shared.results.events import Losses
from support.programs import wait_for


@pytest.fixture
def database(database_url):
    upgrade(database := Database(database_url))
    yield database
    database.engine.dispose()


def write(database, action, *arguments):
    with database.writing() as session:
        return action(session, *arguments)


def queue(database, runs=1, **values):
    return write(database, experiments.create, "test", {}, expand("demo", values, {}, list(range(runs)))).id


def claim(database, devices=("cpu",), seconds=60):
    return write(database, leases.claim, "worker", devices, seconds)


def status(database, lease):
    return write(database, experiments.get_run, lease.run_id).status


def losses(number):
    return Losses(number=number, stage=0, step=number, terms={"objective": 1})


def test_the_migrations_make_the_tables_of_the_models(database):
    upgrade(database)  # A second time changes nothing.
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_contending_workers_claim_each_run_once(database):
    queue(database, runs=12)
    with ThreadPoolExecutor(8) as pool:
        claimed = [lease.run_id for lease in pool.map(lambda _: claim(database), range(30)) if lease]
    assert len(claimed) == len(set(claimed)) == 12


def test_runs_start_in_order_and_only_on_a_worker_with_their_device(database):
    queue(database, **{"train.device": "cuda"})
    queue(database, runs=2)
    assert [claim(database).spec["seed"] for _ in range(2)] == [0, 1]
    assert claim(database) is None
    assert claim(database, devices=("cuda", "cpu")).spec["train"]["device"] == "cuda"


def test_a_replaced_worker_can_write_nothing(database):
    queue(database)
    old = claim(database, seconds=-1)
    assert write(database, leases.reclaim_one_expired) == old.run_id
    new = claim(database)
    assert write(database, leases.reclaim_one_expired) is None
    for action, argument in ((leases.report, [losses(1)]), (leases.release, "failed")):
        with pytest.raises(leases.LeaseLost):
            write(database, action, old, argument)
    assert (new.token, status(database, new)) == (old.token + 1, "running")


def test_a_worker_that_froze_in_the_middle_of_a_batch_loses_its_run(postgres):
    upgrade(database := Database(postgres.new_database()))
    queue(database)
    lease = claim(database, seconds=-1)
    with database.engine.connect() as frozen:
        wire = frozen.connection.driver_connection.pgconn
        wire.enter_pipeline_mode()
        wire.send_query_params(b"SELECT id FROM runs FOR UPDATE", None)
        wire.send_flush_request()
        wire.flush()
        assert wire.get_result().ntuples == 1
        database.end_stalled_writers(60)
        assert write(database, leases.reclaim_one_expired) is None

        def reclaim():
            database.end_stalled_writers(0)
            return write(database, leases.reclaim_one_expired)

        assert wait_for(reclaim, "the row to be freed", seconds=15) == lease.run_id
        frozen.invalidate()
    database.engine.dispose()


def test_events_told_again_after_a_resume_are_stored_once(database):
    experiment = queue(database)
    lease = claim(database)
    write(database, leases.report, lease, [losses(1), losses(2)])
    write(database, leases.report, lease, [losses(1), losses(2), losses(3)])
    page = write(database, events.read, experiment, lease.run_id, 2)
    assert [(number, kind) for number, kind, _ in page.events] == [(3, "losses"), (4, "losses"), (5, "losses")]


def test_a_reader_misses_no_event_of_runs_that_write_at_once(database):
    experiment = queue(database, runs=4)

    def work(lease):
        for number in range(1, 26):
            write(database, leases.report, lease, [losses(number)])
        write(database, leases.release, lease, "completed")

    seen, page = [0], None
    with ThreadPoolExecutor(4) as pool:
        workers = [pool.submit(work, claim(database)) for _ in range(4)]
        while not (page and page.is_last) and not any(w.done() and w.exception() for w in workers):
            with database.reading() as session:
                page = events.read(session, experiment, None, seen[-1])
            seen += [number for number, _, _ in page.events]
    assert seen == list(range(4 * 28 + 1))


def test_crashes_are_capped_unless_the_run_gets_further(database):
    queue(database)
    for number in range(1, 6):
        write(database, leases.report, lease := claim(database), [losses(number)])
        write(database, leases.release, lease, "crashed", "Cause.")
    assert status(database, lease) == "queued"
    for _ in range(2):
        write(database, leases.release, claim(database), "crashed", "Cause.")
    run = write(database, experiments.get_run, lease.run_id)
    assert (run.status, run.error) == ("failed", "The run broke off 3 times in a row. Cause.")


@pytest.mark.parametrize(("action", "outcome"), [(experiments.pause, "paused"), (experiments.cancel, "cancelled")])
def test_a_wish_outlives_the_worker(database, action, outcome):
    queue(database)
    lease = claim(database, seconds=-1)
    write(database, lambda session: action(session, experiments.get_run(session, lease.run_id)))
    write(database, leases.reclaim_one_expired)
    assert status(database, lease) == outcome


def test_users_take_turns(database):
    for owner, runs in (("a", 6), ("b", 2), ("c", 1)):
        write(database, experiments.create, "test", {}, expand("demo", {}, {}, list(range(runs))), owner)
    order = ""
    while lease := write(database, leases.claim, "worker", ["cpu"], 30):
        order += write(database, experiments.get_run, lease.run_id).owner
        write(database, leases.release, lease, "completed")
        time.sleep(0.002)  # SQLite's clock counts milliseconds.
    assert order == "abcabaaaa"


def test_a_launch_takes_as_many_statements_for_many_runs_as_for_few(database):
    statements = []
    event.listen(database.engine, "before_cursor_execute", lambda *arguments: statements.append(arguments[2]))
    queue(database, 2)
    few = len(statements)
    queue(database, 200)
    assert len(statements) == 2 * few
