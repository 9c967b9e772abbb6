"""One cell's value, by what the schema remembers of its column and by nothing else."""

import math
from collections import Counter
from dataclasses import replace

from retentia.shared.data.dataset import Column
from retentia.shared.data.tables.values import MISSING, date_order, parse_date, parse_number, split_unit

_TRUTHS = {"true": 1.0, "false": 0.0}
_CURRENCIES = set("$€£¥")
_MARKS = {".": "a point", ",": "a comma"}


class BadCell(Exception):
    """Its text says what is wrong with a cell, and how to write it. `option` is set if a whole file may be so."""

    def __init__(self, problem: str, option: str | None = None) -> None:
        super().__init__(problem)
        self.option = option


INFINITE = BadCell("is infinite")


def value_of(text: str, column: Column, mark: str) -> float:
    """A number, or a date's days since 1970, or NaN if the cell means "missing". Raises `BadCell`."""
    if (folded := text.casefold()) in MISSING:
        return math.nan
    if column.is_date:
        return _days(text, column.day_first)
    return _TRUTHS[folded] if folded in _TRUTHS else _number(text, column, mark)


def settled(column: Column, texts: list[str], mark: str, is_mark_given: bool) -> Column:
    """The column, with what these cells show of its date order, unit and thousands, where that is still open."""
    if column.is_date:
        return column if column.day_first is not None else replace(column, day_first=date_order(texts))
    parts = [split_unit(text) for text in texts if text.casefold() not in MISSING]
    numbers = [(digits, unit) for digits, unit in parts if parse_number(digits, mark, True) is not None]
    units = Counter(unit for _, unit in numbers if unit)
    if column.unit is None and len(units) == 1 and ("%" in units or 2 * units.total() > len(parts)):
        column = replace(column, unit=next(iter(units)))
    grouped = [digits for digits, _ in numbers if _other(mark) in digits]
    if grouped and (is_mark_given or any(map(_is_plainly_grouped, grouped))):
        column = replace(column, is_grouped=True)
    return column


def _number(text: str, column: Column, mark: str) -> float:
    digits, unit = split_unit(text)
    value = parse_number(digits, mark, column.is_grouped or _is_plainly_grouped(digits))
    if value is None and parse_number(digits, mark, True) is not None:
        raise BadCell(f"has two readings. Write it with {_MARKS[mark]} for decimals, and no thousands mark", "decimal")
    if value is None and parse_number(digits, _other(mark), True) is not None:
        raise BadCell(f"is not written with {_MARKS[mark]} as its decimal mark. Write it so", "decimal")
    if value is None:
        raise BadCell("is not a number. Give a number, or leave it empty")
    if unit and unit != column.unit and not (column.unit is None and unit in _CURRENCIES):
        raise BadCell(f"is in another unit. Give it {f'in {column.unit}' if column.unit else 'as a bare number'}")
    return value


def _days(text: str, day_first: bool | None) -> float:
    if _is_bare_number(text):
        raise BadCell("is a number, and not a date. Write it as in 2024-12-31")
    if day_first is not None and (days := parse_date(text, day_first)) is not None:
        return days
    readings = {days for order in (True, False) if (days := parse_date(text, order)) is not None}
    if not readings:
        raise BadCell("is not a date. Write it as in 2024-12-31, or leave it empty")
    if day_first is not None:
        raise BadCell(
            f"does not have the {'day' if day_first else 'month'} first. Write it as in 2024-12-31", "day_first"
        )
    if len(readings) > 1:
        raise BadCell("may have the day or the month first. Write it as in 2024-12-31", "day_first")
    return readings.pop()


def _is_bare_number(text: str) -> bool:
    """As a spreadsheet's serial day and a count of seconds are. Eight digits are a date."""
    return parse_number(text, ".", False) is not None and not (len(text) == 8 and text.isdecimal())


def _is_plainly_grouped(digits: str) -> bool:
    """As 1,234.5 and 1,234,567 are, and 1,234 is not."""
    return digits.count(",") + digits.count(".") > 1


def _other(mark: str) -> str:
    return "," if mark == "." else "."
