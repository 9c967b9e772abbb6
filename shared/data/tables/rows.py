"""A table's file as rows of text, each with its line's number. Which of them are samples is decided in cells.py."""

import codecs
import csv
import glob
import gzip
import json
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import duckdb
from python_calamine import CalamineError, CalamineWorkbook

from retentia.shared.data import limits
from retentia.shared.data.dataset import fold, source_error, suffix_of
from retentia.shared.errors import InputError, Remedy
from retentia.shared.spec.data import DataOptions

_WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
_RECORDS = {".jsonl", ".ndjson", ".jsonl.gz"}
TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".data", ".csv.gz", ".tsv.gz", ".parquet", *_RECORDS, *_WORKBOOKS}
FROM_PARQUET = "FROM read_parquet($file, hive_partitioning = false)"
TEXT_SUFFIX = ".txt"
"""Excel's ending for a table of tabs. It is also that of every README, so such a file is judged by its content."""
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_DOCUMENTS = {
    "a web page": re.compile(r"(?is)\s*(?><!--.*?-->\s*)*+<(!doctype|html|head|body|table|meta|script|div)[\s>]"),
    "an XML document": re.compile(r"\s*<\?xml\s"),
    "a PDF": re.compile(r"%PDF-\d"),
    "rich text": re.compile(r"\{\\rtf\d"),
}
"""What a download or a spreadsheet's "Save as" may leave under a table's name, by how it begins."""
_SEPARATORS = ",;\t|"
_LINES_SAMPLED = 200
_LONGEST_LINE = 10**7

Row = tuple[int, list[str]]

csv.field_size_limit(_LONGEST_LINE)


def is_text_table(path: Path) -> bool:
    """Whether this is a .txt file whose first line has a separator."""
    if suffix_of(path) != TEXT_SUFFIX or not path.is_file():
        return False
    return not set(_SEPARATORS).isdisjoint(_beginning(path).lstrip("\r\n").partition("\n")[0])


def has_even_rows(path: Path) -> bool:
    """Whether a .txt file begins as a table does, and as prose hardly ever would: with rows of equally many cells."""
    lines = [re.sub(r'"[^"]*"|, ', "", line) for line in _beginning(path).splitlines()[:4] if line.strip()]
    counts = ({line.count(separator) for line in lines} for separator in _SEPARATORS)
    return len(lines) > 1 and any(len(own) == 1 and 0 not in own for own in counts)


def _first_bytes(path: Path) -> bytes:
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        return file.read(4096)


def _beginning(path: Path) -> str:
    """The start of a text file, as far as that can be told without knowing its encoding."""
    start = _first_bytes(path)
    return start.decode("utf-16" if start.startswith(_UTF16_MARKS) else "utf-8-sig", errors="replace")


class Rows:
    """Iterate once. By the first row, `separator` is that of a text file, and None for any other."""

    def __init__(self, path: Path, options: DataOptions) -> None:
        self._path, self._options, self._suffix = path, options, suffix_of(path)
        self.separator: str | None = None
        self.is_records = self._suffix in _RECORDS
        self.names_its_columns = self.is_records or self._suffix == ".parquet"
        """The first row is then the header, and all others are samples."""

    def __iter__(self) -> Iterator[Row]:
        with self._explained():
            if self._suffix == ".parquet":
                yield from self._parquet_rows()
            elif self._suffix in _WORKBOOKS:
                yield from enumerate(_workbook_rows(self._path, self._options.sheet), 1)
            elif self.is_records:
                yield from self._record_rows()
            else:
                yield from self._separated()

    def _lines(self) -> Iterator[str]:
        for kind, start in _DOCUMENTS.items():
            if start.match(_beginning(self._path)):
                raise source_error(f"{self._path.name} is {kind}, and no table. Download or save it again, as CSV.")
        is_utf16 = _first_bytes(self._path).startswith(_UTF16_MARKS)
        encoding = "utf-16" if is_utf16 else self._options.encoding.replace("utf-8", "utf-8-sig")
        opened = gzip.open if self._suffix.endswith(".gz") else open
        with opened(self._path, "rt", encoding=encoding) as text:
            size = 0
            while line := text.readline(_LONGEST_LINE):
                if (size := size + len(line)) > limits.MAX_ARRAY_BYTES or len(line) == _LONGEST_LINE:
                    raise source_error(f"{self._path.name} is past the limit of size for a table, or for one line.")
                if "\0" in line:
                    raise UnicodeError
                yield line

    def _separated(self) -> Iterator[Row]:
        lines = self._lines()
        top = list(islice(lines, _LINES_SAMPLED))
        separator, skipped = self._options.separator, self._options.skip_rows or 0
        if top and (declared := re.fullmatch(r'"?sep=(.)"?\s*', top[0])):  # Excel's own way to say it.
            separator, top[0] = separator or declared[1], "\n"
        spaced = " " * (self._suffix in (".data", TEXT_SUFFIX))
        candidates = [separator.replace("\\t", "\t")] if separator else [*_SEPARATORS, *spaced]
        dialect = self._dialect(top[skipped:], candidates)
        self.separator = dialect["delimiter"]
        reader, line = csv.reader(_with_one_character(chain(top, lines), self.separator), **_for_reader(dialect)), 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise source_error(f"line {line} of {self._path.name} cannot be read: {error}. Check its quotes.") from None

    def _dialect(self, lines: list[str], separators: list[str]) -> dict[str, Any]:
        return _best_dialect(lines, separators)

    def _parquet_rows(self) -> Iterator[Row]:
        yield 0, list(kinds := parquet_columns(self._path))
        cells = (self._parquet_cell(f"#{place}", kind) for place, kind in enumerate(kinds.values(), 1))
        yield from enumerate(map(list, query_parquet(self._path, f"SELECT {', '.join(cells)} {FROM_PARQUET}")), 1)

    def _parquet_cell(self, column: str, kind: str) -> str:
        """The SQL for a column's cells."""
        return f"coalesce({column}::VARCHAR, '')"

    def records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """The objects of a JSONL file, flattened, each with its line's number."""
        with self._explained():
            for number, line in ((number, line) for number, line in enumerate(self._lines(), 1) if line.strip()):
                record = None
                with suppress(ValueError, RecursionError):
                    record = json.loads(line)
                if not isinstance(record, dict):
                    raise source_error(f"line {number} of {self._path.name} is not a JSON object. Mend or remove it.")
                yield number, dict(flattened(record))

    def _record_rows(self) -> Iterator[Row]:
        """The rows of a JSONL file, in two passes, since any line may bring a new key."""
        names = list(dict.fromkeys(name for _, record in self.records() for name in record))
        yield 0, names
        yield from ((number, [cell_of(record.get(name)) for name in names]) for number, record in self.records())

    @contextmanager
    def _explained(self) -> Iterator[None]:
        name = self._path.name
        try:
            yield
        except UnicodeError:
            start = _first_bytes(self._path)
            if b"\0" in start or start.startswith(_UTF16_MARKS):
                raise source_error(f"{name} is not text. Save it as CSV, or give it its real ending.") from None
            raise InputError(
                "data.encoding",
                f"{name} is not {self._options.encoding} text. Name its encoding (Excel's is often windows-1252), or "
                "save it as CSV UTF-8.",
                choices=[Remedy(title="It is windows-1252", set={"data.encoding": "windows-1252"})],
            ) from None
        except (CalamineError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, duckdb.Error):
            raise source_error(f"{name} is damaged, has a password, or is not what its ending says.") from None


def _best_dialect(lines: list[str], separators: list[str]) -> dict[str, Any]:
    """The one under which most lines have the same number of cells, if that is more than one; then the widest."""
    text = "".join(lines)
    quotings: list[dict[str, Any]] = [{}, *[{"escapechar": "\\"}] * ('\\"' in text)]
    if '"' not in text and re.search(r"(?m)(^|[,;\t|]) ?'[^'\n]*'($|[,;\t|])", text):
        quotings.insert(0, {"quotechar": "'"})

    def fit(dialect: dict[str, Any]) -> tuple[bool, float, bool, int]:
        widths = Counter(map(len, parsed_rows(lines, dialect)))
        width, count = max(widths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))
        # Where both fit, the commas are decimal marks.
        return width > 1 and dialect["delimiter"] != " ", count * (width > 1), dialect["delimiter"] != ",", width

    return max(({"delimiter": one} | quoting for one in separators for quoting in quotings), key=fit)


def parsed_rows(lines: list[str], dialect: dict[str, Any]) -> list[list[str]]:
    """The rows that are not blank, as far as the lines can be read in this dialect."""
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(csv.reader(_with_one_character(lines, dialect["delimiter"]), **_for_reader(dialect)))
    return [row for row in rows if any(map(str.strip, row))]


def _for_reader(dialect: dict[str, Any]) -> dict[str, Any]:
    one = dialect["delimiter"] if len(dialect["delimiter"]) == 1 else "\x1f"
    return dialect | {"delimiter": one, "skipinitialspace": True}


def _with_one_character(lines: Iterable[str], separator: str) -> Iterable[str]:
    return lines if len(separator) == 1 else (line.replace(separator, "\x1f") for line in lines)


def flattened(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        yield from flattened(value, f"{prefix}{name}.") if isinstance(value, dict) else [(f"{prefix}{name}", value)]


def cell_of(value: Any) -> str:
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="replace").decode()  # JSON can spell half a character.


def query_parquet(path: Path, query: str, batch: int = 2048) -> Iterator[tuple[Any, ...]]:
    """The rows of a query, in which $file is the path. They are fetched so many at a time."""
    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as database:
        database.execute("SET enable_progress_bar = false")
        found = database.execute(query, {"file": glob.escape(str(path))})  # DuckDB takes a path as a pattern.
        yield from chain.from_iterable(iter(lambda: found.fetchmany(batch), []))


def parquet_columns(path: Path) -> dict[str, str]:
    """The type of each of a Parquet file's columns, by name."""
    return {name: kind for name, kind, *_ in query_parquet(path, f"DESCRIBE SELECT * {FROM_PARQUET}")}


def _workbook_rows(path: Path, name: str | None) -> Iterator[list[str]]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as parts:
            if sum(part.file_size for part in parts.infolist()) > (most := limits.MAX_ARRAY_BYTES):
                raise source_error(f"{path.name} unpacks to over {most / 1e9:.0f} GB. Save it as CSV.")
    with CalamineWorkbook.from_path(path) as workbook:
        every = (workbook.get_sheet_by_name(title, load_merged_cells=False) for title in workbook.sheet_names)
        filled = [sheet for sheet in every if sheet.height]
        tables = [sheet for sheet in filled if min(sheet.height, sheet.width) > 1] or filled  # The rest are notes.
        chosen = tables if name is None else [sheet for sheet in filled if fold(sheet.name) == fold(name)]
        if filled and len(chosen) != 1:
            sheets = ", ".join(sheet.name for sheet in filled)
            choices = [Remedy(title=f"Read {sheet.name}", set={"data.sheet": sheet.name}) for sheet in filled]
            raise InputError("data.sheet", f"{path.name} has these sheets: {sheets}. Name one.", choices=choices)
        for row in chosen[0].iter_rows() if chosen else []:  # A workbook keeps every number as a float.
            yield [str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell) for cell in row]
