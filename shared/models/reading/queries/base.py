"""Reading what is asked through any modality."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from numpy.typing import NDArray

from retentia.shared.data.dataset import Sample, source_error, suffix_of
from retentia.shared.data.description import DataDescription
from retentia.shared.data.limits import MAX_PIXELS
from retentia.shared.data.modalities import modality_or_default
from retentia.shared.data.modalities.base import Opened
from retentia.shared.data.reading import opened
from retentia.shared.data.schema import Schema
from retentia.shared.data.tables import grids
from retentia.shared.data.tables import rows as table_files
from retentia.shared.data.tree import shown
from retentia.shared.errors import InputError
from retentia.shared.models.reading.inheriting import with_schema
from retentia.shared.paths import DataPaths
from retentia.shared.spec.data import DataOptions

_ADVICE = {
    "data.encoding": "a file is not in an encoding that the model has learned. Save it as UTF-8.",
    "data.separator": "a file was read as one column. Separate its cells by commas, semicolons or tabs.",
    "data.sheet": "a workbook has several sheets, and it is not clear which one is meant. Send that one alone.",
}
"""In place of errors that name an option, since whoever asks can set none."""


@dataclass(frozen=True)
class Upload:
    name: str
    content: bytes


@dataclass(frozen=True)
class Query:
    id: str
    x: NDArray[Any] | None = None
    """As the modality's `embedder` takes it."""
    error: str | None = None
    warning: str | None = None
    """What it has that the model has never learned."""
    row: dict[str, str | None] | None = None
    """A row's key and features as they were written, if it `may_be_kept`."""


class QueryReader:
    """Reads what is asked through the model's modality. In a list, a path must be a `Path`, as a string is a sample."""

    may_be_kept = False
    may_shrink = False
    """Whether a large photo may be decoded at less than its size. Its pixels are then not quite those of a batch."""

    def __init__(self, description: DataDescription, options: DataOptions, most_pixels: int = MAX_PIXELS) -> None:
        self._description, self._most_pixels = with_schema(description), most_pixels
        self._schema, self._modality = (
            self._description.input_schema or Schema(),
            modality_or_default(description.modality),
        )
        self._options = self._schema.filled_in(options).model_copy(update={"skip_rows": None, "header": None})

    def read(self, inputs: Any) -> Iterator[Query]:
        """One at a time, so that a large folder is never all in memory."""
        with _in_askers_terms():
            if inputs is None:
                raise source_error("give the samples to answer for.")
            yield from self._queries(inputs)

    def first(self, inputs: Any, count: int) -> list[Query]:
        return list(islice(self.read(inputs), count))

    def are_samples(self, uploads: list[Upload]) -> bool:
        """Whether each of these files is one sample. If not, they are tables or arrays, to be given by their paths."""
        suffixes = [suffix_of(Path(upload.name)) for upload in uploads]
        is_table = suffixes == [table_files.TEXT_SUFFIX]
        return bool(self._modality.suffixes) and set(suffixes) <= {"", *self._modality.suffixes} and not is_table

    def _queries(self, inputs: Any) -> Iterator[Query]:
        shape = self._description.sample_shape or ()
        for sample in self._samples(inputs):
            sample = self._modality.of_shape(sample, shape)
            yield Query(sample.id, sample.x, sample.error)

    def _samples(self, inputs: Any) -> Iterator[Sample]:
        if isinstance(inputs, str):
            inputs = Path(inputs) if _names_a_file(inputs) or self._modality.name != "text" else [inputs]
        items = [inputs] if isinstance(inputs, os.PathLike | Upload) else inputs
        if not (isinstance(items, list | tuple) and any(isinstance(item, os.PathLike | Upload) for item in items)):
            if not (hasattr(inputs, "__iter__") or hasattr(inputs, "__getitem__")):
                raise source_error(f"the model has learned {self._modality.name}. Give it {self._modality.wanted}.")
            yield from self._modality.samples_of(inputs, self._options)
            return
        for place, item in enumerate(items):
            if isinstance(item, Upload):
                yield self._modality.of_file(item.name, item.content, self._options)
            elif not isinstance(item, os.PathLike):
                yield self._modality.parsed(str(place), item)
            elif (path := Path(item).expanduser()).is_file() and self.are_samples(
                [Upload(path.name, b"")] * min(len(items), 2)
            ):
                yield self._modality.of_file(shown(Path(item)), path.read_bytes(), self._options)
            else:
                yield from self._samples_at(os.fspath(item))

    def _samples_at(self, given: str) -> Iterator[Sample]:
        with self._opened(given) as source:
            if not self._modality.can_read(source):
                raise source_error(f"the model has learned {self._modality.name}. Give it {self._modality.wanted}.")
            read = self._modality.samples_at
            yield from grids.opened_as_written(lambda options: list(read(source, options)), self._options)

    @contextmanager
    def _opened(self, source: str) -> Iterator[Opened]:
        options = self._options.model_copy(update={"source": source})
        with TemporaryDirectory() as scratch, opened(options, DataPaths(cache=Path(scratch))) as found:
            yield found


def _names_a_file(text: str) -> bool:
    """Whether a lone string is a path: one that is there, or one word that ends as a table's name does."""
    is_named_so = " " not in text and suffix_of(Path(text)) in {*table_files.TABLE_SUFFIXES, table_files.TEXT_SUFFIX}
    return is_named_so or os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111 (`Path` raises on long ones)


@contextmanager
def _in_askers_terms() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        problem = error.problems[0]
        raise InputError("inputs", _ADVICE.get(problem.field, problem.message)) from None
