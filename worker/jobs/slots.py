"""How a machine is shared among the jobs that run on it at once."""

import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from retentia.shared.data.footprint import footprint
from retentia.shared.db.workers import Device
from retentia.shared.jobs import ON_CPU, Lane, Slot
from retentia.shared.parts.catalog import BUILT_IN
from retentia.shared.spec import Spec
from retentia.shared.spec.rules import modality_of

_MOST_CPU_SLOTS = _MOST_RUNS_PER_GPU = 4
_SMALL_STATE = 250e6  # Bytes, of three checkpoints. ResNet-18's are more.
_SMALL_BATCH = 256 * 32 * 32  # Pixels, where a row counts as 256.
_DRIVERS = ("nvidiactl", "dxg", "kfd", "nvmap")  # NVIDIA's, WSL's, AMD's and Jetson's.


def find_devices() -> list[Device]:
    """Asking torch takes seconds, so it is not asked where Linux has no GPU's driver."""
    if sys.platform == "linux" and not (
        shutil.which("nvidia-smi") or any(Path("/dev", name).exists() for name in _DRIVERS)
    ):
        return [Device(kind="cpu", name=f"{platform.machine()} CPU")]
    probe = [sys.executable, "-P", "-m", "retentia.worker.engine.hardware.device"]
    found = subprocess.run(probe, check=True, stdout=subprocess.PIPE).stdout
    return TypeAdapter(list[Device]).validate_json(found.splitlines()[-1])


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def main_slots(devices: list[Device], wanted: int | None) -> list[Slot]:
    """The slots that train runs: by default one per GPU, or else one per core up to four.

    Nothing uses a GPU but through one of these, so with a GPU they take analyses and updates too.
    """
    cards = [device for device in devices if device.kind == "cuda"]
    gpus = [index for index, card in enumerate(cards) if not card.problem]
    kinds = [device.kind for device in devices if not device.problem]
    count = wanted or sum(kind != "cpu" for kind in kinds) or min(cores(), _MOST_CPU_SLOTS)
    lanes: list[Lane] = ["runs"] if set(kinds) == {"cpu"} else ["runs", "analyses", "updates"]
    threads = os.environ.get("OMP_NUM_THREADS") or str(max(1, cores() // count))
    slots = [Slot(lanes, kinds, {"OMP_NUM_THREADS": threads}) for _ in range(count)]
    if gpus:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        names = [visible.split(",")[index] if visible else str(index) for index in gpus]
        for number, slot in enumerate(slots):
            slot.environment["CUDA_VISIBLE_DEVICES"] = name = names[number % len(names)]
            slots[number] = replace(slot, gpu=None if wanted else name)
    return slots


def spare_slots(main: list[Slot]) -> list[Slot]:
    """More on each GPU, since a small run leaves it mostly idle while a core prepares the next step."""
    return [slot for slot in main if slot.gpu] * (min(cores() // len(main), _MOST_RUNS_PER_GPU) - 1)


def is_small(options: Mapping[str, Any]) -> bool:
    """Whether the run with this spec is known to need little of a GPU's memory."""
    with suppress(ValidationError):
        spec = Spec.model_validate(options)
        if spec.train.device != "cpu" and all(BUILT_IN.find(*one) for one in spec.part_names() if one[0] != "source"):
            size, batch = footprint(spec, BUILT_IN), spec.train.batch_size + getattr(spec.method, "replay_batch", 0)
            pixels = spec.data.side**2 if modality_of(spec, BUILT_IN) == "images" else 1
            return size.is_complete and size.while_training <= _SMALL_STATE and batch * max(pixels, 256) <= _SMALL_BATCH
    return False


def side_slots(main: Slot) -> list[Slot]:
    """A slot on the CPU for each lane but that of runs, so that hours of training hold up nothing else."""
    environment = main.environment | {"CUDA_VISIBLE_DEVICES": "", ON_CPU: "1"}
    return [Slot([lane], ["cpu"], environment) for lane in ("analyses", "updates", "labels")]
