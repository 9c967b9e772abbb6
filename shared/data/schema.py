"""What a model remembers of how its data is written, so that no later batch or request is guessed anew."""

from typing import Any

from pydantic import BaseModel

from retentia.shared.data.dataset import Ranges
from retentia.shared.spec.data import DataOptions


class Schema(BaseModel):
    """The part of a model's schema that is not a column's own. `Column` has each one's type, unit and date order."""

    revision: int = 0
    """How many batches have been added under it. Of two versions, the one with the higher has all the other's."""
    options: dict[str, Any] = {}
    """The reading options that its batches have settled, such as `decimal` and `encoding`."""
    is_inherited: bool = False
    """It began in a run or in a model of format 1, which did not note all of this. The cells of one batch or request
    may then settle what is open."""

    key: str | None = None
    """The column that holds each row's id."""
    optional: list[str] = []
    """The folded names of the features that a row may lack, since some that were learned did."""
    identifying: int = 0
    """How many of the features, from the first, make a row's identity: those of the first batch."""
    coincidence: float = 0
    """The chance that two different cases are equal in all of those."""

    ranges: Ranges = {}
    labels_in_names: bool = False
    """Its images have been labelled by their files' names."""

    def filled_in(self, options: DataOptions) -> DataOptions:
        """The options, with what is remembered in place of any that are not set."""
        given = options.model_dump(exclude_defaults=True)
        columns = self.options.get("columns", {}) | (options.columns or {})
        remembered = {name: value for name, value in self.options.items() if name not in given}
        return options.model_copy(update=remembered | {"columns": columns})

    def remembering(self, options: DataOptions, *names: str) -> "Schema":
        """A copy with those of the named options that are set and were open. The first batch to set one settles it."""
        given = options.model_dump(include=set(names), exclude_defaults=True)
        return self.model_copy(update={"options": given | self.options})
