"""Errors that a user can act on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel


class Remedy(BaseModel):
    """One way to mend a problem, which a program can offer without reading the message."""

    title: str
    set: dict[str, Any]
    """The options to set, by dotted key. An object, as of `data.columns`, is laid over the option's present one."""


class Problem(BaseModel):
    """What is wrong with one field, and how to fix it."""

    field: str
    message: str
    choices: list[Remedy] = []

    def __str__(self) -> str:
        return f"{self.field}: {self.message}"


class RetentiaError(Exception):
    """A failure whose message says all that the user needs; it is shown without a traceback."""


class Diverged(RetentiaError):
    """Training has made numbers that are not finite."""


class InputError(RetentiaError):
    """Bad input, by field."""

    def __init__(self, field: str, message: str, *others: Problem, choices: Sequence[Remedy] = ()) -> None:
        self.problems = [Problem(field=field, message=message, choices=list(choices)), *others]
        super().__init__("; ".join(map(str, self.problems)))

    @staticmethod
    def of(problems: Iterable[Problem]) -> "InputError":
        """The error that has these problems, of which there is at least one."""
        first, *others = problems
        return InputError(first.field, first.message, *others, choices=first.choices)

    def __reduce__(self) -> tuple[Any, ...]:
        return InputError.of, (self.problems,)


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
        raise InputError.of(found.values())


def suggest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence that offers the nearest known word, or nothing if none is near."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = get_close_matches(word[:200].lower(), by_lower_case, n=1, cutoff=cutoff)
    return f" Did you mean {by_lower_case[nearest[0]]}?" if nearest else ""


class NotFound(RetentiaError):
    pass


class Conflict(RetentiaError):
    pass
