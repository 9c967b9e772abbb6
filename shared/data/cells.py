"""Opening a table as text cells. What the cells mean is decided in columns.py."""

import csv
import glob
import re
import weakref
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray
from python_calamine import CalamineError, CalamineWorkbook

from retentia.shared.data.dataset import Skipped, fold, source_error
from retentia.shared.data.limits import MAX_ARRAY_BYTES, MAX_COLUMNS
from retentia.shared.errors import InputError
from retentia.shared.spec.data import DataOptions

_WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".data", ".parquet", *_WORKBOOKS}
_PLAIN = r"-?\d{1,100}(\.\d+)?([eE][-+]?\d\d?)?"
_MOST_TITLE_ROWS = 20
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


class Sheet:
    """One file's trimmed cells, without empty rows. They stay in DuckDB until a column is asked for."""

    def __init__(self, path: Path, options: DataOptions) -> None:
        self.path = path
        weakref.finalize(self, (held := ExitStack()).close)
        # On disk, DuckDB compresses the cells and loads a column at a time.
        file = Path(held.enter_context(TemporaryDirectory())) / "cells.db"
        config: dict[str, Any] = {"autoinstall_known_extensions": False, "threads": 1}
        self._database = held.enter_context(duckdb.connect(file, config=config))
        self._database.execute("SET enable_progress_bar = false")
        try:
            with TemporaryDirectory() as scratch:
                source = self._open(options, Path(scratch))
                self.names = [name.strip() for name in source.columns]
                if len(self.names) > MAX_COLUMNS:
                    raise source_error(f"{path.name} has {len(self.names):,} columns; the limit is {MAX_COLUMNS:,}.")
                places = range(len(self.names))
                trimmed = ", ".join(f"nullif(trim(#{at + 1}::VARCHAR, ' \t\u00a0'), '') AS c{at}" for at in places)
                any_cell = f"coalesce({', '.join(f'c{at}' for at in places)}) IS NOT NULL"
                source.project(trimmed).filter(any_cell).create("cells")
        except UnicodeError:
            raise InputError(
                "data.encoding",
                f"{path.name} is not {options.encoding} text. Name its encoding (Excel's is often windows-1252, or "
                "utf-16 for Unicode text), or save it as CSV UTF-8.",
            ) from None
        except (CalamineError, zipfile.BadZipFile) as error:
            raise source_error(f"{path.name} is damaged, or has a password ({error}). Save it again.") from None
        except duckdb.Error as error:
            cause = re.split(r"\n\s*(?:Possible|The search space|file =)", str(error))[0]
            raise source_error(
                f"{path.name} cannot be read as a table: {' '.join(cause.split()):.400} "
                "Check data.separator, and that every row has the same cells."
            ) from None
        self.rows, self.skipped = len(self._database.table("cells")), list[Skipped]()
        self._drop_total()
        # A separator at each line's end makes an empty column with no name.
        while (
            len(self.names) > 1
            and re.fullmatch(r"column\d+", self.names[-1])
            and not any(self.column(len(self.names) - 1))
        ):
            self.names.pop()
        unnamed = sum(bool(re.fullmatch(r"column\d+", name)) for name in self.names)
        if options.skip_rows is None and len(self.names) / 2 < unnamed < len(self.names):
            raise InputError(
                "data.skip_rows",
                f"the first row of {path.name} leaves {unnamed} columns unnamed. If the header has two rows, skip 1.",
            )

    def column(self, position: int) -> list[str | None]:
        return (
            self._database.sql(f"SELECT c{position} AS cell FROM cells LIMIT {self.rows}").fetchnumpy()["cell"].tolist()
        )

    def plain_numbers(self, position: int) -> NDArray[np.float64] | None:
        """If every cell is empty or a number as programs write it. Most are, and need never become Python's strings."""
        cell, rows = f"c{position}", f"(SELECT c{position} FROM cells LIMIT {self.rows})"
        all_plain = self._database.sql(f"SELECT bool_and(regexp_full_match({cell}, '{_PLAIN}')) FROM {rows}").fetchall()
        if not all_plain[0][0]:
            return None
        return np.asarray(
            self._database.sql(f"SELECT coalesce({cell}::DOUBLE, 'NaN') AS n FROM {rows}").fetchnumpy()["n"]
        )

    def _drop_total(self) -> None:
        """A last row that begins with "Total", where no other row does, is a spreadsheet's sum and no sample."""
        for row in self._database.table("cells").limit(1, offset=max(0, self.rows - 1)).fetchall():
            position, first = next((position, cell) for position, cell in enumerate(row) if cell)
            if _TOTAL.fullmatch(first) and self.column(position).count(first) == 1:
                self.rows -= 1
                self.skipped.append(Skipped(path=f"{self.path.name}, last row", reason="a row of totals"))

    def _open(self, options: DataOptions, scratch: Path) -> duckdb.DuckDBPyRelation:
        if self.path.suffix.lower() == ".parquet":  # DuckDB takes a path as a pattern.
            return self._database.read_parquet(glob.escape(str(self.path)), hive_partitioning=False)
        separator = options.separator
        with (scratch / "cells.csv").open(
            "w", encoding="utf-8"
        ) as out:  # DuckDB wants UTF-8, and one kind of line end.
            if self.path.suffix.lower() in _WORKBOOKS:
                csv.writer(out, lineterminator="\n").writerows(_workbook_rows(self.path, options.sheet))
                separator = ","
            else:
                with self.path.open(encoding=options.encoding) as text:
                    out.writelines(line if line.strip(" \n") else "\n" for line in text)
        # All as text, or Yes and No would become booleans and lose their names.
        read = partial(self._database.read_csv, out.name, all_varchar=True, sep=separator)
        if options.skip_rows is not None:
            return read(header=options.header, skiprows=options.skip_rows)
        # DuckDB passes over a title, but not once a spreadsheet has padded it with empty cells.
        top = read(header=False).limit(_MOST_TITLE_ROWS).fetchall()
        if titles := list(takewhile(lambda row: sum(map(bool, row)) <= (len(row) > 2), top)):
            return read(header=options.header, skiprows=len(titles))
        return read(header=options.header)


def _workbook_rows(path: Path, name: str | None) -> Iterator[list[object]]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as parts:
            if sum(part.file_size for part in parts.infolist()) > MAX_ARRAY_BYTES:
                raise source_error(f"{path.name} unpacks to over {MAX_ARRAY_BYTES / 1e9:.0f} GB. Save it as CSV.")
    with CalamineWorkbook.from_path(path) as workbook:
        filled = [sheet for sheet in map(workbook.get_sheet_by_name, workbook.sheet_names) if sheet.height]
        chosen = [sheet for sheet in filled if name is None or fold(sheet.name) == fold(name)]
        if filled and len(chosen) != 1:
            sheets = ", ".join(sheet.name for sheet in filled)
            raise InputError("data.sheet", f"{path.name} has these sheets: {sheets}. Name one.")
        for row in chosen[0].iter_rows() if chosen else []:  # A workbook keeps every number as a float.
            yield [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
