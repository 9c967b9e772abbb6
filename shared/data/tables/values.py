"""Numbers and dates as people write them. Where a spelling has two readings, the user is asked which."""

import calendar
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from retentia.shared.errors import InputError, Remedy
from retentia.shared.spec.data import DataOptions

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DECORATION = str.maketrans("−．，", "-.,", "$€£¥% \u00a0\u202f'’")
_PLAIN_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([^\d{mark}]\d*)?") for mark in ".,"}
_DATE_PUNCTUATION = re.compile(r"[-/.,\s]+")
_TIME = re.compile(r"[\sT]+(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*([ap]m)?$", re.IGNORECASE)
_CLEAR_DATES = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%b %Y", "%B %Y", "%Y %m")
_NUMERIC_DATES = {True: ("%d %m %Y", "%d %m %y"), False: ("%m %d %Y", "%m %d %y")}
_ZONE = re.compile(r"(?<=[\dmM])\s*(?:[A-Z]{1,2}[SD]?T|UTC|GMT|Z)$")
_PERIOD = re.compile(r"([a-z]{3,9})\.?[ '’/-]*(\d\d|\d{4})|q([1-4])[ '’/-]*(\d\d|\d{4})|(\d{4})[ /-]*q([1-4])")
_WITH_UNIT = re.compile(
    r"(?:(USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?|R\$|[₹₩₽₺])\s*)?([-+−]?[\d.,]*\d)(\s*)([^\W\d_][^\d\s]{0,11}[23]?|[°µ‰\"]\w*)?"
)
_DAY_AND_MONTH = re.compile(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+\d\d")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
MISSING = {"?", "-", "--", "na", "n/a", "nan", "null", *_SPREADSHEET_ERRORS}
MOSTLY = 0.8

Parsed = list[float | None]

_DECIMAL_MARKS = [
    Remedy(title="The decimal mark is a point", set={"data.decimal": "."}),
    Remedy(title="The decimal mark is a comma", set={"data.decimal": ","}),
]
_DATE_ORDERS = [
    Remedy(title="The day comes first", set={"data.day_first": True}),
    Remedy(title="The month comes first", set={"data.day_first": False}),
]


def as_types(column: str, *kinds: str) -> list[Remedy]:
    """The remedies that give a column each of these types."""
    titles = {"number": "Read it as a number", "category": "Read it as a category", "ignored": "Leave it out"}
    return [Remedy(title=titles[kind], set={"data.columns": {column: kind}}) for kind in kinds]


def share_parsed(values: Parsed) -> float:
    return sum(value is not None for value in values) / len(values)


def parse_numbers(column: str, texts: list[str], options: DataOptions) -> Parsed:
    """Each text's number, or None where it is not one."""
    bare = list(map(_bare, texts))
    # 1,234 could have either mark; 1,234.5 or 1,234,567 settles it for the whole column.
    settled = options.decimal is not None or any(
        text.count(",") + text.count(".") > 1 and _GROUPED[","].fullmatch(text) for text in bare
    )
    point = options.decimal or "."
    numbers = [parse_number(text, point, settled) for text in bare]
    if None in numbers:
        other = "," if point == "." else "."
        either = [
            parse_number(text, other, True) if number is None else number
            for text, number in zip(bare, numbers, strict=True)
        ]
        if either != numbers and share_parsed(either) > MOSTLY:
            example = next(text for text, a, b in zip(texts, numbers, either, strict=True) if a != b)
            raise InputError(
                "data.decimal",
                f"column {column!r} holds {example!r}. Say whether the decimal mark is ',' or '.', or make the column "
                "a category in data.columns.",
                choices=[*_DECIMAL_MARKS, *as_types(column, "category")],
            )
    return numbers


def split_unit(text: str) -> tuple[str, str | None]:
    """A number's digits and marks, as `parse_number` takes them; and its unit or symbol, if it has one."""
    if _PLAIN_NUMBER.fullmatch(text.replace(",", ".")):
        return text, None
    if (match := _WITH_UNIT.fullmatch(text)) and (unit := match[1] or match[4]):
        return _bare(match[2]), unit.casefold()
    return _bare(text), next((symbol for symbol in "$€£¥%" if symbol in text), None)


def _bare(text: str) -> str:
    return re.sub(r"^\((.*)\)$", r"-\1", text.translate(_DECORATION))


def parse_number(text: str, point: str, may_group: bool) -> float | None:
    group = "," if point == "." else "."
    if group in text:
        if not (may_group and _GROUPED[group].fullmatch(text)):
            return None
        text = text.replace(group, "")
    text = text.replace(point, ".")
    return float(text) if _PLAIN_NUMBER.fullmatch(text) else None


def parse_dates(column: str, texts: list[str], options: DataOptions) -> Parsed:
    """Each text's days since 1970, or None where it is not a date."""
    if not any(parse_date(text, True) is not None or parse_date(text, False) is not None for text in texts[:20]):
        return [None] * len(texts)
    if options.day_first is not None:
        return [parse_date(text, options.day_first) for text in texts]
    day_first, month_first = ([parse_date(text, order) for text in texts] for order in (True, False))
    if day_first != month_first and share_parsed(day_first) == share_parsed(month_first):
        example = next(text for text, a, b in zip(texts, day_first, month_first, strict=True) if a != b)
        message = f"column {column!r} holds {example!r}. Say whether the day comes first."
        raise InputError("data.day_first", message, choices=_DATE_ORDERS)
    return max(day_first, month_first, key=share_parsed)


def date_order(texts: list[str]) -> bool | None:
    """Whether the day comes first, by most of the dates that have only one reading. None if there are none."""
    pairs = ((int(match[1]), int(match[2])) for match in map(_DAY_AND_MONTH.match, texts) if match)
    lead = sum((first > 12) - (second > 12) for first, second in pairs)
    return lead > 0 if lead else None


def parse_periods(texts: list[str]) -> Parsed:
    """The first day of each Jan-24, Sept 2024 or Q1 2024. Only a column that makes tasks is read so."""

    def first_day(text: str) -> float | None:
        if not (match := _PERIOD.fullmatch(text.strip().lower())):
            return None
        if match[1]:
            month = next((n for n, name in enumerate(calendar.month_name) if name.lower().startswith(match[1])), None)
        else:
            month = 3 * int(match[3] or match[6]) - 2
        year = match[2] or match[4] or match[5]
        start = _attempt(datetime.strptime, f"{year} {month}", "%Y %m" if len(year) == 4 else "%y %m")
        return None if start is None else _days(start)

    return list(map(first_day, texts))


def without_unit(column: str, texts: list[str]) -> tuple[list[str], str] | None:
    """The bare numbers and their unit, if nearly all of these are numbers in one unit. Several units are refused."""
    if not any(_WITH_UNIT.fullmatch(text) for text in texts[:20]):
        return None
    matches = [_WITH_UNIT.fullmatch(text) for text in texts]
    found = [match for match in matches if match]
    units = Counter((match[1] or match[4]).casefold() for match in found if match[1] or match[4])
    if len(found) <= MOSTLY * len(texts) or not units or len(units) > 3:
        return None
    if len(units) == 1:
        # A single letter straight after whole numbers, as in 1234A, ends a code more often than it is a unit.
        (unit,) = units
        is_code = len(unit) == 1 and not any(
            match[1] or match[3] or "." in match[2] or not match[4] or not match[4].isupper() for match in found
        )
        bare = [match[2] if match else text for match, text in zip(matches, texts, strict=True)]
        return None if is_code else (bare, unit)
    if all(match[1] or match[3] or not match[4] for match in found):
        raise InputError(
            "data.columns",
            f"column {column!r} holds numbers in {' and '.join(units)}. Use one unit, or make it a category.",
            choices=as_types(column, "category", "ignored"),
        )
    return None


def check_thousands(columns: Iterable[tuple[str, list[str | None]]], separator: str) -> None:
    """Asks about a table whose every point could as well group thousands, as in 8.883 beside 687."""
    doubt = None
    for name, cells in columns:
        pointed = [cell for cell in cells if cell and "." in cell]
        if not all(_THOUSANDS.fullmatch(cell.translate(_DECORATION)) for cell in pointed):
            return
        # Between commas the point is nearly always decimal, so there it takes many such cells.
        has_whole = any(cell and cell.lstrip("-").isdecimal() and cell != "0" for cell in cells)
        if has_whole and len(set(pointed)) >= (20 if separator == "," else 1):
            doubt = doubt or (name, pointed[0])
    if doubt:
        raise InputError(
            "data.decimal",
            f"column {doubt[0]!r} holds {doubt[1]!r} beside whole numbers, so its point may group thousands. "
            "Say whether the decimal mark is ',' or '.'.",
            choices=_DECIMAL_MARKS,
        )


def parse_date(text: str, day_first: bool) -> float | None:
    text = re.sub(r"(?i)\bsept\b", "Sep", _ZONE.sub("", text) if ":" in text else text)  # The time stays as written.
    if (moment := _attempt(datetime.fromisoformat, text)) is not None:
        return _days(moment)
    part_of_day = 0.0
    if time := _TIME.search(text):
        hour = int(time[1]) % 12 + 12 * (time[4].lower() == "pm") if time[4] else int(time[1])
        part_of_day = (hour * 3600 + int(time[2]) * 60 + float(time[3] or 0)) / 86_400
        text = text[: time.start()]
    text = _DATE_PUNCTUATION.sub(" ", text).strip()
    for pattern in _NUMERIC_DATES[day_first] + _CLEAR_DATES:
        if (moment := _attempt(datetime.strptime, text, pattern)) is not None:
            return _days(moment) + part_of_day
    return None


def _attempt(parse: Callable[..., datetime], *arguments: str) -> datetime | None:
    try:
        return parse(*arguments)
    except ValueError:
        return None


def _days(moment: datetime) -> float:
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH).total_seconds() / 86_400


def finite(value: float | None) -> float:
    return value if value is not None and math.isfinite(value) else math.nan
