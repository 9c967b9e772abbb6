"""Choosing where, in which precision and with which kernels to compute."""

import json
import os
import platform
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch

from retentia.shared.errors import InputError
from retentia.shared.jobs import ON_CPU

_ADVICE = {
    "driver": "Upgrade the NVIDIA driver (CUDA 13 needs 580 or later), or install a torch built for an older CUDA.",
    "kernel image": "This torch has no kernels for so old a card. Install one built for an older CUDA.",
}


def probed_devices() -> list[dict[str, Any]]:
    """Every device, best first. One that cannot compute has a `problem`."""
    found = []
    for device in _candidates():
        problem = _problem_of(device)
        name = f"{device.type.upper()} device {device.index}" if problem else device_name(device)
        found.append({"kind": device.type, "name": name, "problem": problem})
    return found


def pick_device(wanted: str) -> torch.device:
    """The first such device that works. No later one is touched, since that would take memory on it."""
    problems, wanted = [], "cpu" if ON_CPU in os.environ else wanted
    for device in [torch.device("cpu")] if wanted == "cpu" else _candidates():
        if wanted in ("auto", device.type):
            if not (problem := _problem_of(device)):
                return device
            problems.append(problem)
    if problems:
        raise InputError("train.device", f"the {wanted} device does not work. {problems[0]}")
    raise InputError("train.device", f"this machine has no {wanted} device. Use auto or {pick_device('auto').type}.")


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return {"mps": "Apple GPU", "cpu": f"{platform.machine()} CPU"}.get(device.type, device.type)


def pick_precision(wanted: str, device: torch.device) -> str:
    """Emulated bfloat16 is many times slower than float32, so `auto` asks for the real instructions."""
    if wanted != "auto":
        return wanted
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if native else "float32"


def layout_for(device: torch.device) -> torch.memory_format:
    """Channels-last is faster, but on MPS before torch 2.14 its BatchNorm crashes or gives wrong gradients."""
    return torch.contiguous_format if device.type == "mps" and torch.__version__ < "2.14" else torch.channels_last


@contextmanager
def kernels(deterministic: bool) -> Iterator[None]:
    """Computes with the kernels that always give the same numbers, or with whichever cuDNN finds fastest.

    Either way float32 is float32: by default, cuDNN's convolutions would round it to TF32's ten bits.
    """
    was_deterministic, was_timing = torch.are_deterministic_algorithms_enabled(), torch.backends.cudnn.benchmark
    was_tf32 = torch.backends.cudnn.conv.fp32_precision == "tf32"  # type: ignore[attr-defined]
    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = not deterministic, False
    if deterministic:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = was_timing, was_tf32
        if deterministic:
            torch.use_deterministic_algorithms(was_deterministic)


def _candidates() -> list[torch.device]:
    found = [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    return [*found, *[torch.device("mps", 0)] * torch.backends.mps.is_available(), torch.device("cpu")]


@cache
def _problem_of(device: torch.device) -> str | None:
    """Why a real operation fails there. A card is counted even if its driver is old or torch lacks its kernels."""
    try:
        with warnings.catch_warnings(action="ignore"):
            _add_up(device)
    except (RuntimeError, AssertionError) as error:
        cause = str(error).strip().splitlines()[0].partition(". ")[0].rstrip(".")
        return " ".join([f"{cause}.", *(advice for sign, advice in _ADVICE.items() if sign in cause)])
    return None


def _add_up(device: torch.device) -> float:
    return float(torch.ones(2, device=device).sum())


if __name__ == "__main__":  # The worker asks from outside, so that it never holds torch or a GPU itself.
    print(json.dumps(probed_devices()))
