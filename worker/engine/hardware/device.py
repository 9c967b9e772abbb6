"""Choosing where, and in which precision, to compute."""

import json
import platform

import torch

from retentia.shared.errors import InputError


def available_devices() -> list[dict[str, str]]:
    """Best first."""
    found = [{"kind": "cuda", "name": torch.cuda.get_device_name(i)} for i in range(torch.cuda.device_count())]
    if torch.backends.mps.is_available():
        found.append({"kind": "mps", "name": "Apple GPU"})
    return [*found, {"kind": "cpu", "name": f"{platform.machine()} CPU"}]


def pick_device(wanted: str) -> torch.device:
    kinds = [device["kind"] for device in available_devices()]
    if wanted != "auto" and wanted not in kinds:
        raise InputError("train.device", f"this machine has no {wanted} device. Use auto or {kinds[0]}.")
    return torch.device(kinds[0] if wanted == "auto" else wanted)


def device_name(device: torch.device) -> str:
    return next(found["name"] for found in available_devices() if found["kind"] == device.type)


def pick_precision(wanted: str, device: torch.device) -> str:
    """Emulated bfloat16 is many times slower than float32, so `auto` asks for the real instructions."""
    if wanted != "auto":
        return wanted
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if native else "float32"


if __name__ == "__main__":  # The worker asks from outside, so that it never holds torch or a GPU itself.
    print(json.dumps(available_devices()))
