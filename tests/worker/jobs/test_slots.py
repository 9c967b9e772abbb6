import pytest

from retentia.shared.db.workers import Device
from retentia.worker.jobs.slots import plan_slots

CPU, GPU = Device(kind="cpu", name="CPU"), Device(kind="cuda", name="GPU")


@pytest.fixture(autouse=True)
def twelve_cores(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(12), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_cores_are_shared_among_the_slots():
    assert plan_slots([CPU], None) == [{"OMP_NUM_THREADS": "3"}] * 4
    assert plan_slots([CPU], 1) == [{"OMP_NUM_THREADS": "12"}]


def test_each_gpu_gets_a_slot_and_only_those_that_the_worker_may_see(monkeypatch):
    def visible(slots):
        return [slot["CUDA_VISIBLE_DEVICES"] for slot in plan_slots([GPU, GPU, CPU], slots)]

    assert visible(None) == ["0", "1"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")
    assert visible(4) == ["5", "7", "5", "7"]


def test_a_gpu_that_does_not_work_gets_no_slot():
    broken = Device(kind="cuda", name="Old", problem="No kernels.")
    assert plan_slots([broken, GPU, CPU], None) == [{"OMP_NUM_THREADS": "12", "CUDA_VISIBLE_DEVICES": "1"}]
    assert plan_slots([broken, CPU], None) == plan_slots([CPU], None)
