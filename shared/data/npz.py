"""Images and labels saved with `numpy.savez`. Nothing is unpickled."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import UNLABELLED, Dataset, Indices, Outline, number_names, source_error
from retentia.shared.data.images import Pixels, fit_all
from retentia.shared.data.limits import MAX_ARRAY_BYTES

_IMAGE_WORDS = ("x", "images", "data")
_LABEL_WORDS = ("y", "labels", "targets", "target")
_CLASS_KEYS = ("classes", "class_names", "label_names", "target_names")
_EXPECTED = "Save x_train and y_train, with x_test, y_test and classes if you have them; or x and y; or just x."


def outline_npz(path: Path) -> Outline:
    with _opened(path) as archive:
        classes = archive.labels()[1]
    return Outline(len(classes), classes)


def read_npz(path: Path, size: int) -> Dataset:
    with _opened(path) as archive:
        y, classes = archive.labels()
        parts = [fit_all(_as_pixels(archive.arrays[key], key), size) for key, _ in archive.pairs]
    x = np.concatenate(parts) if len(parts) > 1 else parts[0]
    return Dataset(x, y, classes, is_test=np.arange(len(y)) >= len(parts[0]))


@contextmanager
def _opened(path: Path) -> Iterator["_Archive"]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            yield _Archive(arrays)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise source_error(f"{path.name} is damaged or not an .npz file ({error}). Save it with numpy.savez.") from None
    except ValueError as error:
        raise source_error(f"{path.name} cannot be read ({error}). Save plain arrays of numbers or text.") from None


class _Archive:
    def __init__(self, arrays: Any) -> None:
        self.arrays = arrays
        self._keys = {key.lower(): key for key in arrays.files}
        if (size := sum(member.file_size for member in arrays.zip.infolist())) > MAX_ARRAY_BYTES:
            raise source_error(
                f"the arrays take {size / 1e9:.1f} GB, and the limit is {MAX_ARRAY_BYTES / 1e9:.0f} GB. Use a folder."
            )
        train = self._pair("train") or self._pair("")
        if train is None:
            raise source_error(f"the file holds {', '.join(arrays.files) or 'nothing'}. {_EXPECTED}")
        test = self._pair("test") or self._pair("val") or self._pair("valid")
        self.pairs = [train, test] if test else [train]

    def _pair(self, split: str) -> tuple[str, str | None] | None:
        """The keys of one split's images and labels."""
        images, labels = (
            self._key(*(name.strip("_") for word in words for name in (f"{word}_{split}", f"{split}_{word}")))
            for words in (_IMAGE_WORDS, _LABEL_WORDS)
        )
        if len(self._keys) == 1 and not split:  # Whatever a lone array is called, it is the images.
            return self.arrays.files[0], None
        # Some other array may be the labels, under a name that we do not know.
        if images and not labels and any(len(self._shape(key)) < 3 for key in self._keys.values()):
            raise source_error(f"{images} has no labels beside it. {_EXPECTED}")
        return (images, labels) if images else None

    def _key(self, *names: str) -> str | None:
        return next((self._keys[name] for name in names if name in self._keys), None)

    def _shape(self, key: str) -> tuple[int, ...]:
        """From the array's header, so that checking a file does not load it."""
        with self.arrays.zip.open(f"{key}.npy") as member:
            first_version = np.lib.format.read_magic(member) == (1, 0)
            read = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
            return read(member)[0]

    def labels(self) -> tuple[Indices, list[str]]:
        parts = []
        for images, key in self.pairs:
            shape = self._shape(images)
            if 0 in shape or not (len(shape) == 3 or (len(shape) == 4 and {shape[1], shape[3]} & {1, 3, 4})):
                raise source_error(
                    f"{images} has shape {shape}. Save images as N×H×W, N×H×W×C or N×C×H×W with 1, 3 or 4 channels, "
                    "and tables as CSV or Parquet."
                )
            if math.prod(shape) > MAX_ARRAY_BYTES:
                raise source_error(f"{images} has shape {shape}, past the limit of {MAX_ARRAY_BYTES:,} values.")
            labels = _one_per_sample(self.arrays[key], key) if key else np.full(shape[0], UNLABELLED)
            if shape[0] != len(labels):
                raise source_error(f"{images} has {shape[0]} images but {key} has {len(labels)} labels. Save one each.")
            parts.append(labels)
        values = np.concatenate(parts)
        if values.dtype.kind in "US":
            return number_names(values.astype(str).tolist())
        return self._name_numbers(values.astype(np.int64))

    def _name_numbers(self, values: Indices) -> tuple[Indices, list[str]]:
        # As in scikit-learn, -1 marks an unlabelled sample, except among labels that are just -1 and 1.
        labelled = np.ones(len(values), bool) if set(np.unique(values)) == {-1, 1} else values != UNLABELLED
        present = np.unique(values[labelled])
        codes = np.where(labelled, np.searchsorted(present, values), UNLABELLED)
        if (key := self._key(*_CLASS_KEYS)) is None:
            return codes, [str(value) for value in present]
        names = self.arrays[key].astype(str).ravel().tolist()
        if len(names) == len(present):
            return codes, names
        if len(present) and not 0 <= present[0] <= present[-1] < len(names):
            raise source_error(f"{key} has {len(names)} names but the labels run to {present[-1]}. Name every class.")
        return codes, [names[value] for value in present]


def _one_per_sample(labels: NDArray[Any], key: str) -> NDArray[Any]:
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all():
        labels = labels.argmax(axis=1)
    if labels.ndim != 1 or (labels.dtype.kind == "f" and (labels != np.round(labels)).any()):
        raise source_error(f"{key} must hold one class for each image: whole numbers, names or one-hot rows.")
    return labels


def _as_pixels(images: NDArray[Any], key: str) -> Pixels:
    if images.ndim == 4:
        if images.shape[3] not in (1, 3, 4):
            images = images.transpose(0, 2, 3, 1)
        images = images[..., :3]
    if images.dtype == np.uint8:
        return images
    if images.dtype.kind not in "biuf":
        raise source_error(f"{key} holds {images.dtype} values. Save pixels as numbers.")
    low, high = float(images.min()), float(images.max())
    white = 1 if high <= 1 else 65535 if images.dtype == np.uint16 and high > 255 else 255
    standardised = images.dtype.kind == "f" and 1 < high < 8
    if not 0 <= low <= high <= white or standardised:
        raise source_error(f"{key} runs from {low:g} to {high:g}. Save pixels unnormalised, as 0 to 255 or 0.0 to 1.0.")
    return np.rint(images * np.float32(255 / white)).astype(np.uint8)
