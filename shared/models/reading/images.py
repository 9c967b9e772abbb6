"""Reading images by a model's schema: a file, a PIL image and an array of one picture give the same pixels."""

import calendar
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from retentia.shared.data.dataset import UNLABELLED, Dataset, Levels, fold, listed, number_names
from retentia.shared.data.images.arrays import as_pixels, channels_last
from retentia.shared.data.images.folder import read_folder
from retentia.shared.data.images.layouts import FROM_NAMES, JUST_IMAGES, MERGED, NOT_LABELLED
from retentia.shared.data.images.pixels import (
    Decoded,
    Pixels,
    decode_content,
    extended,
    from_pil,
    holds,
    levels_for,
    rendered,
)
from retentia.shared.data.schema import Schema
from retentia.shared.data.tables.roles import NO_LABEL
from retentia.shared.models.reading.spelling import Names
from retentia.shared.results.events import Report
from retentia.shared.spec.data import DataOptions

_DATE = re.compile(
    r"(19|20)\d\d([-_.][01]\d|[-_.]?[01]\d[-_.]?[0-3]\d|-?w[0-5]\d)([-_ t][\d_:.-]+)?|(\d\d?[-_.]){2}20\d\d"
)
_BATCH = re.compile(r"(new|new folder|archive|file|sample|scan|month|week|day|q)s?[\s\d_.()-]*|(19|20)\d\d")
_BATCH_WORDS = {
    "batch",
    "data",
    "dataset",
    "download",
    "downloads",
    "export",
    "photos",
    "pictures",
    "upload",
    "uploads",
}
_MONTHS = {name.lower() for name in (*calendar.month_name, *calendar.month_abbr)}


class ImageReader:
    """Scales images of over 8 bits by the remembered ranges. After a batch, `schema` has those that it added."""

    def __init__(self, schema: Schema, options: DataOptions) -> None:
        self.schema, self._options = schema, options
        self._ranges = {kind: [(0.0, options.white)] for kind in (False, True)} if options.white else {**schema.ranges}

    def of_file(self, content: bytes, most_pixels: int, least_side: int = 0) -> Decoded:
        """Raises `Unreadable`."""
        return decode_content(content, self._scale, most_pixels, least_side)

    def of_memory(self, image: Any) -> Decoded:
        """Of a PIL image, or an array with its channels first, last or absent."""
        array = from_pil(image) if hasattr(image, "convert") else channels_last(image)
        is_float = array.dtype != np.uint16
        if array.dtype != np.uint8 and is_float not in self._ranges and self.schema.is_inherited:
            array = channels_last(as_pixels(array[None], "an image")[0])  # As such a model has learned its arrays.
        return rendered(array, self._scale)

    def of_request(self, image: Any) -> Decoded:
        """`of_memory`, which refuses floats that are on no scale that the model knows."""
        decoded = self.of_memory(image)
        if decoded.span and decoded.is_float and True not in self._ranges:
            return replace(decoded, pixels=channels_last(as_pixels(channels_last(image)[None], "it")[0]))
        return decoded

    def warning(self, image: Decoded) -> str | None:
        if not image.span or holds(self._scale(image.span, image.is_float), image.span):
            return None
        return f"Its pixels run from {image.span[0]:g} to {image.span[1]:g}, beyond all that the model has seen."

    def read_arrays(self, read: Callable[[Callable[[Any], Pixels]], Dataset]) -> Dataset:
        """A batch of arrays. `read` puts each image through its argument, and is called again if their range is new."""
        found: dict[bool, list[Levels]] = defaultdict(list)

        def prepare(image: Any) -> Pixels:
            if (decoded := self.of_memory(image)).span:
                found[decoded.is_float].append(decoded.span)
            return decoded.pixels

        data, is_stale = read(prepare), False
        for is_float, spans in found.items():
            span, used = (min(spans)[0], max(high for _, high in spans)), [self._scale(one, is_float) for one in spans]
            if is_float and True not in self._ranges:
                as_pixels(np.array([span]), "x")  # Refuses pixels that have been standardised.
                self._ranges[True] = [(0, 1 if span[1] <= 1 else 255)]
            elif not self._options.white:
                self._ranges[is_float] = extended(self._ranges.get(is_float, []), span, is_float)
            is_stale |= used != [self._scale(one, is_float) for one in spans]
        data = read(prepare) if is_stale else data
        return self._remembered(replace(data, ranges={is_float: self._ranges[is_float] for is_float in found}))

    def read_folder(self, folder: Path, classes: list[str], cache: Path, report: Report) -> Dataset:
        """A batch of files, for a model that has these `classes`."""
        options, known = self._options, Names(classes)
        is_usual = self.schema.labels_in_names or self.schema.is_inherited
        data = read_folder(folder, options, cache, report, self._ranges)
        is_by_name = options.labels_from == "names" or any(text.startswith(FROM_NAMES) for text in data.notes)
        if options.labels_from == "auto" and self.schema.labels_in_names and not data.classes:
            data = read_folder(folder, options.model_copy(update={"labels_from": "names"}), cache, report, self._ranges)
        elif options.labels_from == "auto" and is_by_name and classes and not is_usual:
            is_by_name = any(known.find(name) is not None for name in data.classes)
            if not is_by_name:
                note = "The files' names were not taken as labels, as none is a class. data.labels_from=names would."
                data = _relabelled(data, [None] * len(data.y), note, outdated=FROM_NAMES)
        if options.labels_from == "auto":
            data = _without_dates(data, known) if data.classes else _as_one_class(data, known)
        self.schema = self.schema.model_copy(update={"labels_in_names": self.schema.labels_in_names or is_by_name})
        lasting = ["encoding", "label", *["labels_from"] * (options.labels_from == "subfolders")]
        self.schema = self.schema.remembering(
            options, *(name for name in lasting if getattr(options, name) != NO_LABEL)
        )
        return self._remembered(data)

    def _scale(self, span: Levels, is_float: bool) -> Levels:
        return levels_for(span, is_float, self._ranges.get(is_float, []))

    def _remembered(self, data: Dataset) -> Dataset:
        """Notes the batch's ranges in the schema. One that `data.white` sets for a later batch is its alone."""
        known = self.schema.ranges
        ranges = data.ranges | known if self._options.white else known | data.ranges
        self.schema = self.schema.model_copy(update={"ranges": ranges})
        note = "Some images have a wider range than earlier ones. They are scaled by that, and drawn lighter."
        return replace(data, notes=[*data.notes, note]) if any(ranges[kind] != known[kind] for kind in known) else data


def _as_one_class(data: Dataset, known: Names) -> Dataset:
    """A run takes a lone folder for a mere wrapper. In a batch it is the class, unless it is named like a batch."""
    folders = {PurePosixPath(name).parent.name for name in data.ids.tolist()}
    if len(folders) > 1:
        return data
    label = fold(name := folders.pop())
    words = set(re.findall(r"[^\W\d_]+", label))
    is_batch = _DATE.search(label) or _BATCH.fullmatch(label) or words & {*_MONTHS, *_BATCH_WORDS, *JUST_IMAGES}
    if known.find(name) is None and (is_batch or label in {"", "train", *NOT_LABELLED}):
        return data
    note = f"All its images lie in the folder {name}, which was taken as their class. data.labels_from=none would not."
    return _relabelled(data, [name] * len(data.y), note)


def _without_dates(data: Dataset, known: Names) -> Dataset:
    """A folder that is named after a day is no class, though one within it may be."""
    dates = {name for name in data.classes if _DATE.fullmatch(fold(name)) and known.find(name) is None}
    if not dates:
        return data
    labels = [None if label == UNLABELLED else data.classes[label] for label in data.y.tolist()]
    for place, (label, name) in enumerate(zip(labels, data.ids.tolist(), strict=True)):
        if label in dates and label in (folders := name.split("/")[:-1]):
            within = (one for one in folders[folders.index(label) + 1 :] if fold(one) not in JUST_IMAGES)
            labels[place] = None if fold(inner := next(within, "")) in {"", *NOT_LABELLED} else inner
    note = f"Folders named after dates are no classes: {listed(sorted(dates))}. data.labels_from=folders makes them so."
    return _relabelled(data, labels, note, outdated=MERGED)


def _relabelled(data: Dataset, labels: list[str | None], note: str, outdated: str | tuple[()] = ()) -> Dataset:
    """`note` takes the place of any that begins with `outdated`."""
    notes = [text for text in data.notes if not text.startswith(outdated)]
    y, classes = number_names(labels)
    return replace(data, y=y, classes=classes, notes=[*notes, note], readings=[])
