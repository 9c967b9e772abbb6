"""Faults strike real processes in the middle of a run's tasks. The run must end as an unbroken one does."""

import sqlite3
import time
from contextlib import ExitStack, closing
from functools import cache

import psutil
import pytest

from retentia.shared.broker import Broker
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import Recorded
from retentia.shared.settings import Settings
from retentia.shared.spec import resolve
from retentia.worker.engine.running.trainer import train
from support.data import write_npz
from support.deployment import LOSS_STEPS, STEADY, TASK_STEPS
from support.faults import case
from support.programs import wait_for

TRAINER = "retentia job run"


def options_in(data_root, tasks):
    write_npz(data_root / "images.npz", classes=2 * tasks)
    return STEADY | {"data.tasks": tasks, "method.memory": 6 * tasks}


def comparable(event):
    event = {key: value for key, value in event.items() if key != "run_id"}
    return event | {"result": event["result"] | {"seconds": None}} if "result" in event else event


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    @cache
    def events_with(tasks):
        folder, events = tmp_path_factory.mktemp("unbroken"), []
        train(resolve("demo", options_in(folder, tasks)), folder / "run", events.append, places=DataPaths(folder))
        return [comparable(event.model_dump(mode="json")) for event in events if isinstance(event, Recorded)]

    return events_with


def hold_inside(lab, run, task):
    """Lets the run go on until the first losses of this task are stored."""
    while len(lab.run(run)["checkpoints"]) < task - 1:
        lab.injector.advance(LOSS_STEPS)
    lab.injector.advance(LOSS_STEPS)
    lab.events_until_task(run, task)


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
    lab.injector.advance(LOSS_STEPS)  # Training goes on.
    lab.serve("--no-worker")


def freeze(lab):
    """On SQLite, between two writes: a process frozen inside one holds the whole file until it wakes or is killed."""
    worker = lab.process("worker")
    with ExitStack() as stack:
        for file in lab.home.glob("*.db"):
            stack.enter_context(closing(sqlite3.connect(file, timeout=30))).execute("BEGIN EXCLUSIVE")
        worker.suspend()
        wait_for(lambda: worker.status() == psutil.STATUS_STOPPED, "the worker to freeze")
    return worker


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
    worker = freeze(lab)
    lab.client.post(f"/runs/{run}/resume")
    time.sleep(0.5)
    lose_messages(lab)
    worker.resume()


def kill_everything(lab, run):
    lab.kill_all()
    if lab.postgres:
        lab.postgres.crash()
        lab.postgres.start()
    lose_messages(lab)
    lab.serve("--no-worker").start_worker()


def freeze_worker(lab, run):
    worker = freeze(lab)
    lab.wait_for_status(run, "queued")
    lab.start_worker("replacement")
    lab.wait_for_status(run, "running")
    worker.resume()


def database_down(lab, run):
    if lab.postgres:
        lab.postgres.crash()
        assert lab.client.get(f"/runs/{run}").status_code == 503
        lab.injector.allow(LOSS_STEPS)  # For events that cannot be stored.
        time.sleep(lab.lease_seconds + 2)
        lab.postgres.start()
    else:
        with closing(sqlite3.connect(lab.home / "retentia.db", timeout=30)) as hog:
            hog.execute("BEGIN IMMEDIATE")
            lab.injector.allow(LOSS_STEPS)
            time.sleep(lab.lease_seconds + 2)


def thirty_messages(lab, run):
    def workers():
        return [worker["id"] for worker in lab.client.get("/health").json()["workers"]]

    before = lab.events_until_task(run, len(lab.run(run)["checkpoints"]) + 1)
    lab.start_worker("idle")
    wait_for(lambda: len(workers()) > 1, "a second worker")
    Broker(Settings(broker_url=lab.environment["RETENTIA_BROKER_URL"])).wake(workers() * 15)
    lab.injector.release()
    assert [data["status"] for _, kind, data in lab.events(run)[len(before) :] if kind == "status"] == ["completed"]


def die_writing_a_checkpoint(lab, run):
    lab.injector.die_writing.touch()
    lab.injector.advance(TASK_STEPS)
    assert not lab.injector.die_writing.exists()


def damaged_checkpoint(lab, run):
    lab.client.post(f"/runs/{run}/pause")
    lab.wait_for_status(run, "paused")
    newest = max((lab.home / "runs" / run / "checkpoints").iterdir())
    newest.write_bytes(newest.read_bytes()[:-100])
    lab.client.post(f"/runs/{run}/resume")


def full_disk(lab, run):
    lab.injector.full_disk.touch()
    lab.injector.allow(TASK_STEPS)
    assert "The disk is full" in lab.wait_for_status(run, "failed")["error"]
    lab.injector.full_disk.unlink()
    lab.client.post(f"/runs/{run}/resume")


# In an order in which they can follow each other: the last two leave more workers than one.
FAULTS = [
    *(kill_trainer, stop_worker, kill_worker, kill_api, die_writing_a_checkpoint, damaged_checkpoint, full_disk),
    *(kill_broker, kill_everything, database_down, freeze_worker, thirty_messages),
]


CASES = [
    case("sqlite", FAULTS),
    case("postgresql", [kill_broker, kill_everything, database_down]),
    *(case(database, [fault], pytest.mark.faults) for database in ("sqlite", "postgresql") for fault in FAULTS),
]


@pytest.mark.parametrize(("lab", "faults"), CASES, indirect=["lab"])
def test_a_run_struck_by_faults_ends_as_an_unbroken_one(lab, faults, unbroken):
    """One fault to a task, since three crashes with no progress between them fail a run."""
    tasks = len(faults) + 2
    lab.injector.allow(0)
    (run,) = lab.launch(options_in(lab.home / "data", tasks))
    for task, fault in enumerate(faults, 2):
        hold_inside(lab, run, task)
        assert lab.run(run)["status"] == "running", fault
        fault(lab, run)
    lab.injector.release()
    result = lab.wait_for_status(run, "completed")["result"]

    events, expected = lab.events(run), unbroken(tasks)
    assert [number for number, _, _ in events] == list(range(1, len(events) + 1))
    assert [comparable(data) for _, _, data in events if "number" in data] == expected
    assert result | {"seconds": None} == expected[-1]["result"]
    wait_for(lambda: not lab.living(TRAINER), "the trainers to end")
    assert not list(lab.home.rglob("*.unfinished"))


@pytest.mark.parametrize("lab", ["sqlite"], indirect=True)
def test_the_fault_of_too_little_memory_fails_that_run_with_advice_and_the_worker_lives_on(lab):
    lab.injector.little_memory.touch()
    huge, small = lab.launch(STEADY | {"model.width": 4096}) + lab.launch(STEADY | {"train.epochs": 1})
    assert "Out of memory. Lower train.batch_size" in lab.wait_for_status(huge, "failed")["error"]
    lab.wait_for_status(small, "completed")
