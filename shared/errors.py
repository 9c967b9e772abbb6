"""Errors that a user can act on."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel


class Problem(BaseModel):
    """What is wrong with one field, and how to fix it."""

    field: str
    message: str

    def __str__(self) -> str:
        return f"{self.field}: {self.message}"


class RetentiaError(Exception):
    """A failure whose message says all that the user needs; it is shown without a traceback."""


class Diverged(RetentiaError):
    """Training has made numbers that are not finite."""


class InputError(RetentiaError):
    """Bad input, by field."""

    def __init__(self, field: str, message: str, *others: Problem) -> None:
        self.problems = [Problem(field=field, message=message), *others]
        super().__init__("; ".join(map(str, self.problems)))

    def __reduce__(self) -> tuple[Any, ...]:
        first, *others = self.problems
        return InputError, (first.field, first.message, *others)


@contextmanager
def all_problems() -> Iterator[Callable[[], AbstractContextManager[None]]]:
    """Gives a context that puts off an `InputError`. At the end, the first problem of every field is raised."""
    found: dict[str, Problem] = {}

    @contextmanager
    def put_off() -> Iterator[None]:
        try:
            yield
        except InputError as error:
            for problem in error.problems:
                found.setdefault(problem.field, problem)

    with put_off():
        yield put_off
    if found:
        first, *others = found.values()
        raise InputError(first.field, first.message, *others)


def suggest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence that offers the nearest known word, or nothing if none is near."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = get_close_matches(word[:200].lower(), by_lower_case, n=1, cutoff=cutoff)
    return f" Did you mean {by_lower_case[nearest[0]]}?" if nearest else ""


class NotFound(RetentiaError):
    pass


class Conflict(RetentiaError):
    pass
