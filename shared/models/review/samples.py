"""A version's samples as a person sees them."""

from contextlib import suppress

import numpy as np

from retentia.shared.data.dataset import Indices
from retentia.shared.data.modalities import modality_or_default
from retentia.shared.models.classifiers import Vectors
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.head.fitting import Opened
from retentia.shared.models.records import Reply


class Sample(Reply):
    id: str
    number: int | None = None
    """None for a kept request."""
    label: str | None = None
    guess: str | None = None
    confidence: float | None = None
    is_held: bool = True
    """Whether the model has the sample itself, and not only its id and vector."""
    cells: list[str] | None = None
    """The sample, unless it is a picture."""


def samples_at(
    folder: ModelFolder, own: Opened, rows: Indices, guesses: tuple[Indices, Vectors] | None = None
) -> list[Sample]:
    """`guesses` has a class and its chance for each row."""
    index, description, kept = own.index, own.version.description, own.version.kept_samples
    modality, names = modality_or_default(description.modality), [*description.classes, None]
    table, found = index.cells(rows, description), []
    labels = index.renamed(index.given[rows]).tolist()
    for place, (row, number) in enumerate(zip(rows.tolist(), index.numbers[rows].tolist(), strict=True)):
        sample = Sample(id=index.ids[row], number=number, label=names[labels[place]], is_held=number in kept)
        if sample.is_held and modality.columns(description.tables):
            with suppress(FileNotFoundError):  # It has just been erased.
                sample.cells = modality.cells(folder.sample(number), description.tables)
        elif table is not None and not np.isnan(table[place, 0]):  # The index has them in single precision.
            rounded = np.array([float(str(value)) for value in table[place].astype(np.float32)])
            sample.is_held, sample.cells = True, modality.cells(rounded, description.tables)
        if guesses:
            sample.guess, sample.confidence = names[guesses[0][place]], float(guesses[1][place])
        found.append(sample)
    return found


def likeliest(own: Opened, chances: Vectors) -> tuple[Indices, Vectors] | None:
    """From a head's chances to `samples_at`'s guesses."""
    return (own.head.classes[chances.argmax(axis=1)], chances.max(axis=1)) if chances.size else None
