"""Errors that a user can act on."""

from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import BaseModel


class Problem(BaseModel):
    """What is wrong with one field, and how to fix it."""

    field: str
    message: str

    def __str__(self) -> str:
        return f"{self.field}: {self.message}"


class RetentiaError(Exception):
    """A failure whose message says all that the user needs; it is shown without a traceback."""


class InputError(RetentiaError):
    """Bad input, by field."""

    def __init__(self, field: str, message: str, *others: Problem) -> None:
        self.problems = [Problem(field=field, message=message), *others]
        super().__init__("; ".join(map(str, self.problems)))


def suggest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence that offers the nearest known word, or nothing if none is near."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = get_close_matches(word[:200].lower(), by_lower_case, n=1, cutoff=cutoff)
    return f" Did you mean {by_lower_case[nearest[0]]}?" if nearest else ""
