"""Which runs are put on one GPU together. No GPU is used: the slots only say that they have one."""

from contextlib import closing
from queue import SimpleQueue
from threading import Thread
from types import SimpleNamespace

import pytest

import retentia
from retentia.migrations import upgrade
from retentia.shared.db import experiments
from retentia.shared.db.database import Database
from retentia.shared.db.workers import Device
from retentia.shared.experiments.grid import expand
from retentia.shared.jobs import Ending, Slot
from retentia.shared.remote.storage import open_storage
from retentia.shared.settings import Settings
from retentia.worker.jobs.scheduler import Scheduler
from retentia.worker.jobs.slots import is_small, main_slots, spare_slots
from retentia.worker.launchers.claims import claim_for
from retentia.worker.launchers.plugins import Plugins
from support.data import write_npz
from support.research import SMALL
from support.scheduling import scheduler_for

CPU, GPU = Device(kind="cpu", name="CPU"), Device(kind="cuda", name="GPU")


@pytest.mark.parametrize(
    ("preset", "values", "expected"),
    [
        *((preset, {}, True) for preset in ("demo", "laptop", "tables")),
        *((preset, {}, False) for preset in ("paper-cifar10", "seq-cifar10", "adapt")),
        ("laptop", {"train.batch_size": 1024}, False),
        ("laptop", {"data.size": 96}, False),
        ("laptop", {"model.width": 512}, False),
        ("laptop", {"train.device": "cpu"}, False),
    ],
)
def test_a_run_is_small_only_if_that_is_known(preset, values, expected):
    spec = retentia.resolve(preset, values).model_dump(mode="json")
    assert is_small(spec) == expected
    assert not is_small(spec | {"method": {"name": "of-a-plugin"}}) and not is_small({"seed": "damaged"})


def test_a_gpu_gets_a_slot_for_each_core_up_to_four_unless_the_user_counts_them(monkeypatch):
    def spare(devices, cores, wanted=None):
        monkeypatch.setattr("os.sched_getaffinity", lambda _: range(cores), raising=False)
        return "".join(slot.gpu for slot in spare_slots(main_slots(devices, wanted)))

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert [spare([GPU, GPU, CPU], cores) for cores in (1, 4, 64)] == ["", "01", "010101"]
    assert spare([GPU, CPU], 64, wanted=2) == spare([CPU], 64) == ""


@pytest.fixture
def server(tmp_path):
    upgrade(database := Database((settings := Settings(home=tmp_path)).database))

    def queue(preset, seeds, values=()):
        with database.writing() as session:
            return experiments.create(session, preset, {}, expand(preset, dict(values), {}, seeds)).id

    return SimpleNamespace(settings=settings, database=database, queue=queue)


def test_a_large_run_keeps_its_turn_and_has_its_gpu_to_itself(server, monkeypatch):
    """Each job's process is replaced by a wait for the test to end it."""
    running, rounds, storage = {}, SimpleQueue(), open_storage(server.settings, server.database)

    def take(free):
        for place, claim in claim_for(storage, "test", Plugins([]), free):
            running[claim.job.options["seed"]] = slots[place].gpu, SimpleQueue()
            yield place, claim
        rounds.put({seed: gpu for seed, (gpu, _) in running.items()})

    def wait_to_be_ended(supervisor, environment):
        running[supervisor.job.options["seed"]][1].get()
        supervisor._claim.report([], False, Ending(outcome="completed"))

    def end(seed):
        running.pop(seed)[1].put(None)
        return rounds.get(timeout=30)

    monkeypatch.setattr("retentia.worker.jobs.supervisor.Supervisor.run", wait_to_be_ended)
    for preset, seeds in (("demo", [0, 1, 2]), ("paper-cifar10", [3]), ("demo", [4, 5, 6])):
        server.queue(preset, seeds)
    slots = [Slot(gpu=gpu) for gpu in "ab"] * 2
    with closing(scheduler := Scheduler(take)):
        (thread := Thread(target=scheduler.run, args=(slots, True), daemon=True)).start()
        try:
            assert rounds.get(timeout=30) == {0: "a", 1: "b", 2: "a"}
            assert end(0) == {1: "b", 2: "a"}
            assert end(1) == {2: "a", 3: "b", 4: "a"}
            assert end(2) == {3: "b", 4: "a", 5: "a"}
        finally:
            scheduler.stop()
            thread.join()
            for _, ending in running.values():
                ending.put(None)


def test_a_small_run_that_finds_no_room_on_the_gpu_is_run_again_alone(server, tmp_path):
    write_npz(tmp_path / "data" / "images.npz")
    experiment, attempts = server.queue("demo", [0], SMALL | {"train.device": "auto"}), []
    slot = Slot(gpu="0", environment={"CUDA_VISIBLE_DEVICES": ""})
    with scheduler_for(server.settings, server.database, lambda claim, _: attempts.append(claim) or claim) as scheduler:
        scheduler.run([slot, slot], until_idle=True)
    assert [claim.job.shares_gpu for claim in attempts] == [True, False]
    with server.database.reading() as session:
        assert [(run.status, run.crashes) for run in experiments.runs_of(session, [experiment])] == [("completed", 0)]
