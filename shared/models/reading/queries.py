"""What is asked of a model: samples from files, from a request or from a program.

Each sample gets a query of its own, under its own id, even one that cannot be read.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Sample, fold, source_error, suffix_of
from retentia.shared.data.description import DataDescription
from retentia.shared.data.images.npz import arrays_in, read_npz
from retentia.shared.data.images.pixels import Decoded, Unreadable
from retentia.shared.data.images.resizing import fit
from retentia.shared.data.limits import MAX_PIXELS
from retentia.shared.data.modalities import modality_or_default
from retentia.shared.data.modalities.base import Opened
from retentia.shared.data.reading import kind_of, opened
from retentia.shared.data.schema import Schema
from retentia.shared.data.tables import grids
from retentia.shared.data.tables import rows as table_files
from retentia.shared.data.tables.encoding import MAX_CATEGORIES, Encoding
from retentia.shared.data.tables.files import TableFile, open_table, tables_in
from retentia.shared.data.tree import files_in, is_image, shown
from retentia.shared.errors import InputError
from retentia.shared.models.reading.images import ImageReader
from retentia.shared.models.reading.inheriting import with_schema
from retentia.shared.models.reading.rows import RowReader, Rows, mark_of
from retentia.shared.paths import DataPaths
from retentia.shared.spec.data import DataOptions

_FAR = 10  # So many times a column's whole range beyond it, a number is more likely in another unit.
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
    """A row's key and features as they were written, if the reader `copies_rows`."""


class QueryReader:
    """Reads what is asked through the model's modality. In a list, a path must be a `Path`, as a string is a sample."""

    copies_rows = False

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


class ImageQueries(QueryReader):
    def __init__(self, description: DataDescription, options: DataOptions, most_pixels: int = MAX_PIXELS) -> None:
        uncropped = {"size": options.fitting.outer(options.side), "crop_share": 1}  # The graph itself crops.
        super().__init__(description, options.model_copy(update=uncropped), most_pixels)
        self._images = ImageReader(self._schema, self._options)

    def are_samples(self, uploads: list[Upload]) -> bool:
        return True

    def _queries(self, inputs: Any) -> Iterator[Query]:
        shape: tuple[int, ...] = getattr(inputs, "shape", ())
        is_one = isinstance(inputs, str | os.PathLike | Mapping | Upload) or hasattr(inputs, "convert")
        is_one = is_one or grids.is_frame(inputs) or len(shape) == 2 or (len(shape) == 3 and shape[-1] in (1, 3, 4))
        for place, item in enumerate([inputs] if is_one else inputs):
            if grids.is_path(item):
                yield from self._images_at(os.fspath(item))
            elif isinstance(item, Upload):
                yield self._image_file(item.name, item.content)
            elif isinstance(item, Mapping) or grids.is_frame(item):
                raise source_error("the model has learned images, and these are rows.")
            else:
                try:
                    yield self._image(str(place), self._images.of_request(item))
                except InputError as error:
                    yield Query(str(place), error=error.problems[0].message)
                except OSError:  # PIL decodes a file only now.
                    yield Query(str(place), error="damaged, or not an image")

    def _images_at(self, given: str) -> Iterator[Query]:
        if not (path := Path(given).expanduser()).exists() or not kind_of(path):
            yield from self._image_files([(shown(given), path)])
            return
        with self._opened(given) as (kind, path, _):
            if kind == "table":
                raise source_error("the model has learned images, and these are rows.")
            if kind == "npz":
                side, how = self._options.side, self._options.fitting
                data = read_npz(arrays_in(path), side, how, lambda image: self._images.of_request(image).pixels)
                yield from map(Query, data.ids.tolist(), data.x)
            elif files := list(filter(is_image, files_in(path))):
                yield from self._image_files([(shown(file.relative_to(path).as_posix()), file) for file in files])
            else:
                raise source_error(f"there is no image in {shown(given)}.")

    def _image_files(self, named: list[tuple[str, Path]]) -> Iterator[Query]:
        for name, file in named:
            try:
                yield self._image_file(name, file.read_bytes())
            except OSError as error:
                yield Query(name, error=f"cannot be opened: {error.strerror}")

    def _image_file(self, name: str, content: bytes) -> Query:
        try:
            return self._image(name, self._images.of_file(content, self._most_pixels))
        except Unreadable as reason:
            return Query(name, error=str(reason))

    def _image(self, name: str, image: Decoded) -> Query:
        pixels = fit(image.pixels, self._options.side, *self._options.fitting)
        return Query(name, pixels, warning=self._images.warning(image))


class RowQueries(QueryReader):
    @property
    def _mark(self) -> str:
        return mark_of(self._options)

    def _queries(self, inputs: Any) -> Iterator[Query]:
        return (query for grid in self._grids(inputs) for query in self._rows(grid))

    def _grids(self, inputs: Any) -> Iterator[grids.Grid]:
        if grids.is_frame(inputs):
            yield grids.of_frame(inputs, self._mark)
        elif hasattr(inputs, "shape") and not hasattr(inputs, "to_dict"):
            yield grids.of_array(inputs, self._mark)
        else:
            is_one = grids.is_path(inputs) or hasattr(inputs, "keys") or not hasattr(inputs, "__iter__")
            items = [inputs] if is_one else list(inputs)
            if all(map(grids.is_path, items)):
                yield from (grid for item in items for grid in self._files(os.fspath(item)))
            elif any(hasattr(item, "keys") for item in items):
                yield grids.of_records([dict(item) if hasattr(item, "keys") else {} for item in items], self._mark)
            else:
                yield grids.of_array(items, self._mark)

    def _files(self, source: str) -> Iterator[grids.Grid]:
        (table,) = self._description.tables
        known = [fold(column.name) for column in table.columns]
        with self._opened(source) as (kind, path, _):
            if kind != "table":
                raise source_error(
                    "the model has learned a table. Give it a table's file, or rows by their columns' names."
                )
            for file in tables_in(path):
                name = shown(file.relative_to(path).as_posix()) if path.is_dir() else ""

                def open_with(options: DataOptions, file: Path = file, name: str = name) -> list[TableFile]:
                    return [TableFile(open_table(file, options, known), name, "")]

                if (lines := table_files.Rows(file, self._options.model_copy(update={"encoding": "utf-8"}))).is_records:
                    grid = grids.of_records([record for _, record in lines.records()], self._mark)
                    grid.first_number, grid.prefix = 1, name and f"{name}/"
                    yield grid
                else:
                    yield grids.FileGrid(grids.opened_as_written(open_with, self._options), self._mark)

    def _rows(self, grid: grids.Grid) -> Iterator[Query]:
        (table,), encoding = self._description.tables, self._description.encoding
        assert encoding
        grid.name_by(table, self._schema.identifying)
        reader = RowReader(table, self._schema, self._options, "request")
        errors = _lacking(grid, reader) | grid.faults
        rows, warnings = reader.read(grid), defaultdict[int, list[str]](list)
        for name, cells in rows.bad_cells.items():
            for row, (text, problem) in cells.items():
                if not reader.takes_as_missing(name, problem):
                    errors.setdefault(row, f"column {name!r} holds {text!r:.40}, which {problem}")
                else:
                    warnings[row].append(f"Column {name!r} holds {text!r:.40}, which was taken as missing.")
        for row in np.flatnonzero(rows.is_empty).tolist():
            errors.setdefault(row, "has no value in any column that the model has learned")
        for row, text in self._novelties(rows, encoding):
            warnings[row].append(text)
        names, places = [self._schema.key, *(column.name for column in table.features)], grid.positions
        written = {n: grid.cells(places[fold(n)]) for n in names if self.copies_rows and n and fold(n) in places}
        for row, (name, x) in enumerate(zip(grid.ids(rows.keys), encoding.ranked(rows.x), strict=True)):
            if row in errors:
                yield Query(name, error=errors[row])
            else:
                copy = {column: own[row] for column, own in written.items()} if written else None
                yield Query(name, x, warning=" ".join(warnings[row]) if row in warnings else None, row=copy)

    def _novelties(self, rows: Rows, encoding: Encoding) -> Iterator[tuple[int, str]]:
        """The rows with a value that the model cannot place. Among very many categories, a new one is usual."""
        has_ranges = self._options.numbers == "quantile" and not self._schema.is_inherited
        for cell, column in enumerate(rows.table.features, 1):
            if len(column.categories) <= MAX_CATEGORIES:
                for row, text in rows.unknown.get(column.name, {}).items():
                    yield row, f"The model has never seen {text!r:.40} in column {column.name!r}."
            if column.kind == "number" and has_ranges and not column.is_date and (gain := encoding.gain[0, cell]):
                low, high = encoding.knots[0, cell, [0, -1]] / gain + encoding.centre[0, cell]
                for row in np.flatnonzero(abs(rows.x[:, cell] - (low + high) / 2) > _FAR * (high - low)).tolist():
                    yield row, f"The number in column {column.name!r} lies far outside all that the model has seen."


def query_reader(description: DataDescription, options: DataOptions, most_pixels: int = MAX_PIXELS) -> QueryReader:
    own = {"images": ImageQueries, "tables": RowQueries}
    return own.get(description.modality, QueryReader)(description, options, most_pixels)


def read_all(description: DataDescription, options: DataOptions, inputs: Any) -> list[Query]:
    return list(query_reader(description, options).read(inputs))


def _names_a_file(text: str) -> bool:
    """Whether a lone string is a path: one that is there, or one word that ends as a table's name does."""
    is_named_so = " " not in text and suffix_of(Path(text)) in {*table_files.TABLE_SUFFIXES, table_files.TEXT_SUFFIX}
    return is_named_so or os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111 (`Path` raises on long ones)


def _lacking(grid: grids.Grid, reader: RowReader) -> dict[int, str]:
    """The error of each record that lacks a column. If a table lacks one, it is refused as a whole."""
    present = set(grid.positions)
    if not grid.is_records:
        if lacking := reader.lacking(present):
            raise source_error(f"the rows lack {lacking}")
        return {}
    none = frozenset[str]()
    found = {absent: reader.lacking(present - absent) for absent in {none, *grid.absent.values()}}
    lacks = ((row, found[grid.absent.get(row, none)]) for row in range(grid.rows if any(found.values()) else 0))
    return {row: f"lacks {text} Give null for a value that is missing" for row, text in lacks if text}


@contextmanager
def _in_askers_terms() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        problem = error.problems[0]
        raise InputError("inputs", _ADVICE.get(problem.field, problem.message)) from None
