"""Numbers and dates as people write them. Where a spelling has two readings, the user is asked which."""

import math
import re
from collections.abc import Callable
from datetime import UTC, datetime

from retentia.shared.errors import InputError
from retentia.shared.spec.data import DataOptions

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DECORATION = str.maketrans("−．，", "-.,", "$€£¥% \u00a0\u202f'’")
_PLAIN_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([^\d{mark}]\d*)?") for mark in ".,"}
_DATE_PUNCTUATION = re.compile(r"[-/.,\s]+")
_TIME = re.compile(r"[\sT]+(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*([ap]m)?$", re.IGNORECASE)
_CLEAR_DATES = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%b %Y", "%B %Y", "%Y %m")
_NUMERIC_DATES = {True: ("%d %m %Y", "%d %m %y"), False: ("%m %d %Y", "%m %d %y")}
MOSTLY = 0.8

Parsed = list[float | None]


def share_parsed(values: Parsed) -> float:
    return sum(value is not None for value in values) / len(values)


def parse_numbers(column: str, texts: list[str], options: DataOptions) -> Parsed:
    """Each text's number, or None where it is not one."""
    bare = [re.sub(r"^\((.*)\)$", r"-\1", text.translate(_DECORATION)) for text in texts]
    # 1,234 could have either mark; 1,234.5 or 1,234,567 settles it for the whole column.
    settled = options.decimal is not None or any(
        text.count(",") + text.count(".") > 1 and _GROUPED[","].fullmatch(text) for text in bare
    )
    point = options.decimal or "."
    numbers = [_number(text, point, settled) for text in bare]
    if None in numbers:
        other = "," if point == "." else "."
        either = [
            _number(text, other, True) if number is None else number for text, number in zip(bare, numbers, strict=True)
        ]
        if either != numbers and share_parsed(either) > MOSTLY:
            example = next(text for text, a, b in zip(texts, numbers, either, strict=True) if a != b)
            raise InputError(
                "data.decimal",
                f"column {column!r} holds {example!r}. Say whether the decimal mark is ',' or '.', or make the column "
                "a category in data.columns.",
            )
    return numbers


def _number(text: str, point: str, may_group: bool) -> float | None:
    group = "," if point == "." else "."
    if group in text:
        if not (may_group and _GROUPED[group].fullmatch(text)):
            return None
        text = text.replace(group, "")
    text = text.replace(point, ".")
    return float(text) if _PLAIN_NUMBER.fullmatch(text) else None


def parse_dates(column: str, texts: list[str], options: DataOptions) -> Parsed:
    """Each text's days since 1970, or None where it is not a date."""
    if not any(_date(text, True) is not None or _date(text, False) is not None for text in texts[:20]):
        return [None] * len(texts)
    if options.day_first is not None:
        return [_date(text, options.day_first) for text in texts]
    day_first, month_first = ([_date(text, order) for text in texts] for order in (True, False))
    if day_first != month_first and share_parsed(day_first) == share_parsed(month_first):
        example = next(text for text, a, b in zip(texts, day_first, month_first, strict=True) if a != b)
        raise InputError("data.day_first", f"column {column!r} holds {example!r}. Say whether the day comes first.")
    return max(day_first, month_first, key=share_parsed)


def _date(text: str, day_first: bool) -> float | None:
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
