"""A model's folder, which is all that it is.

model.json        which versions there are, and which is live. Replacing it is what makes a change happen.
parts/HASH.*      everything else of each version. Versions that have the same content share the file.
parts/*.aligned   the current versions' vectors after their moves, which can be made again from the rest
held/NUMBER.*     the samples that some version keeps, as PNG, as text or as an array
jobs/JOB/         the checkpoints of an update that has not ended
served/           what was asked of it, counted by the day; kept requests; and what a reviewer has passed over
base/             the weights that it started from, unless they are published
"""

import io
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import cv2
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import ValidationError
from safetensors import SafetensorError

from retentia.shared.errors import InputError, RetentiaError
from retentia.shared.models.jobs import job_folder
from retentia.shared.models.records import BlobName, Header, Pin, PinnedSample, PinnedSamples, Version
from retentia.shared.models.served_files import ServedFiles
from retentia.shared.storage.blobs import Blobs
from retentia.shared.storage.files import CACHE_NOTES, locked, remove_unfinished, write_whole

HEADER, HEADER_LOCK = "model.json", ".header.lock"
_SAMPLE_SUFFIXES = ".png", ".npy", ".txt"
T = TypeVar("T")


class Damaged(RetentiaError):
    """A file that the model needs is missing, or is not what was written."""


class Arrays(dict[str, NDArray[Any]]):
    """The arrays of one blob. All who read it at the same time share them, so they are never changed."""


_in_use: WeakValueDictionary[BlobName, Arrays] = WeakValueDictionary()


class ModelFolder:
    """Reads and writes a model's files. Readers take no lock, and writers take turns."""

    def __init__(self, path: Path) -> None:
        self.path, self.scratch = path, path / "scratch"
        self.blobs, self._samples = Blobs(path / "parts"), Blobs(path / "held")

    @property
    def served(self) -> ServedFiles:
        return ServedFiles(self.path)

    def header(self) -> Header:
        try:
            return Header.model_validate_json((self.path / HEADER).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            raise InputError("model", f"{self.path} holds no model. Make one with `retentia model create`.") from None
        except ValidationError as error:
            is_newer = error.errors()[0]["loc"] == ("format",)
            cause = "was written by a newer Retentia. Upgrade" if is_newer else "is damaged. Restore it from a copy"
            raise RetentiaError(f"{self.path / HEADER} {cause}.") from None

    def read(self, read: Callable[[Header], T]) -> T:
        """Calls `read` with the header, and again if an erasure has meanwhile replaced the files that it needs."""
        while True:
            header = self.header()
            try:
                return read(header)
            except Damaged:
                if self.header().versions == header.versions:
                    raise

    def write_header(self, header: Header) -> None:
        write_whole(self.path / HEADER, header.model_copy(update={"format": 2}).model_dump_json(indent=1).encode())

    @contextmanager
    def editing(self, confirm: Callable[[], None] = lambda: None) -> Iterator[Header]:
        """Yields the header to be changed, under its lock, and writes it unless `confirm` raises.

        Keep the block brief, so that a promotion never waits for an update.
        """
        self._check_can_change()
        with locked(self.path / HEADER_LOCK):
            yield (header := self.header())
            confirm()
            self.write_header(header)

    @contextmanager
    def working(self, job: str | None = None, wait: bool = True) -> Iterator[Header]:
        """Waits for the turn to write blobs, and yields the header. What no version needs goes, before and after."""
        self._check_can_change()
        with locked(self.path / ".work.lock", wait):
            self._tidy(job)
            try:
                yield self.header()
            finally:
                self._tidy(job)

    def version(self, header: Header, number: int | None = None) -> Version:
        """The version of that number, by default the live one."""
        return Version.model_validate_json(self.blob(self.blob_of(header, number)))

    def record(self, header: Header, number: int) -> Version:
        """The version of that number, or what is left of it if it was dropped."""
        return self.version(header.model_copy(update={"dropped": []}), number)

    def blob_of(self, header: Header, number: int | None) -> BlobName:
        if number is None and header.live is None:
            raise _too_early(header, "live version")
        if number is not None and not 1 <= number <= len(header.versions):
            raise InputError("version", f"there is no version {number}. The model has {len(header.versions)}.")
        if number in header.dropped:
            raise InputError("version", f"version {number} was dropped. Only its report is left.")
        return header.versions[(number or header.live or 0) - 1]

    def tip(self, header: Header) -> Version:
        if header.tip is None:
            raise _too_early(header, "samples")
        return self.version(header, header.tip)

    def versions(self, header: Header) -> list[Version]:
        return [Version.model_validate_json(self.blob(blob)) for blob in header.versions]

    def pinned(self, pin: Pin) -> list[PinnedSample]:
        return PinnedSamples.validate_json(self.blob(pin.samples))

    def blob(self, name: BlobName) -> bytes:
        """The content, checked against the hash that is its name."""
        with suppress(FileNotFoundError):
            if Blobs.name_of(content := self.blobs.read(name), Path(name).suffix) == name:
                return content
        raise Damaged(f"The model {self.path.name} is damaged: parts/{name} is missing or changed. Restore a copy.")

    def verified(self, version: Version) -> Version:
        """Raises `Damaged` unless each of its blobs is whole. A file is read again only when it has changed."""
        for name in version.blobs:
            stat = file.stat() if (file := self.blobs.file(name)).exists() else None
            _verify(self.path, name, stat and (stat.st_size, stat.st_ctime_ns))
        return version

    def cached(self, name: str) -> Arrays | None:
        """Aligned vectors, if they are in memory or are stored whole."""
        with suppress(FileNotFoundError, SafetensorError, KeyError):
            if (found := _in_use.get(name)) is not None:
                return found
            stored = safetensors.numpy.load(self.blobs.read(name))
            if stored["checksum"] == zlib.crc32(stored["vectors"].data):
                return self.share(name, Arrays(vectors=stored["vectors"]))
        return None

    def share(self, name: str, arrays: Arrays) -> Arrays:
        return _in_use.setdefault(name, arrays)

    def cache(self, name: str, arrays: Arrays) -> None:
        if not self.blobs.file(name).exists():
            checksum = np.array(zlib.crc32(arrays["vectors"].data))
            self.blobs.write(name, safetensors.numpy.save(arrays | {"checksum": checksum}))

    def arrays(self, blob: BlobName) -> Arrays:
        if (found := _in_use.get(blob)) is None:
            found = _in_use[blob] = Arrays(safetensors.numpy.load(self.blob(blob)))
        return found

    def write_arrays(self, **arrays: NDArray[Any]) -> BlobName:
        plain = {name: np.require(array, requirements="C") for name, array in arrays.items()}
        return self.blobs.add(safetensors.numpy.save(plain), ".safetensors")

    def write_version(self, version: Version) -> BlobName:
        return self.blobs.add(version.model_dump_json().encode(), ".json")

    def sample_file(self, number: int) -> Path:
        files = [self._samples.file(f"{number}{suffix}") for suffix in _SAMPLE_SUFFIXES]
        return next(filter(Path.exists, files), files[0])

    def sample(self, number: int) -> NDArray[Any]:
        """A sample that some version keeps."""
        return sample_from((file := self.sample_file(number)).read_bytes(), file.suffix)

    def write_sample(self, number: int, sample: NDArray[Any]) -> None:
        content, suffix = sample_as_file(sample)
        self._samples.write(f"{number}{suffix}", content)

    def _check_can_change(self) -> None:
        self.header()
        if (self.path.resolve().parent.parent / CACHE_NOTES).is_dir():
            raise InputError("model", f"{self.path} is only a cache of a server's model. Change it through the server.")

    def _tidy(self, job: str | None) -> None:
        """Removes every file that no version has, and all checkpoints but those of `job` while it is unfinished."""
        versions = self.versions(header := self.header())
        numbers = {number for version in versions for number in version.kept_samples}
        numbers |= {one.number for pin in header.pins for one in self.pinned(pin)}
        blobs = [version.blobs for version in versions if version.number not in header.dropped]
        blobs += [{pin.samples, pin.vectors} for pin in header.pins]
        current = (version for version in versions if version.number in header.current)
        aligned = (name for one in current for segment in one.segments for name in one.alignments(segment)[-1:])
        with locked(self.path / HEADER_LOCK):
            self.blobs.keep_only(set(header.versions).union(*blobs, aligned))
            self._samples.keep_only(f"{number}{suffix}" for number in numbers for suffix in _SAMPLE_SUFFIXES)
            remove_unfinished(self.path, self.path / "parts", self.path / "held")
        unfinished = None if any(version.job == job for version in versions) else job
        ended = [folder for folder in job_folder(self.path, "").glob("*/") if folder.name != unfinished]
        for folder in (self.scratch, *ended):
            shutil.rmtree(folder, ignore_errors=True)


def sample_as_file(sample: NDArray[Any]) -> tuple[bytes, str]:
    """The content, and the suffix."""
    if sample.dtype.kind == "T":
        return sample[0].encode(), ".txt"
    if sample.dtype == np.uint8 and sample.shape[2:] == (3,):
        return cv2.imencode(".png", sample[..., ::-1])[1].tobytes(), ".png"
    np.save(buffer := io.BytesIO(), sample)
    return buffer.getvalue(), ".npy"


def sample_from(content: bytes, suffix: str) -> NDArray[Any]:
    if suffix == ".npy":
        return np.load(io.BytesIO(content))
    if suffix == ".txt":
        return np.array([content.decode()], np.dtypes.StringDType())
    return np.asarray(cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB))


@lru_cache(1 << 16)
def _verify(model: Path, name: BlobName, stamp: object) -> None:
    ModelFolder(model).blob(name)


def _too_early(header: Header, lacking: str) -> InputError:
    advice = "Promote one of its versions" if header.versions else "Give it a first batch"
    return InputError("version", f"the model has no {lacking} yet. {advice}.")
