"""Finding a table's header among its first rows, and naming its columns."""

import re
from collections import Counter
from collections.abc import Collection
from statistics import median

from retentia.shared.data.dataset import fold
from retentia.shared.data.tables.values import MISSING, MOSTLY
from retentia.shared.spec.data import DataOptions

LABEL_NAMES = ("label", "class", "target")
_MOST_TITLE_ROWS = 20
_VALUE = re.compile(
    r"[-+−($€£]*\.?\d[\d.,:/%€$£)T\s+-]*([eE][-+]?\d+|Z)?|true|false|.+\.(jpe?g|png|bmp|tiff?|webp)", re.IGNORECASE
)


def is_value(cell: str) -> bool:
    """Whether it looks like a number, a date, a file or a missing value, and so not like a column's name."""
    return bool(_VALUE.fullmatch(cell)) or cell.casefold() in MISSING


def is_made_up(name: str) -> bool:
    """Whether this is what a column of an array, or of a file with no header, is called."""
    return bool(re.fullmatch(r"(column|x)\d+", name))


def find_header(top: list[list[str]], options: DataOptions, known: Collection[str] = ()) -> tuple[int, bool]:
    """How many of these rows are a title above the table, and whether the next one names the columns.

    Where a model has `known` columns, the header is the row with the most of their folded names.
    """
    shared = [sum(fold(cell) in known for cell in row) for row in top[: _MOST_TITLE_ROWS if known else 0]]
    if max(shared, default=0) >= min(2, len(known)) > 0 and options.header is not False:
        return shared.index(max(shared)), True
    start = 0 if options.skip_rows is not None or not top else _title_rows(top)
    if known and all(map(is_made_up, known)) and options.header is None:
        return start, False
    if options.header is not None or len(top) <= start + 1:
        return start, options.header is not False
    return start, _is_header(top[start], top[start + 1 :])


def name_columns(header: list[str], body: list[list[str]]) -> tuple[list[str], set[str]]:
    """A name of its own for each column, and which of those were made up."""
    width = Counter(map(len, body)).most_common(1)[0][0] if body else len(header)
    lacks_one = header and width == len(header) + 1 and all(row[-1] for row in body if len(row) == width)
    if lacks_one and _are_row_names(body):
        header = ["", *header]  # As R writes a table.
    if header:
        header = [header[0].removeprefix("# "), *header[1:]]
    given = header or [""] * width
    names: dict[str, str] = {}
    unnamed = set()
    for place, text in enumerate(given):
        name = stem = text or f"column{place:0{len(str(len(given) - 1))}}"
        for repeat in range(1, len(given) + 1):
            if fold(name) not in names:
                break
            name = f"{stem}_{repeat}"
        names[fold(name)] = name
        unnamed |= set() if text or not header else {name}
    return list(names.values()), unnamed


def _are_row_names(body: list[list[str]]) -> bool:
    return len({row[0] for row in body}) == len(body)


def _title_rows(top: list[list[str]]) -> int:
    """A title has fewer cells than the table, or most of them empty."""
    width = Counter(map(len, reversed(top))).most_common(1)[0][0]
    filled = [len(row) - row.count("") for row in top]
    usual = median(filled[len(top) // 2 :])
    for start, row in enumerate(top[:_MOST_TITLE_ROWS]):
        lone = filled[start] == 1 and (width > 2 or len(row) == 1 < width or (not is_value(row[0]) and bool(row[0])))
        # A sparse row of values is a sample, and the header of a sparse table is fuller than the rows below it.
        sparse = filled[start] < width and filled[start] <= usual / 2 and not all(map(is_value, filter(None, row)))
        if not (width > 1 and (lone or sparse or len(row) < min(width, usual) - 1)):
            return start
    return 0


def _is_header(first: list[str], body: list[list[str]]) -> bool:
    columns = [[row[at] for row in body if at < len(row) and row[at]] for at in range(len(first))]
    pairs = [(cell, column) for cell, column in zip(first, columns, strict=True) if cell and column]
    if any(fold(cell) in LABEL_NAMES and cell not in column for cell, column in pairs):
        return True
    of_values = [cell for cell, column in pairs if sum(map(is_value, column)) > MOSTLY * len(column)]
    if not of_values:  # Among words alone, a row is a sample if each of its words comes again below.
        return not pairs or not all(cell in column for cell, column in pairs)
    counts = len(of_values) > 1 and all(map(str.isdecimal, of_values))
    counted = counts and list(map(int, of_values)) == list(range(int(of_values[0]), int(of_values[0]) + len(of_values)))
    # A data frame with no names numbers its columns from 0.
    return not all(map(is_value, of_values)) or (counted and (of_values[0] == "0" or len(of_values) > 3))
