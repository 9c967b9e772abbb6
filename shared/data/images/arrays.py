"""Images and labels that come as arrays: from an .npz file, or from a program."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import UNLABELLED, Indices, number_names, source_error
from retentia.shared.data.images.pixels import Pixels


def number_labels(values: NDArray[Any], names: list[str] | None, key: str | None) -> tuple[Indices, list[str]]:
    """Contiguous codes, and each code's name. `names` are those of numeric labels, and `key` is what they go by."""
    if values.dtype.kind in "USOT":
        return number_names([None if name is None else str(name) for name in _texts(values)])
    values = values.astype(np.int64)
    # As in scikit-learn, -1 marks an unlabelled sample, except among labels that are just -1 and 1.
    labelled = np.ones(len(values), bool) if set(np.unique(values)) == {-1, 1} else values != UNLABELLED
    present = np.unique(values[labelled])
    codes = np.where(labelled, np.searchsorted(present, values), UNLABELLED)
    if names is None:
        return codes, [str(value) for value in present]
    if len(names) == len(present):
        return codes, names
    if len(present) and not 0 <= present[0] <= present[-1] < len(names):
        raise source_error(f"{key} has {len(names)} names but the labels run to {present[-1]}. Name every class.")
    return codes, [names[value] for value in present]


def _texts(values: NDArray[Any]) -> list[Any]:
    """The labels as text, with None for a NaN, which is how a data frame marks a missing name."""
    listed = (values.astype(str) if values.dtype.kind == "S" else values).tolist()
    return [name if name == name else None for name in listed]


def one_per_sample(labels: NDArray[Any], key: str) -> NDArray[Any]:
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all():
        labels = labels.argmax(axis=1)
    if labels.ndim != 1 or (labels.dtype.kind == "f" and (labels != np.round(labels)).any()):
        raise source_error(f"{key} must hold one class for each image: whole numbers, names or one-hot rows.")
    return labels


def as_pixels(images: NDArray[Any], key: str) -> Pixels:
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
