"""Opening a table as text cells. What the cells mean is decided in columns.py."""

import glob
import re
from pathlib import Path

import duckdb

from retentia.shared.data.dataset import source_error
from retentia.shared.spec.data import DataOptions

TABLE_SUFFIXES = {".csv", ".tsv", ".data", ".parquet"}


class Sheet:
    """One file's trimmed cells, without empty rows. They stay in DuckDB until a column is asked for."""

    def __init__(self, path: Path, options: DataOptions) -> None:
        self.path = path
        self._database = duckdb.connect(config={"autoinstall_known_extensions": False})
        self._database.execute("SET enable_progress_bar = false")
        try:
            source = self._open(options)
            places = range(len(source.columns))
            trimmed = ", ".join(f"nullif(trim(#{at + 1}::VARCHAR, ' \t\u00a0'), '') AS c{at}" for at in places)
            any_cell = f"coalesce({', '.join(f'c{at}' for at in places)}) IS NOT NULL"
            source.project(trimmed).filter(any_cell).create("cells")
        except duckdb.Error as error:
            cause = re.split(r"\n\s*(?:Possible|The search space|file =)", str(error))[0]
            raise source_error(
                f"{path.name} cannot be read as a table: {' '.join(cause.split()):.400} "
                "Check data.separator and data.encoding, and that every row has the same cells."
            ) from None
        self.names = [name.strip() for name in source.columns]
        self.rows = len(self._database.table("cells"))

    def column(self, position: int) -> list[str | None]:
        return self._database.sql(f"SELECT c{position} AS cell FROM cells").fetchnumpy()["cell"].tolist()

    def _open(self, options: DataOptions) -> duckdb.DuckDBPyRelation:
        name = glob.escape(str(self.path))  # DuckDB takes a path as a pattern.
        if self.path.suffix.lower() == ".parquet":
            return self._database.read_parquet(name, hive_partitioning=False)
        return self._database.read_csv(
            name,
            all_varchar=True,  # Or Yes and No would become booleans, and lose their names.
            sep=options.separator,
            header=options.header,
            encoding=options.encoding,
            hive_partitioning=False,
        )
