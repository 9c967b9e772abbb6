"""Files to objects and back. A blob is one file, or many small ones end to end; its objects are BLOB.0, BLOB.1, …

So a folder of thumbnails takes few requests, and no request takes long, however large a file is.
"""

# A Path for each of a dataset's files would cost as much as hashing it.
# ruff: noqa: PTH105, PTH123
import hashlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

from retentia.shared.errors import RetentiaError
from retentia.shared.remote.bucket import Bucket
from retentia.shared.remote.listing import Entry, Listing
from retentia.shared.storage.files import UNFINISHED

T = TypeVar("T")
Progress = Callable[[int], None]
"""Is told of each further so many bytes."""

OBJECT_BYTES = 4 << 20
_AT_ONCE, _HEX_DIGITS = 8, 32


class Unreadable(RetentiaError):
    """An object is gone, or is not what was written."""


def digest_of(file: str) -> str:
    digest = hashlib.sha256()
    with open(file, "rb", buffering=0) as content:
        while chunk := content.read(1 << 16):
            digest.update(chunk)
    return digest.hexdigest()[:_HEX_DIGITS]


def upload(
    bucket: Bucket, folder: str, blobs: Iterable[tuple[str, Mapping[str, Path]]], progress: Progress
) -> Iterator[Listing]:
    """Writes each blob, given as its name and its files by their paths. Yields their entries as they become whole."""

    def put(name: str, content: bytes, finished: Listing) -> tuple[int, Listing]:
        if content:
            bucket.put(f"{folder}/{name}", content)
        return len(content), finished

    def requests() -> Iterator[Callable[[], tuple[int, Listing]]]:
        for blob, files in blobs:
            entries, buffer, end = Listing(), bytearray(), 0
            for path, file in files.items():
                digest, start, mtime_ns = hashlib.sha256(), end, 0
                if not path.endswith("/"):
                    with file.open("rb") as content:
                        mtime_ns = os.fstat(content.fileno()).st_mtime_ns
                        while chunk := content.read(OBJECT_BYTES - len(buffer)):
                            digest.update(chunk)
                            buffer += chunk
                            if not (end := end + len(chunk)) % OBJECT_BYTES:
                                yield partial(put, f"{blob}.{end // OBJECT_BYTES - 1}", bytes(buffer), {})
                                buffer.clear()
                entries[path] = Entry(blob, start, end - start, digest.hexdigest()[:_HEX_DIGITS], mtime_ns)
            yield partial(put, f"{blob}.{end // OBJECT_BYTES}", bytes(buffer), entries)

    for size, finished in _overlapped(requests()):
        yield finished
        progress(size)


def download(bucket: Bucket, folder: str, files: Listing, target: Path, progress: Progress) -> None:
    """Puts these files under `target`. Each appears only once it is whole and has its hash."""

    def objects_of(entry: Entry) -> list[tuple[str, int]]:
        numbers = range(entry.offset // OBJECT_BYTES, (entry.offset + entry.size - 1) // OBJECT_BYTES + 1)
        return [(entry.blob, number) for number in numbers if entry.size]

    in_order = sorted(files.items(), key=lambda item: item[1])
    needed = dict.fromkeys(one for _, entry in in_order for one in objects_of(entry))
    arriving = _overlapped(partial(bucket.get, f"{folder}/{blob}.{number}") for blob, number in needed)
    aside, current, content = target / f".download{UNFINISHED}", None, memoryview(b"")
    for parent in {path.rpartition("/")[0] for path in files}:
        (target / parent).mkdir(parents=True, exist_ok=True)
    try:
        for path, entry in (item for item in in_order if not item[0].endswith("/")):
            digest = hashlib.sha256()
            with aside.open("wb") as file:
                for blob, number in objects_of(entry):
                    if (blob, number) != current:
                        current, content = (blob, number), memoryview(next(arriving) or b"")
                    start = entry.offset - number * OBJECT_BYTES
                    digest.update(chunk := content[max(start, 0) : start + entry.size])
                    progress(file.write(chunk))
            if digest.hexdigest()[:_HEX_DIGITS] != entry.digest:
                raise Unreadable(f"The store has lost or changed {folder}/{entry.blob}.*. Restore a backup.")
            os.utime(aside, ns=(entry.mtime_ns, entry.mtime_ns))
            os.replace(aside, f"{target}/{path}")
    finally:
        aside.unlink(missing_ok=True)


def _overlapped(requests: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Their results, in order. Only a few are under way or held at a time, which bounds the memory."""
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        pending = deque[Future[T]]()
        for request in requests:
            pending.append(threads.submit(request))
            if len(pending) == _AT_ONCE:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
