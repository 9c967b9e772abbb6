"""The layout of a run's folder, as far as both the API and the engine need it."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from retentia.shared.errors import InputError
from retentia.shared.storage.blobs import Blobs
from retentia.shared.storage.files import locked

CHECKPOINTS, TENSORS, THUMBNAILS, PARENT, ANALYSES = "checkpoints", "tensors", "thumbnails", "parent", "analyses"
RESULT, SAMPLES, LOCK, LOG = "result.json", "samples.json", ".lock", "log.txt"
BASE = "base"
"""The folder of the weights that it started from, where those may not last elsewhere."""
BULK = (f"{TENSORS}/", f"{BASE}/", f"{ANALYSES}/")
"""What is large, and is not needed to tell what a run has done."""
_CHECKPOINT = re.compile(r"\d+-.+-.+-.+\.(json|safetensors)")


def checkpoint_files(run_folder: Path) -> list[Path]:
    """Oldest first."""
    blobs = Blobs(run_folder / CHECKPOINTS)
    return [blobs.file(name) for name in blobs.names() if _CHECKPOINT.fullmatch(name)]


def boundaries_among(names: Iterable[str]) -> list[int]:
    """The stages at whose ends a checkpoint is kept, in order, by the names in a run's folder of checkpoints."""
    positions = (position_of(Path(name)) for name in names if _CHECKPOINT.fullmatch(name))
    return sorted({stage for stage, step in positions if not step})


def position_of(checkpoint: Path) -> tuple[int, int]:
    """The stages finished, and the steps into the next."""
    stage, step, *_ = checkpoint.name.split("-")
    return int(stage), int(step)


def boundary_files(run_folder: Path) -> dict[int, Path]:
    """The newest checkpoint from each task's end that is kept, by the stages finished; 0 is the untrained encoder."""
    return {position_of(file)[0]: file for file in checkpoint_files(run_folder) if not position_of(file)[1]}


def disk_bytes(run_folder: Path) -> int:
    total = 0
    for folder, _, names in os.walk(run_folder):  # Unlike rglob, it passes over a folder that has just gone.
        for name in names:
            with suppress(FileNotFoundError):  # The trainer prunes its checkpoints as it goes.
                total += Path(folder, name).stat().st_size
    return total


@contextmanager
def exclusive(run_folder: Path, field: str) -> Iterator[None]:
    """Makes the folder, and keeps other processes from training in it. `field` is what the user calls it."""
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(run_folder / LOCK, wait=False))
        except TimeoutError:
            raise InputError(field, f"another process is training in {run_folder}. Name another folder.") from None
        except OSError as error:
            raise InputError(field, f"cannot write to {run_folder}: {error.strerror}. Name another folder.") from None
        yield
