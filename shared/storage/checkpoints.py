"""A run's checkpoints as files. Each is a set of named arrays, and no array is written twice. Nothing is pickled.

    checkpoints/STAGE-STEP-FENCE-CRC.json     which arrays it has, and in which pack each lies
    tensors/HASH.safetensors                  a pack: the arrays that were new at one checkpoint, by their hashes

A name has the stages finished, the steps into the next, the fencing token of the worker that wrote it, and a checksum
of the file. In format 1 a checkpoint was one safetensors file of such a name, which held all of its arrays.
"""

import hashlib
import json
import logging
import os
import shutil
import zlib
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from retentia.shared.storage.files import UNFINISHED, write_whole
from retentia.shared.storage.runs import (
    BASE,
    CHECKPOINTS,
    PARENT,
    SAMPLES,
    TENSORS,
    boundary_files,
    checkpoint_files,
    position_of,
)

Arrays = dict[str, NDArray[Any]]

_KEPT_WITHIN_TASK = 2  # The second is for when the newest turns out damaged.

logger = logging.getLogger(__name__)


class CheckpointFiles:
    def __init__(self, run_folder: Path, fence: int = 0) -> None:
        self.folder, self._fence = run_folder, fence
        self._written: Path | None = None
        self._pack_of: dict[str, str] = {}  # By hash, for the arrays of tasks' ends that were read or written here.

    def write(self, stage: int, step: int, arrays: Arrays) -> None:
        """Each task's end is kept, since its encoder is a result. Of those within a task, only the latest are."""
        self._write(stage, step, arrays)
        within_task = [path for path in checkpoint_files(self.folder) if position_of(path)[1]]
        current = [path for path in within_task if position_of(path)[0] >= stage]
        self._remove(set(within_task) - set(current[-_KEPT_WITHIN_TASK:]))

    def read(self, path: Path) -> Arrays | None:
        """None if it is damaged or gone."""
        with suppress(FileNotFoundError, SafetensorError), ExitStack() as opened:
            content = path.read_bytes()
            if not path.stem.endswith(f"-{zlib.crc32(content):08x}"):
                return None
            if path.suffix == ".safetensors":
                return safetensors.numpy.load(content)
            places, arrays = _places(content), {}
            pack_file = cache(lambda pack: opened.enter_context(safe_open(self._pack_path(pack), "numpy")))
            for name, (pack, digest) in places.items():
                arrays[name] = pack_file(pack).get_tensor(digest)
                if _digest(arrays[name]) != digest:
                    return None
            if not position_of(path)[1]:
                self._pack_of |= {digest: pack for pack, digest in places.values()}
            return arrays
        return None

    def newest(self) -> Arrays | None:
        """The arrays of the furthest checkpoint that is whole."""
        return next(filter(None, map(self.read, reversed(checkpoint_files(self.folder)))), None)

    def set_aside(self, path: Path) -> None:
        logger.warning("%s is damaged; going back to the checkpoint before it.", path.name)
        path.replace(path.with_suffix(".damaged"))

    def remove_unfinished(self) -> None:
        for leftover in self.folder.glob(f"*/.*{UNFINISHED}"):
            leftover.unlink(missing_ok=True)

    def keep_last(self) -> None:
        """Removes every checkpoint before that of the last task's end, which is first made to stand alone."""
        ends = [path for path in checkpoint_files(self.folder) if not position_of(path)[1]]
        if len(ends) < 2:
            return
        last = self._written if self._written in ends else ends[-1]
        stage = position_of(last)[0]
        if (arrays := self.read(last)) is None:
            return  # The earlier ones are then all that the run has.
        if last.suffix == ".json":
            self._pack_of.clear()
            last = self._write(stage, 0, arrays)
        self._remove(path for path in checkpoint_files(self.folder) if position_of(path) <= (stage, 0) and path != last)

    def forget_parent(self) -> None:
        """For a fork that has taken what it needs."""
        shutil.rmtree((self.folder / PARENT).rename(self.folder / f".{PARENT}"))
        self._remove([])

    def _write(self, stage: int, step: int, arrays: Arrays) -> Path:
        digests = {name: _digest(array) for name, array in arrays.items()}
        present = {path.stem for path in (self.folder / TENSORS).glob("*.safetensors")}
        pack_of = {digest: pack for digest, pack in self._pack_of.items() if pack in present}
        new = {
            digest: np.require(arrays[n], requirements="C") for n, digest in digests.items() if digest not in pack_of
        }
        if new:
            pack = hashlib.sha256("".join(sorted(new)).encode()).hexdigest()[:16]
            write_whole(self._pack_path(pack), safetensors.numpy.save(new))
            pack_of |= dict.fromkeys(new, pack)
        packs: dict[str, dict[str, str]] = {}
        for name, digest in digests.items():
            packs.setdefault(pack_of[digest], {})[name] = digest
        content = json.dumps({"format": 2, "packs": packs}, separators=(",", ":")).encode()
        path = self.folder / CHECKPOINTS / f"{stage:03d}-{step:010d}-{self._fence:04d}-{zlib.crc32(content):08x}.json"
        write_whole(path, content)
        if not step:
            self._pack_of, self._written = pack_of, path
        return path

    def _remove(self, checkpoints: Iterable[Path]) -> None:
        """And then every pack that no checkpoint names."""
        for path in checkpoints:
            path.unlink(missing_ok=True)
        named = _packs_of([*checkpoint_files(self.folder), *checkpoint_files(self.folder / PARENT)])
        for path in (self.folder / TENSORS).glob("*.safetensors"):
            if path.stem not in named:
                path.unlink(missing_ok=True)

    def _pack_path(self, pack: str) -> Path:
        return self.folder / TENSORS / f"{Path(pack).name}.safetensors"


def share_checkpoints(parent: Path, fork: Path, after_task: int) -> None:
    """Gives a fork the checkpoints that it starts from, so that its parent may then be deleted.

    They never change and can be gigabytes, so they are hard links where the file system has them.
    """
    aside, kept = fork / f".{PARENT}", boundary_files(parent)
    shutil.rmtree(aside, ignore_errors=True)
    files = [file for stage, file in kept.items() if stage <= after_task]
    links = {aside / CHECKPOINTS / file.name: file for file in files}
    links |= {aside / SAMPLES: parent / SAMPLES} if (parent / SAMPLES).exists() else {}
    links |= {fork / BASE / file.name: file for file in (parent / BASE).glob("*")}
    for name in (f"{Path(pack).name}.safetensors" for pack in _packs_of(files)):
        links[fork / TENSORS / name] = parent / TENSORS / name
    for link, file in links.items():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        try:
            os.link(file, link)
        except OSError:
            shutil.copyfile(file, link)
    aside.rename(fork / PARENT)


def _digest(array: NDArray[Any]) -> str:
    digest = hashlib.sha256(f"{array.dtype} {array.shape}".encode())
    digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()[:20]


def _places(manifest: bytes) -> dict[str, tuple[str, str]]:
    """Each array's pack and hash."""
    packs = json.loads(manifest)["packs"]
    return {name: (pack, digest) for pack, digests in packs.items() for name, digest in digests.items()}


def _packs_of(checkpoints: Iterable[Path]) -> set[str]:
    packs: set[str] = set()
    for path in (path for path in checkpoints if path.suffix == ".json"):
        with suppress(ValueError, KeyError):  # A damaged one is of no use, with its packs or without.
            packs |= json.loads(path.read_bytes())["packs"].keys()
    return packs
