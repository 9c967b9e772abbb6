"""Telling what kind of source a path is, and handing it to its modality."""

import errno
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from retentia.shared.data.archive import ARCHIVE_SUFFIXES, unpacked
from retentia.shared.data.builtin import named_outline
from retentia.shared.data.dataset import Dataset, Outline, source_error, suffix_of
from retentia.shared.data.footprint import check_can_fit
from retentia.shared.data.images.npz import ARRAY_SUFFIXES
from retentia.shared.data.images.parquet import HUB_SHARD, as_folder, check_one_config, image_column
from retentia.shared.data.images.pixels import Unreadable, decode
from retentia.shared.data.modalities import modality_at
from retentia.shared.data.modalities.base import Opened
from retentia.shared.data.tables.files import is_table, tables_in
from retentia.shared.data.tables.rows import TEXT_SUFFIX
from retentia.shared.data.tasks.appending import check_appendable
from retentia.shared.data.tasks.split import check_split
from retentia.shared.data.tree import files_in, is_image, shown
from retentia.shared.data.uploads import confine, fetched_path
from retentia.shared.errors import suggest
from retentia.shared.parts.catalog import KNOWN, Parts
from retentia.shared.paths import DataPaths, followed
from retentia.shared.results.events import Report
from retentia.shared.spec import Spec
from retentia.shared.spec.data import DataOptions
from retentia.shared.spec.rules import check_fits_data

SourceKind = Literal["folder", "npz", "table", "zip"]
"""Files of one sample each; NumPy's arrays; tables; and an archive of any of those."""


def locate(source: str, places: DataPaths) -> Path:
    with _readable(source):
        path = fetched_path(source, places) or places.data_root / (
            Path.home() / source[2:] if source[:2] == "~/" else source
        )
        if not (path := places.fetch(path)).exists():
            nearby = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
            where = "here" if places.data_root == Path() else "in the data root"
            nearest = suggest(path.name, [*KNOWN.of("source"), *nearby])
            advice = nearest or " Put the data there, or choose another source."
            raise source_error(f"{source} is not a built-in data set, a dataset's id or a path {where}.{advice}")
    return followed(path)


def kind_of(path: Path) -> SourceKind | None:
    """A folder with any picture in it is one of images, even if tables lie beside them."""
    if not path.is_dir():
        if is_table(path) or suffix_of(path) == TEXT_SUFFIX:
            return "table"
        return "npz" if (suffix := suffix_of(path)) in ARRAY_SUFFIXES else "zip" if suffix in ARCHIVE_SUFFIXES else None
    kinds = set()
    for file in files_in(path):
        if is_image(file):
            return "folder"
        kinds.add("npz" if suffix_of(file) == ".npy" else "table" if is_table(file) else None)
    return "npz" if "npz" in kinds else "table" if "table" in kinds or tables_in(path) else "folder"


def known_kind_of(path: Path) -> SourceKind:
    if (kind := kind_of(path)) is None:
        raise source_error(f"{path.name} is not a folder, an archive, NumPy's arrays or a table. Convert it first.")
    return kind


def outline(options: DataOptions, places: DataPaths, parts: Parts = KNOWN) -> Outline:
    if named := named_outline(options.source, parts):
        return named
    with opened(options, places) as source:
        return modality_at(source, options).outline(source, options)


def read_path(options: DataOptions, places: DataPaths, report: Report, merged: bool = False) -> Dataset:
    """Reads any file or folder. `merged` is for a run that began when the hub's configs and splits were merged."""
    with opened(options, places, merged) as source:
        return modality_at(source, options).read(source, options, report)


def sample_ids(options: DataOptions, places: DataPaths) -> list[str]:
    with opened(options, places) as source:
        return modality_at(source, options).ids(source, options)


def check_readable(options: DataOptions, places: DataPaths) -> Outline:
    """The source's outline. A folder with no image that can be decoded is refused."""
    with opened(options, places) as (kind, path, _):
        reason = None
        for file in filter(is_image, files_in(path)) if kind == "folder" else []:
            try:
                decode(file)
                return outline(options, places)
            except Unreadable as error:
                reason = reason or error
        if reason:
            raise source_error(f"none of the images in {shown(path.name)} can be read. The first is {reason}.")
    return outline(options, places)


def forget(path: Path, places: DataPaths) -> None:
    """Removes all that the cache has made from this source, and what the first release's cache cannot tell apart."""
    for folder in (cache_of(path, places), places.cache / "decoded", places.cache / "unpacked"):
        shutil.rmtree(folder, ignore_errors=True)


def check_against(spec: Spec, source: Outline, parts: Parts = KNOWN) -> None:
    """Refuses a spec that cannot run on this source."""
    check_can_fit(spec, source, parts)
    if source.is_known:
        check_fits_data(spec, source.modality, source.tables, source.classes, parts)
        check_split(spec.data, source)


def check_appended(
    options: DataOptions,
    source: Outline,
    places: DataPaths,
    parts: Parts = KNOWN,
    look: Callable[..., Outline] = outline,
) -> None:
    for task in options.append:
        arriving = look(options.for_reading(task), places, parts)
        if source.is_known and arriving.is_known:
            check_appendable(source, arriving, task)
            check_split(options.for_appended(task), arriving)


@contextmanager
def opened(options: DataOptions, places: DataPaths, merged: bool = False) -> Iterator[Opened]:
    with _readable(options.source):
        _check_confined(options.source, places)
        cache = cache_of(path := locate(options.source, places), places)
        kind: SourceKind | None = known_kind_of(path)
        if kind == "zip":
            kind = kind_of(path := unpacked(path, cache, options.encoding))
        if kind == "table" and (files := [file for file in tables_in(path) if suffix_of(file) == ".parquet"]):
            if image_column(files[0]):
                kind, path = "folder", as_folder(files, path, cache, merged)
            elif not merged:
                check_one_config([file for file in files if HUB_SHARD.fullmatch(file.stem)], path)
        yield Opened(kind, path, cache)
        _check_confined(options.source, places)


def _check_confined(source: str, places: DataPaths) -> None:
    """Runs before and after each reading, since a file can be replaced by a link at any time after the launch."""
    if places.is_confined:
        confine(source, places)


def cache_of(path: Path, places: DataPaths) -> Path:
    """The folder for all that is made from this source."""
    return places.cache / "sources" / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]


@contextmanager
def _readable(source: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise  # The cache's disk is full; the source is not to blame.
        raise source_error(
            f"{shown(Path(error.filename or source).name):.200} cannot be read: {error.strerror}."
        ) from None
