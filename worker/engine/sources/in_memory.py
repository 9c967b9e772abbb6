"""Data that a program hands over: arrays, tensors, texts, a data frame, or a torch `Dataset`."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL.Image import Image
from torch.utils.data import IterableDataset

from retentia.shared.data.dataset import (
    UNLABELLED,
    Column,
    Dataset,
    Skipped,
    Table,
    as_ids,
    ids_by_split,
    number_groups,
    source_error,
)
from retentia.shared.data.images.arrays import Prepare, as_pixels, each_prepared, number_labels, one_per_sample
from retentia.shared.data.images.large import LARGEST_IN_MEMORY, joined
from retentia.shared.data.images.resizing import fit, fit_all
from retentia.shared.data.modalities import modality_named
from retentia.shared.data.modalities.base import MODALITIES, Shape
from retentia.shared.data.modalities.in_column import InColumn
from retentia.shared.spec.data import PLAIN, DataOptions, Fitting

_KEYS = ("x", "y", "classes", "is_test", "domain", "ids", "group")
_EXPECTED = "Give a path, (x, y), x alone, a torch Dataset, or a dict of x and any of " + ", ".join(_KEYS[1:]) + "."


def modality_in_memory(data: Any, options: DataOptions) -> str | None:
    """The modality that the options state, or that data plainly has. None for numbers, which could be anything."""
    if isinstance(data, Dataset) or options.modality:
        return data.modality if isinstance(data, Dataset) else options.modality
    for modality in MODALITIES.values():
        if isinstance(modality, InColumn) and modality.claims_rows(data, options):
            return modality.name
    x = data.get("x") if isinstance(data, Mapping) else data[0] if _is_pair(data) else data
    return "text" if _are_texts(x) or options.text else None


def read_in_memory(
    data: Any, test: Any, options: DataOptions, learned: str | None, shape: Shape | None = None
) -> Dataset:
    """Data of any modality, for an encoder of the `learned` one. `shape` is that of the samples that it has had."""
    if isinstance(data, Dataset):
        return data
    modality = modality_named(modality_in_memory(data, options) or learned or "images")
    if modality.name in ("images", "tables"):  # Which of the two is told by the shape.
        return as_dataset(data, options.side, test, options.fitting)
    if (rows := modality.read_rows(data, test, options, shape)) is not None:
        return rows
    skipped = list[Skipped]()

    def columns(data: Any) -> dict[str, Any]:
        given = _given(data) or _of_items(data)
        own = _beside(given, len(given["x"]))
        samples = modality.checked(modality.samples_of(given["x"], options), shape)
        skipped.extend(Skipped(path=one.where, reason=one.error) for one in samples if one.error)
        own, is_sound = {"ids": np.arange(len(samples))} | own, np.array([not one.error for one in samples])
        return {key: one if key == "classes" else one[is_sound] for key, one in own.items()} | {
            "x": modality.stack(samples)
        }

    both = columns(data)
    if test is not None:
        both = _with_test_set(_named(both, "train/"), _named(columns(test), "test/"))
    return replace(_dataset(both, []), modality=modality.name, skipped=skipped)


def as_dataset(data: Any, size: int, test: Any = None, how: Fitting = PLAIN, prepare: Prepare | None = None) -> Dataset:
    """Images are scaled to `size`. A 2-D array is a table of numbers. `test` is a test set in the same form."""
    if isinstance(data, Dataset):
        return data
    columns = _columns(data, size, how, prepare)
    if test is not None:
        columns = _with_test_set(columns, _columns(test, size, how, prepare))
    if (x := columns["x"]).ndim != 2:
        return _dataset(columns, [])
    table = Table("rows", [Column(f"x{number}", "number") for number in range(x.shape[1])])
    return _dataset(columns | {"x": np.pad(x, ((0, 0), (1, 0)))}, [table])


def _dataset(columns: dict[str, Any], tables: list[Table]) -> Dataset:
    x, names = columns["x"], None if columns.get("classes") is None else [str(name) for name in columns["classes"]]
    y, classes = number_labels(columns.get("y", np.full(len(x), UNLABELLED)), names, "classes")
    domain, domains = number_labels(columns["domain"], None, None) if "domain" in columns else (None, [])
    is_test = columns.get("is_test", np.zeros(len(x))).astype(bool)
    ids = as_ids(columns["ids"]) if "ids" in columns else None
    group = number_groups(columns["group"].astype(str).tolist()) if "group" in columns else None
    return Dataset(x, y, classes, is_test, domain, domains, tables, names=ids, group=group)


def is_sample(item: Any, modality: str | None = None) -> bool:
    """Whether an item of a list is one sample, perhaps with its label, and so not a whole task's data."""
    if isinstance(item, str):
        return not os.path.exists(item) and (modality == "text" or " " in item)  # noqa: PTH110 (`Path` may raise)
    if isinstance(item, Mapping):
        return "image" in item or "img" in item or any(isinstance(cell, str) for cell in item.values())
    if modality == "vectors" and not isinstance(item, tuple):
        return np.ndim(item) == 1
    if isinstance(item, tuple):
        return len(item) == 2 and (isinstance(item[1], int | str) or getattr(item[1], "ndim", 1) == 0)
    shape: tuple[int, ...] = getattr(item, "shape", ())
    has_channels = len(shape) == 3 and {shape[0], shape[2]} & {1, 3, 4}
    return isinstance(item, Image) or bool(has_channels) or (len(shape) == 2 and shape[0] == shape[1])


def _columns(data: Any, size: int, how: Fitting, prepare: Prepare | None) -> dict[str, Any]:
    outer, whole = how.outer(size), how.uncropped  # Single images are first made stackable, and cropped only once.
    given = _given(data) or _read_items(data, outer, whole, prepare)
    columns = _beside(given, len(x := given["x"]))
    if not hasattr(x, "shape"):
        x = _stacked([_fitted(sample, outer, whole, prepare) for sample in x], outer, whole)
    return columns | {"x": _samples(each_prepared(_array(x), prepare), size, how)}


def _is_pair(data: Any) -> bool:
    return isinstance(data, tuple) and len(data) == 2 and not isinstance(data[0], str)


def _are_texts(x: Any) -> bool:
    is_listed = isinstance(x, list | tuple) or getattr(x, "ndim", 0) == 1
    firsts = (item[0] if isinstance(item, tuple) and item else item for item in islice(x, 20)) if is_listed else ()
    return any(isinstance(first, str) for first in firsts)


def _given(data: Any) -> dict[str, Any] | None:
    """The data as a dict of x and what comes beside it; or None if it must be read item by item."""
    if isinstance(data, Mapping):
        if "x" not in data or not data.keys() <= set(_KEYS):
            raise source_error(f"the data has {', '.join(map(str, data)) or 'nothing'}. {_EXPECTED}")
        return dict(data)
    if _is_pair(data) or hasattr(data, "shape"):
        return {"x": data[0], "y": data[1]} if _is_pair(data) else {"x": data}
    if isinstance(data, IterableDataset) or (hasattr(data, "__getitem__") and hasattr(data, "__len__")):
        return None
    raise source_error(f"{type(data).__name__} is no kind of data that can be read. {_EXPECTED}")


def _beside(given: dict[str, Any], count: int) -> dict[str, Any]:
    """All but x, as arrays."""
    columns = {key: _array(value) for key, value in given.items() if value is not None and key != "x"}
    if "y" in columns:
        columns["y"] = one_per_sample(columns["y"], "y")
    for key in (key for key, values in columns.items() if key != "classes" and len(values) != count):
        raise source_error(f"x has {count} samples but {key} has {len(columns[key])}. Give one for each.")
    return columns


def _of_items(dataset: Any) -> dict[str, Any]:
    """Each item is a sample, or a pair of one and its label."""
    items = list(_items(dataset))
    if items and all(isinstance(item, tuple) and len(item) == 2 for item in items):
        return {"x": [x for x, _ in items], "y": [y for _, y in items]}
    return {"x": items}


def _named(columns: dict[str, Any], prefix: str) -> dict[str, Any]:
    return columns | {"ids": as_ids(columns["ids"], prefix)}


def _with_test_set(train: dict[str, Any], test: dict[str, Any]) -> dict[str, Any]:
    per_sample = train.keys() - {"classes", "is_test"}
    if per_sample != test.keys() - {"classes", "is_test"} or train["x"].shape[1:] != test["x"].shape[1:]:
        raise source_error("the test set is not of the same form as the training set. Give both alike.")
    if not np.array_equal(train.get("classes", []), test.get("classes", train.get("classes", []))):
        raise source_error("the test set lists other classes than the training set, so their numbers differ.")
    count, held_out = len(train["x"]), len(test["x"])
    both = {key: joined([train[key], test[key]]) for key in per_sample}
    return {"ids": ids_by_split(count, held_out)} | train | both | {"is_test": np.arange(count + held_out) >= count}


def _read_items(dataset: Any, size: int, how: Fitting, prepare: Prepare | None) -> dict[str, Any]:
    """Each item is a sample, (sample, label, …), or a dict with `image` and perhaps `label`. It is read once."""
    x, y = [], []
    for item in _items(dataset):
        if isinstance(item, Mapping):
            if (sample := next((item[key] for key in ("image", "img", "x") if key in item), None)) is None:
                raise source_error(f"the dataset's items have {', '.join(item)}. Name the sample image, or x.")
            item = (sample, *(item[key] for key in ("label", "target", "y") if key in item))
        sample, label, *_ = (*item, None) if isinstance(item, tuple | list) else (item, None)
        x.append(_fitted(sample, size, how, prepare))
        y.append(None if label is None else _array(label).tolist())
    if not any(isinstance(label, str) for label in y):
        y = [UNLABELLED if label is None else label for label in y]
    while not hasattr(dataset, "classes") and hasattr(dataset, "dataset"):  # A Subset's names are its whole's.
        dataset = dataset.dataset
    return {"x": _stacked(x, size, how), "y": y, "classes": getattr(dataset, "classes", None)}


def _items(dataset: Any) -> Iterator[Any]:
    return iter(dataset) if isinstance(dataset, IterableDataset) else (dataset[at] for at in range(len(dataset)))


def _fitted(sample: Any, size: int, how: Fitting, prepare: Prepare | None = None) -> NDArray[Any]:
    """One image as a square, with its values as they were, so that images of many sizes can be stacked."""
    if prepare and (isinstance(sample, Image) or (sample := _array(sample)).ndim in (2, 3)):
        sample = prepare(sample)
    array = np.asarray(sample.convert("RGB")) if isinstance(sample, Image) else _array(sample)
    if array.ndim not in (2, 3):
        return array
    if array.ndim == 3 and array.shape[2] not in (1, 3, 4):
        array = array.transpose(1, 2, 0)
    if size > LARGEST_IN_MEMORY and array.shape[0] == array.shape[1] < size:
        size = len(array)  # It is enlarged when it is used.
    fitted = fit(array if array.dtype in (np.uint8, np.uint16) else array.astype(np.float32), size, *how)
    return np.broadcast_to(fitted.reshape(size, size, -1)[..., :3], (size, size, 3)).clip(
        min(0, array.min()), array.max()
    )


def _stacked(samples: list[NDArray[Any]], size: int, how: Fitting) -> NDArray[Any]:
    is_ragged = len({sample.shape for sample in samples}) > 1 and all(sample.ndim == 3 for sample in samples)
    return _array([_fitted(fit(sample, size, *how), size, how) for sample in samples] if is_ragged else samples)


def _array(values: Any) -> NDArray[Any]:
    if isinstance(values, torch.Tensor):
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)
    try:
        return np.asarray(values)
    except ValueError:
        raise source_error("the samples or their labels differ in their shapes. Give them all alike.") from None


def _samples(x: NDArray[Any], size: int, how: Fitting) -> NDArray[Any]:
    if x.size and x.ndim == 2:
        if x.dtype.kind not in "biuf" or np.isinf(x).any():
            raise source_error("a 2-D x must hold finite numbers or NaN. Save other tables as CSV, and give the path.")
        return x.astype(np.float64)
    if not x.size or not (x.ndim == 3 or (x.ndim == 4 and {x.shape[1], x.shape[3]} & {1, 3, 4})):
        raise source_error(
            f"x has shape {x.shape}. Give images as N×H×W, N×H×W×C or N×C×H×W with 1, 3 or 4 channels, or N rows."
        )
    return fit_all(as_pixels(x, "x"), size, how)
