"""A run's checkpoints as files. Each is a set of named arrays, and no array is written twice. Nothing is pickled.

    checkpoints/STAGE-STEP-FENCE-CRC.json     which arrays it has, and in which pack each lies
    tensors/HASH.safetensors                  a pack: the arrays that were new at one checkpoint, by their hashes

A name has the stages finished, the steps into the next, the fencing token of the worker that wrote it, and a checksum
of the file. One of format 1 has such a name too, and ends in .safetensors.
"""

import hashlib
import json
import logging
import shutil
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from retentia.shared.storage.blobs import Blobs
from retentia.shared.storage.files import building, remove_unfinished
from retentia.shared.storage.older_formats import read_format1_checkpoint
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
T = TypeVar("T")

_PACK = ".safetensors"
_KEPT_WITHIN_TASK = 2  # The second is for when the newest turns out damaged.

logger = logging.getLogger(__name__)


class CheckpointFiles:
    """The checkpoints in one folder. Writers with different fencing tokens never write the same file."""

    def __init__(self, run_folder: Path, fence: int = 0) -> None:
        self.folder, self._fence = run_folder, fence
        self._manifests, self._packs = Blobs(run_folder / CHECKPOINTS), Blobs(run_folder / TENSORS)
        self._written: Path | None = None
        self._pack_of: dict[str, str] = {}  # By hash, for the arrays of tasks' ends that were read or written here.

    def write(self, stage: int, step: int, arrays: Arrays) -> None:
        """Each task's end is kept, since its encoder is a result. Of those within a task, only the latest are."""
        self._write(stage, step, arrays)
        within_task = [path for path in checkpoint_files(self.folder) if position_of(path)[1]]
        current = [path for path in within_task if position_of(path)[0] >= stage]
        self._remove(set(within_task) - set(current[-_KEPT_WITHIN_TASK:]))

    def read(self, path: Path) -> Arrays | None:
        """The checkpoint's arrays, or None if it is damaged or gone."""
        with suppress(FileNotFoundError, SafetensorError):
            content, (stage, step) = Blobs(path.parent).read(path.name), position_of(path)
            if not path.stem.endswith(f"-{zlib.crc32(content):08x}"):
                return None
            if path.suffix == ".safetensors":
                start = boundary_files(self.folder).get(stage) if step else None
                return read_format1_checkpoint(content, self.read(start) if start else None)
            packs, arrays = json.loads(content)["packs"], dict[str, NDArray[Any]]()
            for pack, digests in packs.items():
                with safe_open(self._packs.file(pack + _PACK), "numpy") as opened:
                    arrays |= {name: opened.get_tensor(digest) for name, digest in digests.items()}
                if any(_digest(arrays[name]) != digest for name, digest in digests.items()):
                    return None
            if not step:
                self._pack_of |= {digest: pack for pack, digests in packs.items() for digest in digests.values()}
            return arrays
        return None

    def newest(self, read: Callable[[Path], T | None]) -> T | None:
        """What `read` makes of the furthest checkpoint. One for which it gives None is damaged, and is set aside."""
        remove_unfinished(*self.folder.glob("*/"))
        for path in reversed(checkpoint_files(self.folder)):
            if (checkpoint := read(path)) is not None:
                return checkpoint
            logger.warning("%s is damaged; going back to the checkpoint before it.", path.name)
            path.replace(path.with_suffix(".damaged"))
        return None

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
        """Removes the checkpoints that a fork was given, once it has taken what it needs."""
        shutil.rmtree((self.folder / PARENT).rename(self.folder / f".{PARENT}"))
        self._remove([])

    def _write(self, stage: int, step: int, arrays: Arrays) -> Path:
        digests = {name: _digest(array) for name, array in arrays.items()}
        present = set(self._packs.names())
        pack_of = {digest: pack for digest, pack in self._pack_of.items() if pack + _PACK in present}
        new = {
            digest: np.require(arrays[n], requirements="C") for n, digest in digests.items() if digest not in pack_of
        }
        if new:
            pack = hashlib.sha256("".join(sorted(new)).encode()).hexdigest()[:16]
            self._packs.write(pack + _PACK, safetensors.numpy.save(new))
            pack_of |= dict.fromkeys(new, pack)
        packs: dict[str, dict[str, str]] = {}
        for name, digest in digests.items():
            packs.setdefault(pack_of[digest], {})[name] = digest
        content = json.dumps({"format": 2, "packs": packs}, separators=(",", ":")).encode()
        path = self._manifests.file(f"{stage:03d}-{step:010d}-{self._fence:04d}-{zlib.crc32(content):08x}.json")
        self._manifests.write(path.name, content)
        if not step:
            self._pack_of, self._written = pack_of, path
        return path

    def _remove(self, checkpoints: Iterable[Path]) -> None:
        """Removes these checkpoints, and then every pack that no other one names."""
        self._manifests.remove(path.name for path in checkpoints)
        needed = _packs_of([*checkpoint_files(self.folder), *checkpoint_files(self.folder / PARENT)])
        self._packs.keep_only(needed, _PACK)


def share_checkpoints(parent: Path, fork: Path, after_task: int) -> None:
    """Gives a fork the checkpoints that it starts from, so that its parent may then be deleted."""
    files = [file for stage, file in boundary_files(parent).items() if stage <= after_task]
    with building(fork / PARENT) as inherited:
        Blobs(parent / CHECKPOINTS).share([file.name for file in files], Blobs(inherited / CHECKPOINTS))
        Blobs(parent).share([SAMPLES] if (parent / SAMPLES).exists() else [], Blobs(inherited))
        Blobs(parent / TENSORS).share(_packs_of(files), Blobs(fork / TENSORS))
        (base := Blobs(parent / BASE)).share(base.names(), Blobs(fork / BASE))


def _digest(array: NDArray[Any]) -> str:
    digest = hashlib.sha256(f"{array.dtype} {array.shape}".encode())
    digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()[:20]


def _packs_of(checkpoints: Iterable[Path]) -> set[str]:
    """The names of the blobs that these checkpoints need."""
    packs: set[str] = set()
    for path in (path for path in checkpoints if path.suffix == ".json"):
        with suppress(ValueError, KeyError):  # A damaged one is of no use, with its packs or without.
            packs |= json.loads(Blobs(path.parent).read(path.name))["packs"].keys()
    return {pack + _PACK for pack in packs}
