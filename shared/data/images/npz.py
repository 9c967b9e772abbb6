"""Images and labels saved with `numpy.savez` or `numpy.save`. Nothing is unpickled."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from retentia.shared.data.dataset import UNLABELLED, Dataset, Indices, Outline, ids_by_split, source_error, suffix_of
from retentia.shared.data.images.arrays import Prepare, as_pixels, each_prepared, number_labels, one_per_sample
from retentia.shared.data.images.large import joined
from retentia.shared.data.images.resizing import crop_warnings, cropped_share, fit_all
from retentia.shared.data.limits import MAX_ARRAY_BYTES
from retentia.shared.data.tree import entries, files_in
from retentia.shared.spec.data import PLAIN, Fitting

ARRAY_SUFFIXES = {".npz", ".npy"}
_SAMPLE_WORDS = ("x", "images", "data", "vectors", "embeddings")
_LABEL_WORDS = ("y", "labels", "targets", "target")
_CLASS_KEYS = ("classes", "class_names", "label_names", "target_names")
_EXPECTED = "Save x_train and y_train, with x_test, y_test and classes if you have them; or x and y; or just x."


def outline_npz(path: Path) -> Outline:
    with open_arrays(path) as archive:
        archive.check_images()
        y, classes = archive.labels()
    return Outline(len(classes), classes, samples=len(y), is_in_memory=True)


def read_npz(path: Path, size: int, how: Fitting = PLAIN, prepare: Prepare | None = None) -> Dataset:
    with open_arrays(path) as archive:
        archive.check_images()
        y, classes = archive.labels()
        parts, shares = [], []
        for images in (as_pixels(each_prepared(archive.arrays[key], prepare), key) for key, _ in archive.pairs):
            parts.append(fit_all(images, size, how))
            shares += [cropped_share(images[0])] * len(images)
    x = joined(parts)
    names = ids_by_split(len(parts[0]), len(y) - len(parts[0]))
    return Dataset(
        x, y, classes, is_test=np.arange(len(y)) >= len(parts[0]), names=names, readings=crop_warnings(shares, how)
    )


@contextmanager
def open_arrays(path: Path) -> Iterator["Archive"]:
    """An .npz file, an .npy file, or a folder of .npy files that are named as an .npz file's arrays are."""
    try:
        if path.is_dir() or suffix_of(path) == ".npy":
            files = [file for file in entries(path)[1] if suffix_of(file) == ".npy"] if path.is_dir() else [path]
            mapped = {file.stem: np.lib.format.open_memmap(file, "r") for file in files}
            yield Archive(mapped, {key: array.shape for key, array in mapped.items()})
            return
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            assert arrays.zip
            if (size := sum(member.file_size for member in arrays.zip.infolist())) > MAX_ARRAY_BYTES:
                raise source_error(
                    f"the arrays take {size / 1e9:.1f} GB; the limit is {MAX_ARRAY_BYTES / 1e9:.0f} GB. Use a folder."
                )
            names = (name for name in arrays.zip.namelist() if name.endswith(".npy"))
            yield Archive(arrays, {name.removesuffix(".npy"): _shape(arrays.zip, name) for name in names})
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise source_error(f"{path.name} is damaged or not an .npz file ({error}). Save it with numpy.savez.") from None
    except ValueError as error:
        raise source_error(f"{path.name} cannot be read ({error}). Save plain arrays of numbers or text.") from None


def _shape(archive: zipfile.ZipFile, name: str) -> tuple[int, ...]:
    """An array's shape from its header, so that checking a file does not load it."""
    with archive.open(name) as member:
        first_version = np.lib.format.read_magic(member) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
        return read(member)[0]


class Archive:
    def __init__(self, arrays: Any, shapes: dict[str, tuple[int, ...]]) -> None:
        self.arrays, self.shapes = arrays, shapes
        self._keys = {key.lower(): key for key in shapes}
        train = self._pair("train") or self._pair("")
        if train is None:
            raise source_error(f"the file holds {', '.join(shapes) or 'nothing'}. {_EXPECTED}")
        test = self._pair("test") or self._pair("val") or self._pair("valid")
        self.pairs = [train, test] if test else [train]

    def _pair(self, split: str) -> tuple[str, str | None] | None:
        """The keys of one split's images and labels."""
        images, labels = (
            self._key(*(name.strip("_") for word in words for name in (f"{word}_{split}", f"{split}_{word}")))
            for words in (_SAMPLE_WORDS, _LABEL_WORDS)
        )
        if len(self._keys) == 1 and not split:  # Whatever a lone array is called, it is the images.
            return next(iter(self.shapes)), None
        # Some other array may be the labels, under a name that we do not know.
        others = (key for name, key in self._keys.items() if "id" not in name and not name.startswith(_SAMPLE_WORDS))
        if images and not labels and any(len(self.shapes[key]) < 3 for key in others):
            raise source_error(f"{images} has no labels beside it. {_EXPECTED}")
        return (images, labels) if images else None

    def _key(self, *names: str) -> str | None:
        return next((self._keys[name] for name in names if name in self._keys), None)

    def ids(self, samples: str) -> list[str] | None:
        """Those that are saved beside that array, as ids or ids_train."""
        split = "_".join(word for word in samples.lower().split("_") if word not in _SAMPLE_WORDS)
        key = self._key(*(name.strip("_") for word in ("ids", "id") for name in (f"{word}_{split}", f"{split}_{word}")))
        if key and self.shapes[key] != self.shapes[samples][:1]:
            raise source_error(f"{key} has shape {self.shapes[key]}. Save one id for each sample.")
        return self.arrays[key].astype(str).tolist() if key else None

    def check_images(self) -> None:
        for images, _ in self.pairs:
            shape = self.shapes[images]
            if 0 in shape or not (len(shape) == 3 or (len(shape) == 4 and {shape[1], shape[3]} & {1, 3, 4})):
                raise source_error(
                    f"{images} has shape {shape}. Save images as N×H×W, N×H×W×C or N×C×H×W with 1, 3 or 4 channels, "
                    "and tables as CSV or Parquet."
                )

    def labels(self) -> tuple[Indices, list[str]]:
        parts = []
        for images, key in self.pairs:
            if math.prod(shape := self.shapes[images]) > MAX_ARRAY_BYTES:
                raise source_error(f"{images} has shape {shape}, past the limit of {MAX_ARRAY_BYTES:,} values.")
            labels = one_per_sample(self.arrays[key], key) if key else np.full(shape[0], UNLABELLED)
            if shape[0] != len(labels):
                raise source_error(f"{images} has {shape[0]} images but {key} has {len(labels)} labels. Save one each.")
            parts.append(labels)
        key = self._key(*_CLASS_KEYS)
        names = self.arrays[key].astype(str).ravel().tolist() if key else None
        return number_labels(np.concatenate(parts), names, key)


def arrays_in(path: Path) -> Path:
    """The file, or the folder that the .npy files lie in."""
    return path if path.is_file() else next(file for file in files_in(path) if suffix_of(file) == ".npy").parent
