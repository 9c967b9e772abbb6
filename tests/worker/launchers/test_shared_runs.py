"""The order in which slots take runs that share their first task, and that both launchers let them share it."""

from fastapi.testclient import TestClient

from retentia.backend.app import create_app
from retentia.cli import main
from retentia.migrations import upgrade
from retentia.shared.db import experiments, jobs, workers
from retentia.shared.db.database import Database
from retentia.shared.db.tables import RunRow
from retentia.shared.experiments.folder import ExperimentFolder
from retentia.shared.experiments.grid import expand
from retentia.shared.jobs import Slot
from retentia.shared.paths import DataPaths
from retentia.shared.settings import Settings
from retentia.worker.launchers.local import Runner
from support.data import write_npz
from support.research import SMALL, write_experiment
from support.scheduling import scheduler_for

TWO = {"method.name": ["finetune", "cassle"]}
FOUR = {"method.name": ["finetune", "cassle", "pnr", "edsr"]}


def queue(database, slots, grid, seeds, values=()):
    with database.writing() as session:
        workers.check_in(session, workers.Worker(id="one", host="lab", devices=[], slots=slots), 600)
        return experiments.create(session, "test", {}, expand("demo", dict(values), grid, seeds)).id


def start(database):
    with database.writing() as session:
        run = session.get(RunRow, jobs.claim(session, "one", Slot(), 600, jobs.ready(session)).job_id)
        return run.id, f"{run.method} {run.spec['seed']}"


def test_a_slot_takes_the_slowest_run_that_need_not_wait(database_url):
    upgrade(database := Database(database_url))
    queue(database, 2, FOUR, [0, 1])
    started = [start(database) for _ in range(3)]
    assert [name for _, name in started] == ["edsr 0", "edsr 1", "cassle 0"]  # The last has nothing better to do.
    with database.writing() as session:
        session.get(RunRow, started[1][0]).headline = {"learned": 1}
    assert start(database)[1] == "cassle 1"
    queue(database, 2, {"method.name": ["er"]}, [0])
    assert start(database)[1] == "er 0"
    database.engine.dispose()


def test_one_slot_keeps_the_order_that_was_asked_for(tmp_path):
    upgrade(database := Database(tmp_path / "test.db"))
    queue(database, 1, FOUR, [0, 1])
    assert [start(database)[1] for _ in range(2)] == ["finetune 0", "cassle 0"]


def shared_parts(cache):
    """Each run that scores the floors or trains the first task leaves a file of its own."""
    return sorted(file.name[:3] for file in cache.glob("sources/*/first-tasks/*/checkpoints/*"))


def test_two_slots_of_a_server_train_a_first_task_once_and_it_goes_with_its_dataset(tmp_path):
    upgrade(database := Database((settings := Settings(home=tmp_path)).database))
    api = TestClient(create_app(settings), base_url="http://127.0.0.1/api/v1")
    upload = api.post("/datasets?name=x.npz", content=write_npz(tmp_path / "x.npz").read_bytes()).json()["id"]
    experiment = queue(database, 2, TWO, [0], SMALL | {"data.source": upload})
    with scheduler_for(settings, database) as scheduler:
        scheduler.run([Slot(), Slot()], until_idle=True)
    runs = api.get(f"/experiments/{experiment}").json()["runs"]
    assert [(run["status"], run["label"]) for run in runs] == [("completed", "Finetune"), ("completed", "CaSSLe")]
    assert shared_parts(tmp_path / "cache") == ["000", "001"]
    for path in (f"/experiments/{experiment}", f"/datasets/{upload}"):
        api.delete(path).raise_for_status()
    assert not shared_parts(tmp_path / "cache")


def test_so_do_those_of_a_folder_which_start_on_different_seeds(tmp_path, monkeypatch):
    file = write_experiment(tmp_path, grid=TWO, seeds=[0, 1])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert main(["run", str(file), "--out", str(tmp_path / "out"), "--slots", "2"]) == 0
    assert shared_parts(tmp_path / "retentia") == ["000", "000", "001", "001"]
    runner = Runner(experiment := ExperimentFolder(tmp_path / "out"), DataPaths(tmp_path), [])
    runner._queued, runner._has_one_slot = list(experiment.manifest.runs), False
    claims = [runner._claim(Slot()) for _ in range(2)]
    assert [(one.job.options["method"]["name"], one.job.options["seed"]) for one in claims] == [
        ("cassle", 0),
        ("cassle", 1),
    ]
    for claim in claims:
        claim.close()


def test_a_waiting_run_takes_over_from_one_that_is_deleted(tmp_path):
    upgrade(database := Database((settings := Settings(home=tmp_path)).database))
    write_npz(tmp_path / "data" / "images.npz")
    experiment, said = queue(database, 2, TWO, [0], SMALL | {"train.first_epochs": 3000}), {}

    def watch(claim, scheduler):
        def report(events, *others, report=claim.report):
            said.setdefault(claim.job.id, []).extend(getattr(event, "activity", event.type) for event in events)
            waiting = [key for key, words in list(said.items()) if any("Waiting for task 1" in one for one in words)]
            if "losses" in said[claim.job.id] and waiting == [claim.job.id]:
                scheduler.stop()
            elif "losses" in said[claim.job.id] and waiting:
                with database.writing() as session:
                    experiments.delete_run(session, claim.job.id)
            return report(events, *others)

        claim.report = report
        return claim

    with scheduler_for(settings, database, watch) as scheduler:
        scheduler.run([Slot(), Slot()], until_idle=True)
    with database.reading() as session:
        (left,) = experiments.runs_of(session, [experiment])
    assert said[left.id].index("Waiting for task 1, which another run trains for both") < said[left.id].index("losses")
