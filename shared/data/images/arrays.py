"""Images and labels that come as arrays: from an .npz file, or from a program."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import UNLABELLED, Indices, number_names, source_error
from retentia.shared.data.images.pixels import Pixels

Prepare = Callable[[Any], Pixels]
"""A model's own way from one image in memory to 8-bit RGB, which does not depend on the images beside it."""
_CHANNELS = ((), (1,), (3,), (4,))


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


def channels_last(image: Any) -> NDArray[Any]:
    """One image as H × W × 3, or 4 with its alpha, with its values as they are."""
    array = np.asarray(image)
    if array.ndim == 3 and array.shape[2] not in (1, 3, 4):
        array = array.transpose(1, 2, 0)
    if array.ndim not in (2, 3) or not array.size or array.dtype.kind not in "biuf" or array.shape[2:] not in _CHANNELS:
        raise source_error(
            f"an image is a path, a PIL image or numbers of H × W × 3, not {array.dtype} of {array.shape}."
        )
    array = np.atleast_3d(array)
    return array.repeat(3, axis=2) if array.shape[2] == 1 else array


def each_prepared(images: NDArray[Any], prepare: Prepare | None) -> NDArray[Any]:
    """N images, each through `prepare`. Plain bytes with no alpha need none."""
    is_plain = images.dtype == np.uint8 and (images.ndim == 3 or 4 not in (images.shape[-1], *images.shape[1:2]))
    if prepare is None or images.ndim not in (3, 4) or not images.size or is_plain:
        return images
    return np.stack([prepare(image) for image in images])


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
