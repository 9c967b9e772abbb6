"""Removing single samples from an upload's files, and leaving all else in them as it is."""

import glob
import gzip
import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any

import duckdb
import numpy as np

from retentia.shared.data.dataset import Indices, suffix_of
from retentia.shared.data.reading import kind_of
from retentia.shared.data.tables.files import is_table
from retentia.shared.data.tables.rows import Rows
from retentia.shared.data.tree import files_in, is_image
from retentia.shared.errors import InputError
from retentia.shared.models.reading.batches import SourceSamples
from retentia.shared.spec.data import DataOptions
from retentia.shared.storage.files import replacing

_NOT_TRAINING = ("test", "val", "class", "names")
Read = Callable[[Path], SourceSamples]
"""Gives the id and the digest of each sample at a path."""


def remove_samples(upload: Path, gone: Indices, read: Read, scratch: Path) -> bool:
    """Takes out the samples at these positions. False, with nothing changed, if that cannot be done exactly.

    A copy is edited and read again first, so that no other sample can be lost or altered.
    """
    digests = (samples := read(upload)).digests
    shutil.rmtree(scratch, ignore_errors=True)
    files = {file: scratch / file.relative_to(upload.parent) for file in files_in(upload)}
    for file, copy in files.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(file, copy)
        except OSError:
            shutil.copyfile(file, copy)
    try:
        _edit(edited := scratch / upload.name, samples, gone.tolist())
        left = read(edited).digests
    except (InputError, IndexError, ValueError, OSError, duckdb.Error):
        return False
    if len(left) != len(digests) - len(gone) or not np.isin(left, digests).all():
        return False
    for file, copy in files.items():
        if not copy.exists():
            file.unlink()
        elif not copy.samefile(file):
            with replacing(file) as new, copy.open("rb") as content:
                shutil.copyfileobj(content, new)
    return True


def files_naming(upload: Path, ids: Sequence[str]) -> list[str]:
    """The annotations and other files beside an upload's images that are about these."""
    names = [PurePosixPath(name) for name in ids if is_image(Path(name))]
    others = (file for file in files_in(upload) if names and not is_image(file))
    return [
        file.relative_to(upload).as_posix()
        for file in others
        if (content := file.read_bytes())
        and any(file.stem == one.stem or one.name.encode() in content for one in names)
    ]


def _edit(path: Path, samples: SourceSamples, gone: list[int]) -> None:
    ids, options = samples.ids, samples.options
    kind, named = kind_of(path), [ids[position] for position in gone]
    tables = list(filter(is_table, files_in(path)))
    if kind == "npz":
        _drop_from_arrays(path, len(ids), gone)
    elif kind == "table":
        places = [samples.lines[position] for position in gone]
        for name in {name for name, _ in places}:
            _drop_lines(path / name, {line for own, line in places if own == name}, options, samples.rows_of)
    elif kind == "folder":
        for name in named:
            (path / name).unlink()
        # A manifest may give a path from any folder on. An ending that other images have too says nothing.
        unique = _endings(named) - _endings(set(ids) - set(named))
        for file in tables:
            with suppress(InputError):
                if lines := {line for line, cells in Rows(file, options) if unique.intersection(cells)}:
                    _drop_lines(file, lines, options)


def _endings(paths: Iterable[str]) -> set[str]:
    return {"/".join(parts[depth:]) for parts in (path.split("/") for path in paths) for depth in range(len(parts))}


def _drop_lines(file: Path, lines: set[int], options: DataOptions, rows_of: type[Rows] = Rows) -> None:
    """`lines` are those at which the rows start, counted from 1."""
    suffix = suffix_of(file)
    if suffix == ".parquet":
        rows = "read_parquet($file, file_row_number = true, hive_partitioning = false)"
        query = f"SELECT * EXCLUDE (file_row_number) FROM {rows} WHERE NOT list_contains($lines, file_row_number + 1)"
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            values = {"file": glob.escape(str(file)), "lines": sorted(lines)}
            database.sql(query, params=values).write_parquet(f"{file}.new")
        Path(f"{file}.new").replace(file)
    elif suffix == ".xlsx":
        from openpyxl import load_workbook  # Slow to import.

        book = load_workbook(file)
        sheet = book[options.sheet] if options.sheet in book else max(book.worksheets, key=lambda one: one.max_row)
        for line in sorted(lines, reverse=True):
            sheet.delete_rows(line)
        with replacing(file) as new:
            book.save(new)
    elif suffix not in (".xlsm", ".xls", ".ods"):
        starts = [line for line, _ in rows_of(file, options)]  # A quoted cell may have line breaks.
        opened = gzip.open if suffix.endswith(".gz") else open
        with opened(file, "rt", encoding=options.encoding, newline="") as old:
            text = list(old)
        gone = {n for start, end in pairwise([*starts, len(text) + 1]) if start in lines for n in range(start, end)}
        content = "".join(line for n, line in enumerate(text, 1) if n not in gone).encode(options.encoding)
        with replacing(file) as new:
            new.write(gzip.compress(content) if suffix.endswith(".gz") else content)


def _drop_from_arrays(path: Path, count: int, rows: list[int]) -> None:
    """Every array of the training set, which is all that a model takes and has `count` rows, loses these rows."""

    def shortened(key: str, array: np.ndarray) -> Any:
        is_of_samples = array.shape[:1] == (count,) and not any(word in key.lower() for word in _NOT_TRAINING)
        return np.delete(array, rows, axis=0) if is_of_samples else array

    for file in files_in(path):
        if suffix_of(file) == ".npy":
            with replacing(file) as new:
                np.save(new, shortened(file.stem, np.load(file)))
        elif suffix_of(file) == ".npz":
            with np.load(file) as old, replacing(file) as new:
                np.savez_compressed(new, **{key: shortened(key, old[key]) for key in old})
