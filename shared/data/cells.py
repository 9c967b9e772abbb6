"""Opening a table as text cells. What the cells mean is decided in columns.py."""

import glob
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from retentia.shared.data.dataset import source_error
from retentia.shared.errors import InputError
from retentia.shared.spec.data import DataOptions

TABLE_SUFFIXES = {".csv", ".tsv", ".data", ".parquet"}


class Sheet:
    """One file's trimmed cells, without empty rows. They stay in DuckDB until a column is asked for."""

    def __init__(self, path: Path, options: DataOptions) -> None:
        self.path = path
        self._database = duckdb.connect(config={"autoinstall_known_extensions": False})
        self._database.execute("SET enable_progress_bar = false")
        try:
            with TemporaryDirectory() as scratch:
                source = self._open(options, Path(scratch))
                self.names = [name.strip() for name in source.columns]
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
        except duckdb.Error as error:
            cause = re.split(r"\n\s*(?:Possible|The search space|file =)", str(error))[0]
            raise source_error(
                f"{path.name} cannot be read as a table: {' '.join(cause.split()):.400} "
                "Check data.separator, and that every row has the same cells."
            ) from None
        self.rows = len(self._database.table("cells"))

    def column(self, position: int) -> list[str | None]:
        return self._database.sql(f"SELECT c{position} AS cell FROM cells").fetchnumpy()["cell"].tolist()

    def _open(self, options: DataOptions, scratch: Path) -> duckdb.DuckDBPyRelation:
        if self.path.suffix.lower() == ".parquet":  # DuckDB takes a path as a pattern.
            return self._database.read_parquet(glob.escape(str(self.path)), hive_partitioning=False)
        # DuckDB reads UTF-8 with one kind of line end.
        with (
            self.path.open(encoding=options.encoding) as text,
            (scratch / "cells.csv").open("w", encoding="utf-8") as out,
        ):
            shutil.copyfileobj(text, out)
        # All as text, or Yes and No would become booleans and lose their names.
        return self._database.read_csv(out.name, all_varchar=True, sep=options.separator, header=options.header)
