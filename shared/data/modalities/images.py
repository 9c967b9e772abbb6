"""Images: uint8 RGB, N × size × size × 3."""

from typing import Any

import numpy as np

from retentia.shared.data.dataset import Dataset, Indices, Outline, Table
from retentia.shared.data.images.copies import image_copies
from retentia.shared.data.images.folder import outline_folder, read_folder
from retentia.shared.data.images.layouts import Layout
from retentia.shared.data.images.npz import arrays_in, outline_npz, read_npz
from retentia.shared.data.images.pixels import Pixels
from retentia.shared.data.modalities.base import Array, Modality, Opened, Shape
from retentia.shared.data.sampling import Pairs
from retentia.shared.results.events import Report
from retentia.shared.spec.data import DataOptions

_MEASURED_PIXELS = 5_000_000


class Images(Modality, name="images"):
    noun, wanted, shown = "image", "images", 14
    tolerates_rounding = True

    def can_read(self, source: Opened) -> bool:
        return source.kind != "table"

    def claims(self, source: Opened, options: DataOptions) -> bool:
        return self.can_read(source)

    def read(self, source: Opened, options: DataOptions, report: Report, shape: Shape | None = None) -> Dataset:
        if source.kind == "npz":
            return read_npz(arrays_in(source.path), options.side, options.fitting)
        return read_folder(source.path, options, source.cache, report)

    def outline(self, source: Opened, options: DataOptions) -> Outline:
        return outline_npz(arrays_in(source.path)) if source.kind == "npz" else outline_folder(source.path, options)

    def ids(self, source: Opened, options: DataOptions) -> list[str]:
        """No file is decoded, so a folder's include those that would fail."""
        if source.kind == "npz":
            return super().ids(source, options)
        layout = Layout(source.path, options)
        return [layout.tree.id_of(file.path) for file in layout.files]

    def describe(self, data: Dataset, groups: list[Indices], with_colours: bool) -> dict[str, Any]:
        return {"image_size": data.x.shape[1], "colours": _colours(data.x, groups[0]) if with_colours else None}

    def copies(self, data: Dataset, indices: Indices) -> list[Pairs]:
        return image_copies(data, indices)

    def pictures(self, x: Any) -> Pixels:
        return np.asarray(x, np.uint8)

    def cells(self, sample: Array, tables: list[Table]) -> None:
        return None

    def columns(self, tables: list[Table], sample: Array | None = None) -> None:
        return None


def _colours(images: Any, train: Indices) -> tuple[list[float], list[float]]:
    """Each colour's mean and deviation, from images spread evenly over the training set."""
    every = len(train) * images.shape[1] ** 2 // _MEASURED_PIXELS + 1
    pixels = np.asarray(images[train[::every]]).reshape(-1, 3) / 255
    return pixels.mean(axis=0).tolist(), np.maximum(pixels.std(axis=0), 0.01).tolist()
