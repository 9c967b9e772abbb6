"""What an encoder must know in order to be built: of its data, and of the weights that it starts from.

It holds no sample.
"""

from dataclasses import fields
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, PlainSerializer, PlainValidator, model_validator

from retentia.shared.data.dataset import Table
from retentia.shared.data.images.large import LARGEST_IN_MEMORY
from retentia.shared.data.modalities import modality_named
from retentia.shared.data.schema import Schema
from retentia.shared.data.tables.encoding import Encoding
from retentia.shared.data.tasks.split import TaskSequence
from retentia.shared.pretrained.base import Base

_ARRAYS = [field.name for field in fields(Encoding) if field.name not in ("categories", "places", "late_slots")]


def _encoding_as_json(encoding: Encoding) -> dict[str, Any]:
    categories = [[*cell, codes.tolist()] for cell, codes in encoding.categories.items()]
    late = {} if encoding.places is None else {"places": encoding.places.tolist(), "late_slots": encoding.late_slots}
    return {name: getattr(encoding, name).tolist() for name in _ARRAYS} | {"categories": categories} | late


def _encoding_from(stored: Any) -> Encoding:
    if isinstance(stored, Encoding):
        return stored
    categories = {(table, cell): np.array(codes) for table, cell, codes in stored["categories"]}
    arrays = {name: np.array(stored[name]) for name in (*_ARRAYS, "places") if name in stored}
    return Encoding(**arrays, categories=categories, late_slots=stored.get("late_slots", 0))


class TaskDescription(BaseModel):
    name: str
    classes: list[int]
    """Positions in the list of all classes."""
    size: int
    """How many samples it trains on."""


class DataDescription(BaseModel):
    modality: str = "images"
    classes: list[str]
    tasks: list[TaskDescription]
    """Those learned and those still to come, as far as they are known."""
    next_index: int
    """No sample so far has this index or a higher one."""
    sample_shape: tuple[int, ...] | None = None
    """That of one sample as it is read, unless it is an image or a row."""
    image_size: int | None = None
    """The side of an image, in pixels."""
    colours: tuple[list[float], list[float]] | None = None
    """The mean and the standard deviation of red, green and blue, from 0 to 1, where the backbone wants them."""
    tables: list[Table] = []
    """The columns of each table."""
    encoding: Annotated[Encoding, PlainValidator(_encoding_from), PlainSerializer(_encoding_as_json)] | None = None
    """How the tables' rows become a network's input."""
    input_schema: Schema | None = None
    """How a model's data is written. A run has none, nor has a model's version of format 1."""
    base: Base | None = None
    """The pretrained weights that the backbone starts from."""

    @model_validator(mode="before")
    @classmethod
    def _with_modality(cls, stored: Any) -> Any:
        """Earlier releases knew only images and tables, and did not note which."""
        return {"modality": "tables"} | stored if isinstance(stored, dict) and stored.get("tables") else stored

    @property
    def has_large_images(self) -> bool:
        return (self.image_size or 0) > LARGEST_IN_MEMORY

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of one sample as a backbone gets it, such as (3, size, size), (encoded columns,) or (tokens,)."""
        if self.encoding:
            return (len(self.encoding.slot_table),)
        if self.base and self.base.architecture.text:
            return (self.base.architecture.text.max_tokens,)
        return self.sample_shape or (3, *[self.image_size or 0] * 2)

    def encodes_unlike(self, other: "DataDescription") -> bool:
        return self.model_dump(include={"encoding"}) != other.model_dump(include={"encoding"})

    def with_task(self, number: int, name: str, classes: list[int], size: int) -> "DataDescription":
        """A copy with this task at `number`, in place of any that was planned there and never trained on."""
        # The memory's slots go by the tasks' sizes, and may not shrink.
        size = max([size, *(planned.size for planned in self.tasks[number : number + 1])])
        task = TaskDescription(name=name, classes=classes, size=size)
        return self.model_copy(update={"tasks": [*self.tasks[:number], task, *self.tasks[number + 1 :]]})


def describe(sequence: TaskSequence, base: Base | None = None, with_colours: bool = False) -> DataDescription:
    data, tasks = sequence.data, sequence.tasks
    # Rows that arrive later leave their table's statistics alone, or the trained encoder's inputs would shift.
    trains, original = [task.train for task in tasks], len(tasks) - sequence.appended
    groups = [np.concatenate(trains[:original]), *trains[original:]]
    return DataDescription(
        classes=data.classes,
        tasks=[TaskDescription(name=task.name, classes=task.classes, size=len(task.train)) for task in tasks],
        next_index=len(data.y),
        modality=data.modality,
        base=base,
        **modality_named(data.modality).describe(data, groups, with_colours),
    )
