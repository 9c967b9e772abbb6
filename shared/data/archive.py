"""Unpacking users' zip files, within limits and within their own folder."""

import hashlib
import os
import shutil
import zipfile
import zlib
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath

from filelock import FileLock

from retentia.shared.data import limits
from retentia.shared.data.dataset import source_error
from retentia.shared.data.folder import is_clutter


def unpacked(archive: Path, cache: Path) -> Path:
    """The folder in the cache that holds the archive's content."""
    stat = archive.stat()
    key = hashlib.sha256(b"%b %d %d" % (os.fsencode(archive), stat.st_size, stat.st_mtime_ns)).hexdigest()[:32]
    (holder := cache / "unpacked" / key).mkdir(parents=True, exist_ok=True)
    with FileLock(holder / ".lock"):
        if not (folder := holder / f"{archive.stem}.content").exists():
            try:
                unpack(archive, holder / ".unpacking")
                (holder / ".unpacking").rename(folder)
            finally:
                shutil.rmtree(holder / ".unpacking", ignore_errors=True)
    return folder


def unpack(archive: Path, folder: Path) -> None:
    try:
        with _opened(archive) as content:
            folder.mkdir(exist_ok=True)
            members = content.infolist()
            _check_size(archive.name, members, shutil.disk_usage(folder).free)
            for member, parts in [(member, _parts(member)) for member in members]:
                if not any(map(is_clutter, parts)):
                    _extract(content, member, folder.joinpath(*parts))
    except (zipfile.BadZipFile, zlib.error, EOFError, FileExistsError, NotADirectoryError, IsADirectoryError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise source_error(f"{archive.name} is damaged, or not a zip file ({cause}). Pack it again.") from None
    except (RuntimeError, NotImplementedError):
        raise source_error(f"{archive.name} has a password or an unusual compression. Pack it again without.") from None


def _opened(archive: Path) -> zipfile.ZipFile:
    try:  # macOS writes names in UTF-8 without marking them so.
        return zipfile.ZipFile(archive, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        return zipfile.ZipFile(archive)


def _check_size(name: str, members: list[zipfile.ZipInfo], free: int) -> None:
    """By the sizes that the archive declares, past which zipfile never reads."""
    if len(members) > limits.MAX_FILES:
        raise source_error(f"{name} holds {len(members):,} files, and the limit is {limits.MAX_FILES:,}.")
    size = sum(member.file_size for member in members)
    for room, what in ((limits.MAX_UNPACKED_BYTES, "the limit is"), (free, "the disk has room for")):
        if size > room:
            raise source_error(f"{name} unpacks to {size / 1e9:,.1f} GB, and {what} {room / 1e9:,.1f} GB.")


def _parts(member: zipfile.ZipInfo) -> tuple[str, ...]:
    path = PureWindowsPath(member.filename)  # It takes both kinds of slash, and Windows' own archiver writes either.
    if path.root or ".." in path.parts:
        raise source_error(f"the archive has a file outside its own folder, {member.filename:.100}. Pack it again.")
    if len(path.parts) > limits.MAX_DEPTH or any(len(part.encode()) > 255 for part in path.parts):
        raise source_error(f"{member.filename:.100} has too long a name, or lies over {limits.MAX_DEPTH} folders deep.")
    return path.parts


def _extract(content: zipfile.ZipFile, member: zipfile.ZipInfo, target: Path) -> None:
    if member.filename.endswith(("/", "\\")):
        target.mkdir(parents=True, exist_ok=True)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    with content.open(member) as source, target.open("xb") as out:
        shutil.copyfileobj(source, out)
    with suppress(ValueError):  # Some archivers write no valid date.
        modified = datetime(*member.date_time, tzinfo=UTC).timestamp()
        os.utime(target, (modified, modified))  # Tasks by time go by it.
