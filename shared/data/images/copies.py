"""Finding an image's copies and near-copies."""

import cv2
import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Dataset, Indices
from retentia.shared.data.images.large import unenlarged_reader
from retentia.shared.data.sampling import Pairs, alike, components

_SIDE, _IMAGES_AT_ONCE = 16, 128
_NEAR = 0.15
"""Two images are near-copies within this share of the usual distance between images of their class."""
_ORDERS, _BITS, _WINDOW, _CHUNK = 16, 32, 2, 4096


def image_copies(data: Dataset, indices: Indices) -> list[Pairs]:
    x = np.asarray(data.x) if isinstance(data.x, np.memmap) else data.x  # Which is slow to index.
    read, side = unenlarged_reader(x), min(x.shape[1], _SIDE)
    digests, thumbnails = np.empty(len(indices), np.int64), np.empty((len(indices), side**2), np.int8)
    small = np.empty((_IMAGES_AT_ONCE, side, side, 3), np.uint8)
    for start in range(0, len(indices), len(small)):
        for row, image in enumerate(map(read, chunk := indices[start : start + len(small)].tolist())):
            digests[start + row] = hash(image.tobytes())
            small[row] = cv2.resize(np.ascontiguousarray(image), (side, side), interpolation=cv2.INTER_AREA)
        thumbnails[start : start + len(chunk)] = _thumbnails(small[: len(chunk)])
    return [alike(digests), _near_copies(thumbnails, data.y[indices])]


def _thumbnails(small: NDArray[np.uint8]) -> NDArray[np.int8]:
    """Grey, and of one brightness and contrast. Whole numbers compare alike on every machine."""
    grey = (small[..., 0].astype(np.int64) + small[..., 1] + small[..., 2]).reshape(len(small), -1)
    centred = grey.shape[1] * grey - grey.sum(axis=1, keepdims=True)
    scale = 16 * small.shape[1] / np.maximum(1, np.sqrt(np.einsum("ij,ij->i", centred, centred)))
    return np.rint(centred * scale[:, None]).clip(-127, 127).astype(np.int8)


def _near_copies(thumbnails: NDArray[np.int8], labels: Indices) -> Pairs:
    """Sorted by random sign bits (Charikar, 2002), near-copies lie side by side, so the work is linear."""
    rng, count = np.random.default_rng(0), len(labels)
    classes = np.unique(labels, return_inverse=True)[1]
    members = np.split(np.argsort(classes, kind="stable"), np.cumsum(np.bincount(classes))[:-1])
    usual = np.array([np.sort(_distances(thumbnails, rng.choice(own, (2, 100))))[75] for own in members])
    reach, centre = _NEAR**2 * usual[classes], np.rint(thumbnails.mean(axis=0)).astype(np.float32)
    planes = rng.choice(np.array([-1, 1], np.float32), (thumbnails.shape[1], _ORDERS * _BITS))
    chunks = (thumbnails[at : at + _CHUNK] - centre for at in range(0, count, _CHUNK))
    keys = np.concatenate([np.packbits(chunk @ planes > 0, axis=1) for chunk in chunks]).view(">u4")
    found, few_pixels = [], np.ascontiguousarray(thumbnails[:, ::11])  # These few rule out most pairs.
    for order in np.argsort(keys, axis=0, kind="stable").T:
        for gap in range(1, _WINDOW + 1):
            pairs = np.stack([order[:-gap], order[gap:]])
            for pixels in (few_pixels, thumbnails):
                pairs = pairs[:, _distances(pixels, pairs) < reach[pairs].min(axis=0)]
            found.append(pairs)
    near = np.concatenate(found, axis=1)
    # A chain through most of a class is no set of copies, but a class whose images shade into each other.
    chain = components(count, near)
    _, cell, sizes = np.unique(chain * len(members) + classes, return_inverse=True, return_counts=True)
    return near[:, ~np.isin(chain[near[0]], chain[2 * sizes[cell] > np.maximum(np.bincount(classes)[classes], 40)])]


def _distances(thumbnails: NDArray[np.int8], pairs: Pairs) -> NDArray[np.float32]:
    """Squared. They are whole numbers that float32 holds exactly."""
    distances = np.empty(pairs.shape[1], np.float32)
    for at in range(0, len(distances), _CHUNK):
        gaps = np.subtract(*thumbnails[pairs[:, at : at + _CHUNK]], dtype=np.float32)
        distances[at : at + _CHUNK] = np.einsum("ij,ij->i", gaps, gaps)
    return distances
