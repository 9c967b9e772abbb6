"""The layout of a run's folder, as far as both the API and the engine need it."""

import os
import shutil
from pathlib import Path

CHECKPOINTS, THUMBNAILS, PARENT, ANALYSES = "checkpoints", "thumbnails", "parent", "analyses"


def boundary_files(run_folder: Path) -> dict[int, Path]:
    """The newest checkpoint from each task's end, by the stages finished; 0 is the untrained encoder."""
    files = sorted((run_folder / CHECKPOINTS).glob("[0-9]*-0000000000-*-*.safetensors"))
    return {int(file.name.partition("-")[0]): file for file in files}


def hand_down(parent: Path, fork: Path, after_task: int) -> None:
    """Gives a fork the checkpoints that it starts from, so that its parent may then be deleted."""
    aside, files = fork / f".{PARENT}", boundary_files(parent)
    shutil.rmtree(aside, ignore_errors=True)
    (aside / CHECKPOINTS).mkdir(parents=True)
    for file in (files[stage] for stage in range(after_task + 1)):
        try:
            os.link(file, aside / CHECKPOINTS / file.name)  # A checkpoint never changes, and can be gigabytes.
        except OSError:
            shutil.copyfile(file, aside / CHECKPOINTS / file.name)
    aside.rename(fork / PARENT)
