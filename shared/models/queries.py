"""What is asked of a model: images or rows, from files, from a request or from a program."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Dataset, source_error
from retentia.shared.data.description import DataDescription
from retentia.shared.data.images.arrays import as_pixels
from retentia.shared.data.images.pixels import Unreadable, decode_content, levels_for
from retentia.shared.data.images.resizing import fit
from retentia.shared.data.limits import MAX_PIXELS
from retentia.shared.data.reading import files_in, kind_of, locate, read_path
from retentia.shared.data.tasks.appending import in_terms_of
from retentia.shared.data.tree import is_image, shown
from retentia.shared.models.rows import from_records, in_columns_of, read_like
from retentia.shared.paths import DataPaths
from retentia.shared.spec.data import DataOptions


@dataclass(frozen=True)
class Upload:
    name: str
    content: bytes


@dataclass(frozen=True)
class Query:
    id: str
    x: NDArray[Any] | None = None
    """As the encoder's graph takes it."""
    error: str | None = None


class QueryReader:
    def __init__(self, description: DataDescription, options: DataOptions, most_pixels: int = MAX_PIXELS) -> None:
        uncropped = {"size": options.fitting.outer(options.side), "crop_share": 1}  # The graph itself crops.
        self._description, self._most_pixels = description, most_pixels
        self._options = options.model_copy(update=uncropped)

    def read(self, inputs: Any) -> Iterator[Query]:
        """One image at a time, so that a large folder is never all in memory."""
        if hasattr(inputs, "to_dict") and hasattr(inputs, "columns"):
            inputs = inputs.astype(object).where(inputs.notna(), None).to_dict("records")
        is_one = isinstance(inputs, str | os.PathLike | Mapping | Upload) or hasattr(inputs, "convert")
        is_one = is_one or (getattr(inputs, "ndim", 0) == 3 and inputs.shape[-1] in (3, 4))
        items = [inputs] if is_one else inputs
        if self._description.tables:
            yield from self._rows(items)
            return
        for place, item in enumerate(items):
            if isinstance(item, str | os.PathLike):
                yield from self._images_at(os.fspath(item))
            elif isinstance(item, Upload):
                yield self._image(item.name, item.content)
            elif isinstance(item, Mapping):
                raise source_error("the model has learned images, and these are rows.")
            else:
                yield Query(str(place), self._fitted(_pixels_of(item)))

    def first(self, inputs: Any, count: int) -> list[Query]:
        return list(islice(self.read(inputs), count))

    def _images_at(self, given: str) -> Iterator[Query]:
        if not (path := Path(given).expanduser()).is_dir():
            if kind_of(path) and path.exists():
                yield from self._images_of(self._read(given, self._options.model_copy(update={"labels_from": "none"})))
                return
            named = [(shown(given), path)]
        else:
            named = [(shown(file.relative_to(path).as_posix()), file) for file in files_in(path) if is_image(file)]
            if not named:
                raise source_error(f"there is no image in {shown(given)}.")
        for name, file in named:
            try:
                yield self._image(name, file.read_bytes())
            except OSError as error:
                yield Query(name, error=f"cannot be opened: {error.strerror}")

    def _images_of(self, data: Dataset) -> Iterator[Query]:
        if data.tables:
            raise source_error("the model has learned images, and these are rows.")
        yield from map(Query, data.ids.tolist(), data.x)

    def _image(self, name: str, content: bytes) -> Query:
        try:
            image = decode_content(content, {}, self._most_pixels)
            if image.span:  # An image of more than 8 bits has no others here to share a range with.
                levels = (0, white) if (white := self._options.white) else levels_for(image.span, image.is_float)
                image = decode_content(content, {image.is_float: levels})
        except Unreadable as reason:
            return Query(name, error=str(reason))
        return Query(name, self._fitted(image.pixels))

    def _fitted(self, image: NDArray[Any]) -> NDArray[Any]:
        return fit(image, self._options.side, *self._options.fitting)

    def _rows(self, items: Sequence[Any]) -> Iterator[Query]:
        (table,), encoding = self._description.tables, self._description.encoding
        assert encoding
        if isinstance(items, np.ndarray):
            if items.ndim != 2 or items.shape[1] != len(table.features):
                raise source_error(f"give rows of {len(table.features)} values, and not an array of {items.shape}.")
            items = [dict(zip((column.name for column in table.features), row, strict=True)) for row in items.tolist()]
        are_records = len(items) and all(isinstance(item, Mapping) for item in items)
        for data in [from_records(items, table, self._options)] if are_records else map(self._table, items):
            data = in_terms_of([], [table], in_columns_of(table, data), np.arange(len(data.y)), [])[0]
            yield from map(Query, data.ids.tolist(), encoding.ranked(np.asarray(data.x, float)))

    def _table(self, item: Any) -> Dataset:
        if not isinstance(item, str | os.PathLike) or kind_of(locate(os.fspath(item), DataPaths())) in (None, "folder"):
            raise source_error(
                "the model has learned a table. Give it a table's file, or rows by their columns' names."
            )
        (table,) = self._description.tables
        return read_like(table, self._options, lambda options: self._read(os.fspath(item), options), labels=False)

    def _read(self, source: str, options: DataOptions) -> Dataset:
        with TemporaryDirectory() as scratch:
            return read_path(
                options.model_copy(update={"source": source, "group": None}),
                DataPaths(cache=Path(scratch)),
                lambda _: None,
            )


def _pixels_of(image: Any) -> NDArray[Any]:
    array = np.asarray(image.convert("RGB") if hasattr(image, "convert") else image)
    if array.ndim not in (2, 3):
        raise source_error(f"an image is a path, a PIL image or an array of H × W × 3, not one of {array.shape}.")
    pixels = np.atleast_3d(as_pixels(array[None], "an image")[0])
    return np.broadcast_to(pixels, (*pixels.shape[:2], 3))
