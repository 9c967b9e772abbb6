"""Unpacking users' zip and tar files, within limits and within their own folder."""

import gzip
import lzma
import os
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from io import FileIO
from pathlib import Path, PureWindowsPath
from typing import IO, Self

from retentia.shared.data import limits
from retentia.shared.data.dataset import source_error, suffix_of
from retentia.shared.data.tree import is_clutter
from retentia.shared.errors import InputError
from retentia.shared.storage.files import building, locked

ARCHIVE_SUFFIXES = {".zip", ".tar", ".tar.gz", ".tgz"}
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, lzma.LZMAError, zlib.error, EOFError)


@dataclass(frozen=True)
class _Member:
    name: str

    modified: float | None
    open: Callable[[], IO[bytes] | None] | None
    """None for a folder."""


def unpacked(archive: Path, cache: Path, encoding: str = "utf-8") -> Path:
    """The folder in the cache that holds the archive's content."""
    variant = encoding if suffix_of(archive) == ".zip" else f"{encoding}-whole"  # Older caches hold cut tars too.
    return made_once([archive], cache, variant, lambda folder: unpack(archive, folder, encoding))


def made_once(files: list[Path], cache: Path, variant: str, fill: Callable[[Path], None]) -> Path:
    """A folder in the cache that is made from these files, and anew when they change."""
    stats = [file.stat() for file in files]
    key = f"{sum(stat.st_size for stat in stats)}-{max(stat.st_mtime_ns for stat in stats)}-{variant}"
    folder = cache / "content" / key / files[0].name
    with locked(folder.with_name(".lock")):
        if not folder.exists():
            with building(folder) as new:
                fill(new)
    return folder


def unpack(archive: Path, folder: Path, encoding: str = "utf-8") -> None:
    """Unpacks into `folder`. `encoding` is that of the names that the archive does not mark as UTF-8."""
    folder.mkdir(exist_ok=True)
    encoding, is_zip = encoding.replace("utf-16", "utf-8"), suffix_of(archive) == ".zip"  # No name is in UTF-16.
    check = partial(_check_size, archive.name, free=shutil.disk_usage(folder).free)
    try:
        for member in (
            _zip_members(archive, encoding, check) if is_zip else _tar_members(archive, encoding, check, folder)
        ):
            if not any(map(is_clutter, parts := _parts(member.name))):
                _extract(member, folder.joinpath(*parts))
    except UnicodeError:
        raise InputError(
            "data.encoding",
            f"the names in {archive.name} are not {encoding} text. Name the encoding of the computer that packed it, "
            "such as cp850 for Western Europe's Windows, gb18030 for China's or cp932 for Japan's.",
        ) from None
    except (*_DAMAGE, FileExistsError, NotADirectoryError, IsADirectoryError) as error:
        cause = "it has a name twice" if isinstance(error, OSError) and error.errno else str(error).splitlines()[0]
        kind = "zip" if is_zip else "tar"
        raise source_error(f"{archive.name} is damaged, or not a {kind} file ({cause}). Pack it again.") from None
    except (RuntimeError, NotImplementedError):
        raise source_error(f"{archive.name} has a password or an unusual compression. Pack it again without.") from None


def _zip_members(archive: Path, encoding: str, check: Callable[[int, int], None]) -> Iterator[_Member]:
    with zipfile.ZipFile(archive, metadata_encoding=encoding) as content:
        members = content.infolist()
        check(len(members), sum(member.file_size for member in members))  # zipfile never reads past those sizes.
        for member in members:
            _parts(member.filename)
        for member in members:
            modified = None
            with suppress(ValueError):  # Some archivers write no valid date.
                modified = datetime(*member.date_time, tzinfo=UTC).timestamp()
            is_folder = member.filename.endswith(("/", "\\"))
            yield _Member(member.filename, modified, None if is_folder else partial(content.open, member))


class _WholeHeader(tarfile.TarInfo):
    """tarfile takes a header that is missing, cut or garbled for the archive's end. Only a block of zeros is that."""

    @classmethod
    def fromtarfile(cls, content: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(content)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError("it breaks off") from None


def _tar_members(archive: Path, encoding: str, check: Callable[[int, int], None], folder: Path) -> Iterator[_Member]:
    """A tar has no index, so its size is checked as it goes. A hard link becomes a copy of an earlier member."""
    with tarfile.open(archive, encoding=encoding, errors="strict", tarinfo=_WholeHeader) as content:
        size, files = 0, dict[str, tarfile.TarInfo]()
        for count, member in enumerate(content, 1):
            original = files.get(member.linkname, member) if member.islnk() else member
            if not (original.isfile() or member.isdir()):  # It could lead anywhere.
                raise source_error(
                    f"{member.name:.100} is a link or a device. Pack the files themselves, as tar -h does."
                )
            check(count, size := size + original.size)
            opened: Callable[[], IO[bytes] | None] | None = None
            if original.isfile():  # To go back in a compressed tar is to read it again from its start.
                files[member.name], copy = original, folder.joinpath(*_parts(original.name))
                is_there = member.islnk() and copy.is_file()
                opened = partial(FileIO, copy) if is_there else partial(content.extractfile, original)
            yield _Member(member.name, member.mtime, opened)
        content.fileobj.read(1 << 20)  # Past the padding lies gzip's checksum.


def _check_size(name: str, count: int, size: int, free: int) -> None:
    if count > limits.MAX_FILES:
        raise source_error(f"{name} holds {count:,} files or more, and the limit is {limits.MAX_FILES:,}.")
    for room, what in ((limits.MAX_UNPACKED_BYTES, "the limit is"), (free, "the disk has room for")):
        if size > room:
            raise source_error(f"{name} unpacks to {size / 1e9:,.1f} GB or more, and {what} {room / 1e9:,.1f} GB.")


def _parts(name: str) -> tuple[str, ...]:
    path = PureWindowsPath(name)  # It takes both kinds of slash, and Windows' own archiver writes either.
    if path.root or ".." in path.parts:
        raise source_error(f"the archive has a file outside its own folder, {name:.100}. Pack it again.")
    if len(path.parts) > limits.MAX_DEPTH or any(len(part.encode()) > 255 for part in path.parts):
        raise source_error(f"{name:.100} has too long a name, or lies over {limits.MAX_DEPTH} folders deep.")
    return path.parts


def _extract(member: _Member, target: Path) -> None:
    if member.open is None or (source := member.open()) is None:
        target.mkdir(parents=True, exist_ok=True)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    with source, target.open("xb") as out:
        shutil.copyfileobj(source, out)
    with suppress(OverflowError):
        if member.modified is not None:
            os.utime(target, (member.modified, member.modified))  # Tasks by time go by it.
