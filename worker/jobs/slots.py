"""How a machine is shared among the runs that train on it at once."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from pydantic import TypeAdapter

from retentia.shared.db.workers import Device

_MOST_CPU_SLOTS = 4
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


def plan_slots(devices: list[Device], wanted: int | None) -> list[dict[str, str]]:
    """Each slot's environment. By default there is one per GPU, or one per core up to four."""
    cards = [device for device in devices if device.kind == "cuda"]
    gpus = [index for index, card in enumerate(cards) if not card.problem]
    devices = [device for device in devices if not device.problem]
    count = wanted or sum(device.kind != "cpu" for device in devices) or min(cores(), _MOST_CPU_SLOTS)
    threads = os.environ.get("OMP_NUM_THREADS") or str(max(1, cores() // count))
    slots = [{"OMP_NUM_THREADS": threads} for _ in range(count)]
    if gpus:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        names = [visible.split(",")[index] if visible else str(index) for index in gpus]
        for number, slot in enumerate(slots):
            slot["CUDA_VISIBLE_DEVICES"] = names[number % len(names)]
    return slots
