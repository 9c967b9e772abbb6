"""Telling what kind of source a path is, and handing it to that kind's reader."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from retentia.shared.data.builtin import BUILTINS
from retentia.shared.data.dataset import Dataset, Outline, Places, source_error
from retentia.shared.data.folder import entries, outline_folder, read_folder, unwrap
from retentia.shared.data.images import Report
from retentia.shared.data.npz import outline_npz, read_npz
from retentia.shared.data.split import check_split
from retentia.shared.data.tables import is_table, read_tables
from retentia.shared.errors import suggest
from retentia.shared.spec import Spec
from retentia.shared.spec.data import DataOptions
from retentia.shared.spec.rules import check_fits_data

SourceKind = Literal["folder", "npz", "table"]


def locate(source: str, data_root: Path) -> Path:
    with _readable(source):
        path = data_root / (Path.home() / source[2:] if source.startswith("~/") else source)
        if not path.exists():
            nearby = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
            raise source_error(
                f"{source} is neither a built-in data set nor a path in {data_root.resolve()}."
                + (suggest(path.name, [*BUILTINS, *nearby]) or " Put the data there, or choose another source.")
            )
    return path.resolve()


def kind_of(path: Path) -> SourceKind | None:
    if path.is_dir():
        return "table" if _table_files(path) else "folder"
    return "npz" if path.suffix.lower() == ".npz" else "table" if is_table(path) else None


def outline(options: DataOptions, data_root: Path) -> Outline:
    if options.source in BUILTINS:
        return BUILTINS[options.source].outline
    path = locate(options.source, data_root)
    with _readable(options.source):
        match _known_kind(path):
            case "folder":
                return outline_folder(path, options)
            case "npz":
                return outline_npz(path)
            case "table":
                return read_tables(_table_files(path), options).outline


def read_path(options: DataOptions, places: Places, report: Report) -> Dataset:
    path = locate(options.source, places.data_root)
    with _readable(options.source):
        match _known_kind(path):
            case "folder":
                return read_folder(path, options, places.cache, report)
            case "npz":
                return read_npz(path, options.size)
            case "table":
                return read_tables(_table_files(path), options)


def check_against(spec: Spec, source: Outline) -> None:
    """Refuses a spec that cannot run on this source."""
    check_fits_data(spec, source.tables)
    check_split(spec.data, source)


def _known_kind(path: Path) -> SourceKind:
    if (kind := kind_of(path)) is None:
        raise source_error(f"{path.name} is not a folder, an .npz file or a table. Unpack or convert it first.")
    return kind


def _table_files(path: Path) -> list[Path]:
    """A folder with subfolders is one of images, even if a table of notes lies beside them."""
    if path.is_file():
        return [path]
    folders, files = entries(unwrap(path))
    return [] if folders else [file for file in files if is_table(file)]


@contextmanager
def _readable(source: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise  # The cache's disk is full; the source is not to blame.
        raise source_error(f"{source:.200} cannot be read: {error.strerror}.") from None
