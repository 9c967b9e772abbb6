import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event

from retentia.backend.ops import tuner
from retentia.migrations import upgrade
from retentia.shared.db import analyses, events, experiments, jobs, models, workers
from retentia.shared.db.database import Database
from retentia.shared.db.tables import Base, JobRow, new_id
from retentia.shared.experiments.grid import expand
from retentia.shared.experiments.tuning import with_trials
from retentia.shared.jobs import Ending, LeaseLost, Slot
from retentia.shared.parts.catalog import BUILT_IN
from retentia.shared.results.events import Losses
from retentia.shared.spec.tuning import Tuning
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


def claim(database, devices=("cpu",), seconds=60, lanes=("runs", "analyses", "updates", "labels"), place=0):
    slot = Slot(lanes, devices)
    with database.writing() as session:
        met = [needs for needs in jobs.ready(session) if slot.meets(needs, ())]
        return jobs.claim(session, "worker", slot, seconds, met, place)


def release(database, lease, outcome="completed", error=None):
    write(database, jobs.release, lease, Ending(outcome=outcome, error=error))


def row(database, job_id):
    with database.reading() as session:
        return session.get(JobRow, job_id)


def status(database, lease):
    return row(database, lease.job_id).status


def spec(database, lease):
    return write(database, lambda session: experiments.get_run(session, lease.job_id).spec)


def queue_for_model(database, model="model", action="update", owner="", **columns):
    def add(session):
        if not session.get(models.ModelRow, model):
            models.add(session, model, model, owner)
        return models.queue(session, model, action, [], id=new_id(), details={}, **columns).id

    return write(database, add)


@pytest.fixture(params=["run", "analysis", "model"])
def job(request, database):
    """The id of the one queued job, of each kind in turn."""
    if request.param == "model":
        return queue_for_model(database)
    (run,) = write(database, experiments.runs_of, [queue(database)])
    if request.param == "run":
        return run.id
    release(database, claim(database))
    return write(database, analyses.request, run.id, {"kind": "map"}, 1).id


def revoke(database, job_id):
    write(database, lambda session: jobs.revoke(session, session.get(JobRow, job_id)))


def losses(number):
    return Losses(number=number, stage=0, step=number, terms={"objective": 1})


def test_the_migrations_make_the_tables_of_the_models(database):
    upgrade(database)  # A second time changes nothing.
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_contending_workers_claim_each_run_once(database):
    queue(database, runs=12)
    with ThreadPoolExecutor(8) as pool:
        claimed = [lease.job_id for lease in pool.map(lambda _: claim(database), range(30)) if lease]
    assert len(claimed) == len(set(claimed)) == 12


def test_runs_start_in_order_and_only_on_a_worker_with_their_device(database):
    queue(database, **{"train.device": "cuda"})
    queue(database, runs=2)
    assert [spec(database, claim(database))["seed"] for _ in range(2)] == [0, 1]
    assert claim(database) is None
    assert spec(database, claim(database, devices=("cuda", "cpu")))["train"]["device"] == "cuda"


def test_a_replaced_worker_can_write_nothing(database, job):
    old = claim(database, seconds=-1)
    assert write(database, jobs.reclaim_one_expired) == job
    assert status(database, old) == "queued"
    new = claim(database)
    assert write(database, jobs.reclaim_one_expired) is None
    for action, argument in ((jobs.report, [losses(1)]), (jobs.release, Ending(outcome="failed"))):
        with pytest.raises(LeaseLost):
            write(database, action, old, argument)
    assert (new.token, status(database, new)) == (old.token + 1, "running")


def test_a_worker_that_froze_in_the_middle_of_a_batch_loses_its_run(postgres):
    upgrade(database := Database(postgres.new_database()))
    queue(database)
    lease = claim(database, seconds=-1)
    with database.engine.connect() as frozen:
        wire = frozen.connection.driver_connection.pgconn
        wire.enter_pipeline_mode()
        wire.send_query_params(b"SELECT id FROM jobs FOR UPDATE", None)
        wire.send_flush_request()
        wire.flush()
        assert wire.get_result().ntuples == 1
        database.end_stalled_writers(60)
        assert write(database, jobs.reclaim_one_expired) is None

        def reclaim():
            database.end_stalled_writers(0)
            return write(database, jobs.reclaim_one_expired)

        assert wait_for(reclaim, "the row to be freed", seconds=15) == lease.job_id
        frozen.invalidate()
    database.engine.dispose()


def test_events_told_again_after_a_resume_are_stored_once(database):
    experiment = queue(database)
    lease = claim(database)
    write(database, jobs.report, lease, [losses(1), losses(2)])
    write(database, jobs.report, lease, [losses(1), losses(2), losses(3)])
    page = write(database, events.read, experiment, lease.job_id, 2)
    assert [(number, kind) for number, kind, _ in page.events] == [(3, "losses"), (4, "losses"), (5, "losses")]


def test_a_reader_misses_no_event_of_runs_that_write_at_once(database):
    experiment = queue(database, runs=4)

    def work(lease):
        for number in range(1, 26):
            write(database, jobs.report, lease, [losses(number)])
        release(database, lease, "completed")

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
        write(database, jobs.report, lease := claim(database), [losses(number)])
        release(database, lease, "crashed", "Cause.")
    assert status(database, lease) == "queued"
    for _ in range(2):
        release(database, claim(database), "crashed", "Cause.")
    run = write(database, experiments.get_run, lease.job_id)
    assert (run.status, run.error) == ("failed", "It broke off 3 times in a row. Cause.")


@pytest.mark.parametrize(("action", "outcome"), [(experiments.pause, "paused"), (experiments.cancel, "cancelled")])
def test_a_wish_outlives_the_worker(database, action, outcome):
    queue(database)
    lease = claim(database, seconds=-1)
    write(database, lambda session: action(session, experiments.get_run(session, lease.job_id)))
    write(database, jobs.reclaim_one_expired)
    assert status(database, lease) == outcome


def test_users_take_turns(database):
    for owner, runs in (("a", 6), ("b", 2), ("c", 1)):
        write(database, experiments.create, "test", {}, expand("demo", {}, {}, list(range(runs))), owner)
    order = ""
    while lease := claim(database):
        order += write(database, experiments.get_run, lease.job_id).owner
        release(database, lease, "completed")
        time.sleep(0.002)  # SQLite's clock counts milliseconds.
    assert order == "abcabaaaa"


def test_a_launch_takes_as_many_statements_for_many_runs_as_for_few(database):
    statements = []
    event.listen(database.engine, "before_cursor_execute", lambda *arguments: statements.append(arguments[2]))
    queue(database, 2)
    few = len(statements)
    queue(database, 200)
    assert len(statements) == 2 * few


def test_users_take_turns_with_their_models_too(database):
    for model in ("a1", "a2", "a3", "b1"):
        queue_for_model(database, model, owner=model[0])
        time.sleep(0.002)
    assert [row(database, claim(database).job_id).model_id for _ in range(4)] == ["a1", "b1", "a2", "a3"]


def test_an_update_that_asks_for_a_gpu_waits_for_one_and_then_goes_before_runs_and_holds_its_slot(database):
    write(database, workers.check_in, workers.Worker(id="worker", host="lab", devices=[], slots=1), 60)
    queue(database)
    update, labels = queue_for_model(database, device="cuda"), queue_for_model(database, "other", "labels")
    assert claim(database, lanes=["updates"]) is None
    assert claim(database, lanes=["labels"], place=3).job_id == labels
    assert write(database, workers.alive)[0].busy == 0
    assert claim(database, ["cuda", "cpu"], lanes=["runs", "updates"]).job_id == update
    assert write(database, workers.alive)[0].busy == 1


def test_clean_stops_never_fail_a_job_and_three_crashes_do(database, job):
    for outcome in ["stopped"] * 5 + ["crashed"] * 2:
        release(database, claim(database), outcome, "Cause.")
    assert row(database, job).status == "queued"
    release(database, claim(database), "crashed", "Cause.")
    assert (row(database, job).status, row(database, job).error) == ("failed", "It broke off 3 times in a row. Cause.")


def test_an_update_that_gets_further_outlasts_any_number_of_crashes(database):
    job = queue_for_model(database)
    for step in range(1, 6):
        write(database, jobs.report, lease := claim(database), [losses(step)])
        release(database, lease, "crashed")
    assert row(database, job).status == "queued"
    assert [point["step"] for point in row(database, job).details["losses"]] == [1, 2, 3, 4, 5]


def test_a_job_is_either_cancelled_or_confirmed(database):
    cancelled, confirmed = queue_for_model(database), queue_for_model(database)
    lease = claim(database)
    revoke(database, cancelled)
    with pytest.raises(LeaseLost):
        write(database, jobs.report, lease, [], True)
    write(database, jobs.report, claim(database), [], True)
    revoke(database, confirmed)
    assert [row(database, job).status for job in (cancelled, confirmed)] == ["cancelled", "running"]


def test_a_models_jobs_go_in_turn_though_one_between_them_is_cancelled(database):
    first, second, third = (queue_for_model(database, action=action) for action in ("update", "update", "labels"))
    lease = claim(database)
    revoke(database, second)
    assert (lease.job_id, claim(database)) == (first, None)
    release(database, lease, "failed")
    assert claim(database).job_id == third


def test_trials_go_in_turn_though_one_is_deleted_and_another_fails(database):
    tuning = Tuning(trials=3)
    planned = with_trials(expand("demo", {}, {}, [0]), tuning, BUILT_IN)
    experiment = write(database, experiments.create, "test", {"tune": tuning.model_dump()}, planned).id
    final, first, second, third = (run.id for run in write(database, experiments.runs_of, [experiment]))
    assert claim(database) is None, "it has no values yet"
    write(database, experiments.delete_run, second)
    for expected in (first, third, final):
        tuner.advance(database)
        lease = claim(database)
        assert lease.job_id == expected
        tuner.advance(database)
        assert claim(database) is None
        assert row(database, expected).device == "auto"
        release(database, lease, "failed", "Out of memory.")


def test_analyses_go_with_their_run_and_jobs_with_their_model(database):
    (run,) = write(database, experiments.runs_of, [queue(database)])
    gone = [write(database, analyses.request, run.id, {"kind": "map"}, 1).id, queue_for_model(database)]
    write(database, experiments.delete_experiment, run.experiment_id)
    write(database, lambda session: session.delete(models.get(session, "model")))
    assert [row(database, job) for job in (run.id, *gone)] == [None] * 3
