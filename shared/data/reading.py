"""Telling what kind of source a path is, and handing it to that kind's reader."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from retentia.shared.data.appending import check_appendable
from retentia.shared.data.archive import unpacked
from retentia.shared.data.builtin import named_outline
from retentia.shared.data.dataset import Dataset, Outline, Places, source_error
from retentia.shared.data.folder import entries, is_image, outline_folder, read_folder, unwrap
from retentia.shared.data.images import Report
from retentia.shared.data.library import stored_path
from retentia.shared.data.npz import outline_npz, read_npz
from retentia.shared.data.split import check_split
from retentia.shared.data.tables import is_table, read_tables
from retentia.shared.errors import suggest
from retentia.shared.spec import Spec
from retentia.shared.spec.data import DataOptions
from retentia.shared.spec.parts import KNOWN, Parts
from retentia.shared.spec.rules import check_fits_data

SourceKind = Literal["folder", "npz", "table", "zip"]


def locate(source: str, places: Places) -> Path:
    data_root = places.data_root
    with _readable(source):
        path = stored_path(source, places) or data_root / (Path.home() / source[2:] if source[:2] == "~/" else source)
        if not path.exists():
            nearby = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
            raise source_error(
                f"{source} is not a built-in data set, a dataset's id or a path in {data_root.resolve()}."
                + (
                    suggest(path.name, [*KNOWN.of("source"), *nearby])
                    or " Put the data there, or choose another source."
                )
            )
    return path.resolve()


def kind_of(path: Path) -> SourceKind | None:
    if path.is_dir():
        return "table" if _table_files(path) else "folder"
    by_suffix: dict[str, SourceKind] = {".npz": "npz", ".zip": "zip"}
    return "table" if is_table(path) else by_suffix.get(path.suffix.lower())


def outline(options: DataOptions, places: Places, parts: Parts = KNOWN) -> Outline:
    if named := named_outline(options.source, parts):
        return named
    with _readable(options.source):
        match kind_of(path := _content(options.source, places)):
            case "folder":
                return outline_folder(path, options)
            case "npz":
                return outline_npz(path)
            case _:
                return read_tables(_table_files(path), options).outline


def read_path(options: DataOptions, places: Places, report: Report) -> Dataset:
    with _readable(options.source):
        match kind_of(path := _content(options.source, places)):
            case "folder":
                return read_folder(path, options, places.cache, report)
            case "npz":
                return read_npz(path, options.size)
            case _:
                return read_tables(_table_files(path), options)


def check_against(spec: Spec, source: Outline, parts: Parts = KNOWN) -> None:
    """Refuses a spec that cannot run on this source."""
    if source.is_known:
        check_fits_data(spec, source.tables, source.classes, parts)
        check_split(spec.data, source)


def check_appended(options: DataOptions, source: Outline, places: Places, parts: Parts = KNOWN) -> None:
    for task in options.append:
        arriving = outline(options.for_appended(task), places, parts)
        if source.is_known and arriving.is_known:
            check_appendable(source, arriving, task)
            check_split(options.for_appended(task), arriving)


def _content(source: str, places: Places) -> Path:
    """A folder, an .npz file or a table."""
    path = locate(source, places)
    if (kind := kind_of(path)) is None:
        raise source_error(f"{path.name} is not a folder, a zip, an .npz file or a table. Unpack or convert it first.")
    return unpacked(path, places.cache) if kind == "zip" else path


def _table_files(path: Path) -> list[Path]:
    """A folder with subfolders or pictures is one of images, even if a table of notes lies beside them."""
    if path.is_file():
        return [path]
    folders, files = entries(unwrap(path))
    return [] if folders or any(map(is_image, files)) else [file for file in files if is_table(file)]


@contextmanager
def _readable(source: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise  # The cache's disk is full; the source is not to blame.
        raise source_error(f"{source:.200} cannot be read: {error.strerror}.") from None
