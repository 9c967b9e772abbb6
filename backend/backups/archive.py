"""A backup's file: a plain tar, with each file under its own path.

    backup.json      first: its format. It shows that a manifest must follow, even if the end is cut off.
    retentia.db, runs/, datasets/, models/, data/
    manifest.json    last: every other entry, with a file's SHA-256 or a link's target

A backup of 0.1.0 has neither of the two.
"""

import hashlib
import io
import json
import lzma
import os
import tarfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from gzip import BadGzipFile
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from typing import IO

from retentia.shared.storage.files import UNFINISHED
from retentia.shared.storage.staging import PREFIX

ROWS, DATA, FOLDERS = "retentia.db", "data", ("runs", "datasets", "models")
_HEADER, _MANIFEST, _FORMAT = "backup.json", "manifest.json", 1
_FOLDER, _CHUNK = "folder", 1 << 20
_UNREADABLE = (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, BadGzipFile, ValueError, OverflowError)


class Damaged(Exception):
    """An archive is no whole backup. The message says what shows it."""


@dataclass
class Contents:
    entries: dict[str, str] = field(default_factory=dict)
    """By path: "folder", "sha256:HASH" or "link:TARGET"."""
    has_manifest: bool = False
    linked_data: str | None = None
    """Where the data root was, if 0.1.0 stored only the link to it."""

    @property
    def hashes(self) -> dict[str, str]:
        return {name: entry[7:] for name, entry in self.entries.items() if entry.startswith("sha256:")}


def pack(roots: Mapping[str, Path], file: IO[bytes]) -> None:
    """Writes each root under its name. A root that is a link is followed; links within it are stored as links."""
    with tarfile.open(fileobj=file, mode="w") as packed:
        entries: dict[str, str] = {}

        def add(member: tarfile.TarInfo, content: IO[bytes] | None) -> None:
            hashed = _Hashed(content) if content else None
            packed.addfile(member, hashed)
            entries[member.name] = _entry(member, hashed, entries)

        def add_json(name: str, value: object) -> None:
            member, content = tarfile.TarInfo(name), json.dumps(value, indent=1).encode()
            member.size = len(content)
            add(member, io.BytesIO(content))

        add_json(_HEADER, {"format": _FORMAT, "retentia": version("retentia")})
        for name, root in ((name, root.resolve()) for name, root in roots.items()):
            for path in _walk(root):
                try:  # Opened first, so that its size and its bytes are of one file.
                    content = path.open("rb") if path.is_file() and not path.is_symlink() else None
                    member = packed.gettarinfo(path, str(name / path.relative_to(root)), content)
                except FileNotFoundError:  # A user has just deleted it from the data root.
                    continue
                if member and member.issym() and (target := Path(os.path.realpath(path))).is_relative_to(root):
                    member.linkname = os.path.relpath(target, path.parent)  # So that it holds in another home.
                with content or io.BytesIO():
                    if member and not member.isdev():
                        add(member, content if member.isfile() else None)
        add_json(_MANIFEST, dict(entries))


def unpack(archive: Path, folder: Path, only_check: bool = False) -> Contents:
    """Unpacks into an empty folder, and raises `Damaged` unless all is as the manifest says.

    With `only_check`, files that a manifest vouches for are hashed and not written, but for the database.
    """
    found = Contents()
    try:
        with tarfile.open(archive, errorlevel=2) as packed:
            for member in packed:
                name = str(PurePosixPath(member.name))
                if name == DATA and member.issym():
                    found.linked_data = member.linkname
                elif name != ".":
                    is_skipped = only_check and _HEADER in found.entries and name not in (ROWS, _MANIFEST)
                    found.entries[name] = _extract(packed, member, None if is_skipped else folder / name, found, folder)
            found.has_manifest = not {_HEADER, _MANIFEST}.isdisjoint(found.entries)
            _check_manifest(folder, found) if found.has_manifest else _check_end(packed)
    except _UNREADABLE as error:
        raise Damaged(f"it cannot be read to its end ({str(error).splitlines()[0].rstrip(':')})") from None
    if ROWS not in found.hashes:
        raise Damaged(f"it has no {ROWS}")
    return found


class _Hashed:
    """A file that hashes what is read from it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.sha256 = file, hashlib.sha256()

    def read(self, size: int = -1, /) -> bytes:
        self.sha256.update(chunk := self._file.read(size))
        return chunk


def _walk(path: Path) -> Iterator[Path]:
    yield path
    if path.is_dir() and not path.is_symlink():
        with suppress(FileNotFoundError):
            for child in sorted(path.iterdir()):
                if not (child.name.endswith(UNFINISHED) or child.name.startswith(PREFIX)):
                    yield from _walk(child)


def _entry(member: tarfile.TarInfo, content: _Hashed | None, earlier: Mapping[str, str]) -> str:
    if content:
        return f"sha256:{content.sha256.hexdigest()}"
    if member.islnk():  # A second name of an earlier file, as a fork has for its parent's tensors.
        return earlier.get(str(PurePosixPath(member.linkname)), "")
    return _FOLDER if member.isdir() else f"link:{member.linkname}"


def _extract(packed: tarfile.TarFile, member: tarfile.TarInfo, path: Path | None, found: Contents, root: Path) -> str:
    """Writes one member, unless `path` is None, and returns its entry. Nothing is written through a link."""
    name, content = PurePosixPath(member.name), None
    if len(name.parts) > 1:
        is_in_place = found.entries.get(str(name.parent)) == _FOLDER and name.name != ".."
    else:
        is_in_place = member.isdir() if name.name in (*FOLDERS, DATA) else name.name in (ROWS, _HEADER, _MANIFEST)
        is_in_place = is_in_place and not member.issym()
    is_orphan = member.islnk() and not _entry(member, None, found.entries).startswith("sha256:")
    if not is_in_place or is_orphan or str(name) in found.entries:
        raise Damaged(f"{name} does not belong in it")
    if member.isfile() and (source := packed.extractfile(member)):
        content = _Hashed(source)
        with path.open("xb") if path else Path(os.devnull).open("wb") as file:
            while chunk := content.read(_CHUNK):
                file.write(chunk)
        if path:
            path.chmod(member.mode & 0o777 | 0o600)
            os.utime(path, (member.mtime, member.mtime))
    elif path and member.isdir():
        path.mkdir(member.mode & 0o777 | 0o700)
    elif path and member.issym():
        path.symlink_to(member.linkname)
    elif path and member.islnk():
        path.hardlink_to(root / member.linkname)
    return _entry(member, content, found.entries)


def _check_manifest(folder: Path, found: Contents) -> None:
    if not found.entries.pop(_MANIFEST, "").startswith("sha256:"):
        raise Damaged(f"it breaks off after {next(reversed(found.entries), 'its start')}, before its manifest")
    try:
        listed = dict(json.loads((folder / _MANIFEST).read_bytes()))
    except (ValueError, TypeError, RecursionError):
        raise Damaged("its manifest cannot be read") from None
    for name in sorted(listed.keys() | found.entries.keys(), key=str):
        if listed.get(name) != found.entries.get(name):
            raise Damaged(f"{name} is {'not as it was backed up' if name in found.entries else 'missing'}")
    if _HEADER not in listed or json.loads((folder / _HEADER).read_bytes())["format"] != _FORMAT:
        raise Damaged("a newer Retentia wrote it")
    del found.entries[_HEADER]


def _check_end(packed: tarfile.TarFile) -> None:
    """tarfile takes any header that it cannot read for the end. The true end is two empty blocks, and padding."""
    file, end = packed.fileobj, packed.offset + 2 * tarfile.BLOCKSIZE
    assert file
    file.seek(packed.offset)
    expected = bytes(end + -end % tarfile.RECORDSIZE - packed.offset)
    if file.read(len(expected) + 1) != expected:
        raise Damaged(f"it breaks off at byte {packed.offset:,}")
