"""Each fault strikes real processes inside a run's second task. The run must end as an unbroken one does."""

import signal
import sqlite3
import time
from contextlib import ExitStack, closing
from pathlib import Path

import psutil
import pytest

from retentia.shared.broker import Broker
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import Recorded
from retentia.shared.settings import Settings
from retentia.shared.spec import resolve
from retentia.worker.engine.running.trainer import train
from support.deployment import STEADY, Deployment
from support.programs import Postgres, wait_for

LEASE = 5
TRAINER = "retentia job run"


def comparable(event):
    event = {key: value for key, value in event.items() if key != "run_id"}
    return event | {"result": event["result"] | {"seconds": None}} if "result" in event else event


@pytest.fixture(scope="module")
def unbroken(images, tmp_path_factory):
    train(
        resolve("demo", STEADY),
        tmp_path_factory.mktemp("unbroken"),
        (events := []).append,
        places=DataPaths(images.parent),
    )
    return [comparable(event.model_dump(mode="json")) for event in events if isinstance(event, Recorded)]


@pytest.fixture
def lab(request, tmp_path):
    """An API and a worker, on SQLite with the embedded broker or on PostgreSQL with Redis."""
    injection = {"PYTHONPATH": str(Path(__file__).parent / "injection"), "FAULT_FLAGS": str(tmp_path)}
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres()) if request.param == "postgresql" else None
        lab = stack.enter_context(Deployment(tmp_path, RETENTIA_LEASE_SECONDS=str(LEASE), **injection))
        lab.postgres = postgres
        if postgres:
            lab.environment["RETENTIA_DATABASE_URL"] = postgres.new_database()
            lab.start_redis()
        else:
            lab.environment["RETENTIA_BROKER_URL"] = f"sqla+sqlite:///{lab.home}/broker.db"
        lab.serve("--no-worker").start_worker()
        yield lab


def kill_trainer(lab, run):
    (trainer,) = lab.living(TRAINER)
    trainer.kill()


def kill_worker(lab, run):
    lab.kill("worker")
    wait_for(lambda: not lab.living(TRAINER), "the orphan to end itself")
    lab.start_worker()


def stop_worker(lab, run):
    lab.processes["worker"].terminate()
    assert lab.processes["worker"].wait(60) == 0
    assert lab.run(run)["status"] == "queued"
    lab.start_worker()


def kill_api(lab, run):
    lab.kill("api")
    time.sleep(1)
    lab.serve("--no-worker")


def freeze(lab):
    """On SQLite, between two writes: a process frozen inside one holds the whole file until it wakes or is killed."""
    worker = psutil.Process(lab.processes["worker"].pid)
    with ExitStack() as stack:
        for file in lab.home.glob("*.db"):
            stack.enter_context(closing(sqlite3.connect(file, timeout=30))).execute("BEGIN EXCLUSIVE")
        worker.suspend()
        wait_for(lambda: worker.status() == psutil.STATUS_STOPPED, "the worker to freeze")


def lose_messages(lab):
    if lab.postgres:
        lab.kill("broker")
        time.sleep(1)
        lab.start_redis()
    else:  # The embedded broker is a file, and has no process to kill.
        with closing(sqlite3.connect(lab.home / "broker.db")) as broker, broker:
            broker.execute("DELETE FROM kombu_message")


def kill_broker(lab, run):
    """The run is paused across it, so that it needs the broker again."""
    lab.client.post(f"/runs/{run}/pause")
    lab.wait_for_status(run, "paused")
    freeze(lab)
    lab.client.post(f"/runs/{run}/resume")
    time.sleep(0.5)
    lose_messages(lab)
    lab.processes["worker"].send_signal(signal.SIGCONT)


def kill_everything(lab, run):
    for process in lab.living():
        process.kill()
    lab.kill("api")
    if lab.postgres:
        lab.postgres.crash()
        lab.postgres.start()
    lose_messages(lab)
    lab.serve("--no-worker").start_worker()


def freeze_worker(lab, run):
    freeze(lab)
    lab.wait_for_status(run, "queued")
    lab.start_worker("replacement")
    lab.wait_for_status(run, "running")
    lab.processes["worker"].send_signal(signal.SIGCONT)


def database_down(lab, run):
    if lab.postgres:
        lab.postgres.crash()
        assert lab.client.get(f"/runs/{run}").status_code == 503
        time.sleep(LEASE + 2)
        lab.postgres.start()
    else:
        with closing(sqlite3.connect(lab.home / "retentia.db", timeout=30)) as hog:
            hog.execute("BEGIN IMMEDIATE")
            time.sleep(LEASE + 2)


def thirty_messages(lab, run):
    lab.start_worker("idle")
    wait_for(lambda: len(lab.client.get("/health").json()["workers"]) == 2, "the second worker")
    both = [worker["id"] for worker in lab.client.get("/health").json()["workers"]]
    Broker(Settings(broker_url=lab.environment["RETENTIA_BROKER_URL"])).wake(both * 15)
    lab.wait_for_status(run, "completed")
    assert [data["status"] for _, kind, data in lab.events(run) if kind == "status"] == [
        "queued",
        "running",
        "completed",
    ]


def die_writing_a_checkpoint(lab, run):
    (flag := lab.folder / "die-writing").touch()
    wait_for(lambda: not flag.exists(), "the next checkpoint")


def damaged_checkpoint(lab, run):
    lab.client.post(f"/runs/{run}/pause")
    lab.wait_for_status(run, "paused")
    newest = max((lab.home / "runs" / run / "checkpoints").iterdir())
    newest.write_bytes(newest.read_bytes()[:-100])
    lab.client.post(f"/runs/{run}/resume")


def full_disk(lab, run):
    (lab.folder / "full-disk").touch()
    assert "The disk is full" in lab.wait_for_status(run, "failed")["error"]
    (lab.folder / "full-disk").unlink()
    lab.client.post(f"/runs/{run}/resume")


FAULTS = [
    *(kill_trainer, kill_worker, stop_worker, kill_api, kill_broker, kill_everything, freeze_worker),
    *(database_down, thirty_messages, die_writing_a_checkpoint, damaged_checkpoint, full_disk),
]
QUICK = [("postgresql", kill_everything)]
CASES = [
    pytest.param(stack, fault, marks=[] if (stack, fault) in QUICK else [pytest.mark.faults])
    for stack in ("sqlite", "postgresql")
    for fault in FAULTS
]


@pytest.mark.parametrize(("lab", "fault"), CASES, indirect=["lab"])
def test_the_run_ends_as_an_unbroken_one(lab, fault, unbroken):
    (run,) = lab.launch()
    lab.wait_for_second_task(run)
    assert lab.run(run)["status"] == "running"
    fault(lab, run)
    result = lab.wait_for_status(run, "completed")["result"]

    events = lab.events(run)
    assert [number for number, _, _ in events] == list(range(1, len(events) + 1))
    assert [comparable(data) for _, _, data in events if "number" in data] == unbroken
    assert result | {"seconds": None} == unbroken[-1]["result"]
    wait_for(lambda: not lab.living(TRAINER), "the trainers to end")
    assert not list(lab.home.rglob("*.unfinished"))


@pytest.mark.faults
@pytest.mark.parametrize("lab", ["sqlite"], indirect=True)
def test_out_of_memory_fails_that_run_with_advice_and_the_worker_lives_on(lab):
    (lab.folder / "little-memory").touch()
    huge, small = lab.launch(STEADY | {"model.width": 4096}) + lab.launch(STEADY | {"train.epochs": 1})
    assert "Out of memory. Lower train.batch_size" in lab.wait_for_status(huge, "failed")["error"]
    lab.wait_for_status(small, "completed")
