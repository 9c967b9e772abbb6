"""Saying what a foreseeable failure means."""

import errno

import torch

from retentia.shared.errors import RetentiaError


def explain(error: Exception) -> str | None:
    """The failure's cause and remedy for a user, or None for what can only be a bug."""
    if isinstance(error, RetentiaError):
        return str(error)
    # On the CPU and MPS, torch has no exception class for it.
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or any(
        sign in str(error) for sign in ("can't allocate memory", "out of memory")
    ):
        return "Out of memory. Lower train.batch_size, method.replay_batch or data.size, or use a smaller backbone."
    if "does not have a deterministic implementation" in str(error):
        return f"{str(error).split()[0]} has no deterministic kernel on this device. Set train.deterministic to false."
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The disk is full. Free some space, then resume the run from its last checkpoint."
    if isinstance(error, OSError):
        return f"{error.strerror or error}: {error.filename}." if error.filename else f"{error}."
    return None
