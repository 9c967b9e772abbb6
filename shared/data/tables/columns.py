"""What a column of text means: a number, a date, a category, or an identifier to leave out."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Column, Indices, Reading, number_names
from retentia.shared.data.tables.values import (
    MISSING,
    MOSTLY,
    Parsed,
    as_types,
    date_order,
    finite,
    parse_dates,
    parse_numbers,
    share_parsed,
    without_unit,
)
from retentia.shared.errors import InputError
from retentia.shared.spec.data import DataOptions

IDENTIFIER, EMPTY, TEXT = "an identifier", "empty", "a text"
"""Why a column is ignored."""
NO_CATEGORY = "(missing)"
_FEW = 20  # With no more different values than this, a column is no identifier, and "1, 2, 3+" is a category.
_IDENTIFIER_NAME = re.compile(r"(^|[\W_])(?i:id|uuid|key|index)$|[a-z](Id|ID)$")
_INDEX_NAME = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__|level_0")
_WORD = re.compile(r"(?<!\S)[\"'(¿¡]*[^\W\d_]\S*")
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")  # Thai to Chinese.
_FEWEST_WORDS = 3.5  # A person's name has fewer.

Values = NDArray[np.float64]


def with_missing(cells: list[str | None]) -> list[str | None]:
    """The cells, with None for every way of writing "missing"."""
    missing = {text for text in set(cells) if text and text.casefold() in MISSING}
    return [None if text in missing else text for text in cells] if missing else cells


def interpret(
    name: str, cells: list[str | None], kind: str | None, options: DataOptions
) -> tuple[Column, Values | None]:
    """The column, as the given kind or the one that its cells suggest, and its values unless it is ignored."""
    present = with_missing(cells)
    texts = [text for text in dict.fromkeys(present) if text is not None]
    if kind == "ignored" or not texts:
        return Column(name, "ignored", note="as asked" if texts else EMPTY), None
    if kind == "category":
        return as_category(name, cells)

    parsed, is_date = _parse(name, texts, options)
    has_zone = is_date and re.search(r"\d [A-Z]{3,4}$", texts[0])
    reading = "has times with a zone's name, which are taken as written" if has_zone else None
    may_have_unit = None in parsed and not is_date and (kind == "number" or len(texts) > _FEW)
    if bare := without_unit(name, texts) if may_have_unit else None:
        parsed, reading = parse_numbers(name, bare[0], options), f"was read as numbers in {bare[1]}"
    value_of: dict[str | None, float] = {None: np.nan} | dict(zip(texts, map(finite, parsed), strict=True))
    values = np.array([value_of[text] for text in present])
    share = share_parsed(parsed)
    all_differ = _all_differ(len(texts), len(present) - present.count(None))
    if kind is None and all_differ and not is_date and (share <= MOSTLY or _numbers_rows(name, values)):
        return Column(name, "ignored", note=TEXT if is_prose(texts) else IDENTIFIER), None
    if share == 1 or (kind == "number" and share > 0):
        unit = bare[1] if bare else None
        day_first = (date_order(texts) if options.day_first is None else options.day_first) if is_date else None
        return Column(name, "number", is_date=is_date, reading=reading, day_first=day_first, unit=unit), values
    if kind == "number" or (share > MOSTLY and len(texts) > _FEW):
        stray, expected = texts[parsed.index(None)], "date" if is_date else "number"
        raise InputError(
            "data.columns",
            f"column {name!r} holds {stray!r:.40}, which is not a {expected}. "
            + ("Make it a category." if kind else "Make it a number, to take such cells as missing, or a category.")
            + (" If its row is part of the header, remove it." if cells[0] == stray else ""),
            choices=as_types(name, *([] if kind else ["number"]), "category", "ignored"),
        )
    return as_category(name, cells)


def words_in(cell: str) -> float:
    """About how many words a cell has, also in scripts that put no space between them."""
    return len(_WORD.findall(cell[:300])) + len(_UNSPACED.findall(cell[:300])) / 2


def is_prose(cells: Sequence[str]) -> bool:
    """Whether these are sentences: of several words, and mostly different."""
    some = cells[:: len(cells) // 200 + 1]
    return bool(some) and sum(map(words_in, some)) >= _FEWEST_WORDS * len(some) and 2 * len(set(some)) > len(some)


def text_warnings(columns: Iterable[Column]) -> list[Reading]:
    """A table's encoder does not read, so a column of texts is left out, or is taken for a category."""
    return [
        Reading(
            text=f"The column {one.name!r} holds texts, and is {'left out' if one.note else 'only a category'}. "
            f"To learn from them in place of the other columns, use the preset text with data.text={one.name}.",
            warns=True,
            other={"data.text": one.name},
            other_title="Learn the texts",
        )
        for one in columns
        if one.note == TEXT or (len(one.categories) > 5 * _FEW and is_prose(one.categories))
    ]


def interpret_numbers(name: str, values: Values) -> tuple[Column, Values | None]:
    """`interpret`, for a column that is known to hold numbers and has been given no kind."""
    filled = values[~np.isnan(values)]
    if _numbers_rows(name, values) and _all_differ(len(np.unique(filled)), len(filled)):
        return Column(name, "ignored", note=IDENTIFIER), None
    return Column(name, "number"), values


def saved_index(name: str, is_unnamed: bool, values: Values) -> tuple[Column, None] | None:
    """A data frame's index follows the order that the rows once had, which often is that of their classes."""
    is_nameless = is_unnamed or _INDEX_NAME.fullmatch(name)
    if is_nameless and (values == np.round(values)).all() and len(np.unique(values)) > 2:
        return Column(name, "ignored", note="a saved row index", reading="is a saved row index, and is left out"), None
    return None


def _all_differ(distinct: int, filled: int) -> bool:
    return distinct > _FEW and distinct > 0.95 * filled


def is_named_as_id(name: str) -> bool:
    return bool(_IDENTIFIER_NAME.search(name))


def _numbers_rows(name: str, values: Values) -> bool:
    return bool((np.diff(np.sort(values)) == 1).all() or is_named_as_id(name))


def number_categories(cells: list[str | None]) -> tuple[Indices, list[str]]:
    """Codes and names as `number_names` gives them, but 1 and 1.0 are the same: programs save them both ways."""
    plain = {text: text and re.sub(r"^(-?\d+)\.0+$", r"\1", text) for text in set(cells)}
    return number_names([plain[text] for text in cells])


def _parse(name: str, texts: list[str], options: DataOptions) -> tuple[Parsed, bool]:
    numbers = parse_numbers(name, texts, options)
    if share_parsed(numbers) > MOSTLY:
        return numbers, False
    dates = parse_dates(name, texts, options)
    return (dates, True) if share_parsed(dates) > share_parsed(numbers) else (numbers, False)


def as_category(name: str, cells: list[str | None]) -> tuple[Column, Values]:
    codes, names = number_categories([text or NO_CATEGORY for text in cells])
    return Column(name, "category", tuple(names)), codes.astype(np.float64)
