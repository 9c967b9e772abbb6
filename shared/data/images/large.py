"""Images that are too large to hold all at once. They act as an array, and each is made when it is asked for."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

LARGEST_IN_MEMORY = 96
"""The side, in pixels, up to which images are held in a real array."""

Make = Callable[[int], NDArray[np.uint8]]


class LargeImages:
    """N × size × size × 3. Indexing gives a real array of the chosen images."""

    dtype, ndim = np.dtype(np.uint8), 4

    def __init__(self, count: int, size: int, make: Make, unenlarged: Make | None = None) -> None:
        """`unenlarged` gives an image that shows as much in fewer pixels, and so is quicker to make and compare."""
        self.shape, self._make, self.unenlarged = (count, size, size, 3), make, unenlarged or make

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> NDArray[np.uint8]:
        if isinstance(key, tuple):
            chosen = self[key[0]]
            return chosen[(slice(None),) * (chosen.ndim - 3) + key[1:]]
        if isinstance(key, int | np.integer):
            return self._make(range(len(self))[key])
        rows = range(len(self))[key] if isinstance(key, slice) else np.asarray(key)
        if isinstance(rows, np.ndarray) and rows.dtype == bool:
            rows = np.flatnonzero(rows)
        batch = np.empty((len(rows), *self.shape[1:]), np.uint8)
        for place, row in enumerate(rows):
            batch[place] = self[row]
        return batch

    def __iter__(self) -> Iterator[NDArray[np.uint8]]:
        return map(self._make, range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)


def images_of(count: int, size: int, make: Make, unenlarged: Make | None = None) -> Any:
    """An array of `make(0)`, `make(1)` and so on; or, if they are large, what stands in for one."""
    images = LargeImages(count, size, make, unenlarged)
    return images if size > LARGEST_IN_MEMORY else images[:]


def rows_of(x: Any, rows: NDArray[np.int64]) -> Any:
    """`x[rows]`, without making large images."""
    if not isinstance(x, LargeImages):
        return x[rows]
    return LargeImages(len(rows), x.shape[1], lambda at: x[rows[at]], lambda at: x.unenlarged(int(rows[at])))


def joined(parts: Sequence[Any]) -> Any:
    """`np.concatenate`, without making large images or copying a single part."""
    if len(parts) == 1:
        return parts[0]
    if not any(isinstance(part, LargeImages) for part in parts):
        return np.concatenate(parts)
    starts = np.cumsum([0, *map(len, parts)])

    def make(row: int, read: Callable[[Any], Make] = lambda part: part.__getitem__) -> NDArray[np.uint8]:
        part = int(np.searchsorted(starts, row, side="right")) - 1
        return read(parts[part])(int(row - starts[part]))

    return LargeImages(int(starts[-1]), parts[0].shape[1], make, lambda row: make(row, unenlarged_reader))


def unenlarged_reader(x: Any) -> Make:
    """Gives each of these images by its index, at no larger a size than its source has."""
    return x.unenlarged if isinstance(x, LargeImages) else x.__getitem__
