"""What is asked of a tuning, and the ranges that it searches."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from retentia.shared.parts.options import Options
from retentia.shared.spec.data import Seed


class Range(Options):
    """The values of one option that tuning may try. A method declares its own by dotted key:

    ranges = {"method.strength": retentia.Range(low=0.1, high=100, log=True)}
    """

    low: float
    high: float
    log: bool = False
    """Draws evenly among the orders of magnitude."""
    relative: bool = False
    """`low` and `high` are multiples of the preset's value."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if not self.low < self.high or (self.log and self.low <= 0):
            raise ValueError("low must be under high, and above 0 with log")
        return self


AROUND_THE_PRESET = Range(low=0.1, high=10, log=True, relative=True)
Choices = Annotated[list[str | int | float | bool | None], Field(min_length=1, max_length=100)]
Space = dict[str, Range | Choices]


class Tuning(Options):
    trials: int = Field(10, ge=1, le=200)
    """For every method alike. The first has the preset's own values, or the nearest within a range given here."""
    ranges: dict[str, Any] = Field({})
    """In place of those that the methods declare. By dotted key, or by method and then by key: `{low, high, log}`, a
    list of choices, or null to leave that option alone."""
    validation: float = Field(0.2, gt=0, le=0.9)
    """The share of the training samples on which trials are scored."""
    stop_early: bool = False
    """From the second task on, stops a trial that is under the median of its method's earlier ones."""
    seed: Seed = 1000
    """That of every trial, and of the search. It may not be one of the experiment's."""
