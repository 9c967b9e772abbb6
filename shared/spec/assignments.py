"""Options as they are typed on a command line: KEY=VALUE."""

import json
from collections.abc import Iterable
from typing import Any

from retentia.shared.errors import InputError

_EMPTY = ("", "null", "None")
_JSON = ("[", "{", '"')
_LISTS = {"data.class_order"}


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    values = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(key, f"give it a value, as in --set {key}=VALUE.")
        values[key.strip()] = _value(key.strip(), text)
    return values


def format_assignment(key: str, value: Any) -> str:
    plain = isinstance(value, str) and value not in _EMPTY and not value.startswith(_JSON)
    return f"{key}={value if plain else json.dumps(value, ensure_ascii=False)}"


def _value(key: str, text: str) -> Any:
    """Numbers and booleans stay text, for the option's own type to read: a folder may well be called 2024.10."""
    if text in _EMPTY:
        return None
    if text.startswith(_JSON):
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            raise InputError(key, f'{text:.60} is not valid JSON. Write it like ["a", "b"] or {{"a": "b"}}.') from None
    return [part.strip() for part in text.split(",")] if key in _LISTS else text
