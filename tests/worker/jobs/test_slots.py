import pytest

from retentia.shared.db.workers import Device
from retentia.shared.jobs import Needs
from retentia.worker.engine.hardware.device import pick_device
from retentia.worker.jobs.slots import main_slots, side_slots

CPU, GPU = Device(kind="cpu", name="CPU"), Device(kind="cuda", name="GPU")


def environments(devices, wanted):
    return [slot.environment for slot in main_slots(devices, wanted)]


@pytest.fixture(autouse=True)
def twelve_cores(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(12), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_cores_are_shared_among_the_slots():
    assert environments([CPU], None) == [{"OMP_NUM_THREADS": "3"}] * 4
    assert environments([CPU], 1) == [{"OMP_NUM_THREADS": "12"}]


def test_each_gpu_gets_a_slot_and_only_those_that_the_worker_may_see(monkeypatch):
    def visible(slots):
        return [slot["CUDA_VISIBLE_DEVICES"] for slot in environments([GPU, GPU, CPU], slots)]

    assert visible(None) == ["0", "1"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")
    assert visible(4) == ["5", "7", "5", "7"]


def test_a_gpu_that_does_not_work_gets_no_slot():
    broken = Device(kind="cuda", name="Old", problem="No kernels.")
    assert environments([broken, GPU, CPU], None) == [{"OMP_NUM_THREADS": "12", "CUDA_VISIBLE_DEVICES": "1"}]
    assert environments([broken, CPU], None) == environments([CPU], None)


def test_only_its_own_slot_reaches_a_gpu(monkeypatch):
    slots = [*(main := main_slots([GPU, CPU], None)), *side_slots(main[0])]
    assert [slot.environment["CUDA_VISIBLE_DEVICES"] for slot in slots] == ["0", "", "", ""]

    def takers(lane, device):
        return [place for place, slot in enumerate(slots) if slot.meets(Needs(lane, device, ""), [])]

    assert [takers(lane, "auto") for lane in ("runs", "analyses", "updates", "labels")] == [[0], [0, 1], [0, 2], [3]]
    assert takers("updates", "cuda") == [0]
    for name, value in slots[-1].environment.items():
        monkeypatch.setenv(name, value)
    assert pick_device("cuda").type == "cpu"  # As for the labels of a model that trains on a GPU.
