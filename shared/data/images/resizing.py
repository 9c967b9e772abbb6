"""Resizing images, with a cache so that each set of files is decoded once."""

import hashlib
import os
import weakref
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from retentia.shared.data.dataset import Levels, Ranges, Reading
from retentia.shared.data.images.large import LARGEST_IN_MEMORY, images_of
from retentia.shared.data.images.pixels import (
    FULL_RANGE,
    Decoded,
    Pixels,
    Scale,
    Unreadable,
    decode,
    extended,
    full_range,
    levels_for,
)
from retentia.shared.results.events import Report
from retentia.shared.spec.data import PLAIN, Fitting
from retentia.shared.storage.files import locked, replacing, write_whole

_DECODING = 2  # Raise it whenever a file would decode to other pixels, so that none are taken from the cache.
_CHUNK = 64
_MUCH_CROPPED = 0.4  # A wide screen loses 44%, and an ordinary photo 25 or 33%.


def fit(
    image: NDArray[Any], size: int, pad: bool = False, cubic: bool = False, squash: bool = False, share: float = 1
) -> NDArray[Any]:
    """The image as a square of `size` pixels a side: see `Fitting`. By default, its central square."""
    if (outer := Fitting(share=share).outer(size)) > size:
        kept = slice((outer - size) // 2, (outer - size) // 2 + size)
        return np.ascontiguousarray(fit(image, outer, pad, cubic, squash)[kept, kept])
    if squash:  # A side at a time, since one may shrink while the other grows.
        return _resized(_resized(image, size, len(image), cubic), size, size, cubic)
    height, width = image.shape[:2]
    side = max(height, width) if pad else min(height, width)
    if pad and height != width:  # Scaled first, since the square around a long strip could be huge.
        inner = [max(1, round(length * size / side)) for length in (height, width)]
        image = _resized(image, inner[1], inner[0], cubic)
        margins = [((size - length) // 2, (size - length + 1) // 2) for length in inner]
        return np.pad(image, margins + [(0, 0)] * (image.ndim - 2))
    top, left = (height - side) // 2, (width - side) // 2
    return _resized(image[top : top + side, left : left + side], size, size, cubic)


def _resized(image: NDArray[Any], width: int, height: int, cubic: bool) -> NDArray[Any]:
    image = np.ascontiguousarray(image)
    if image.shape[:2] == (height, width):
        return image
    shrinks = image.shape[0] > height or image.shape[1] > width
    enlarging = cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinks else enlarging)


def fit_all(images: Pixels, size: int, how: Fitting = PLAIN) -> Pixels:
    """`fit` of each image: from N × H × W, with or without channels last, to N × size × size × 3."""
    if images.shape[1:] == (size, size, 3) and how.outer(size) == size:
        return images
    if len(images) and images.shape[1:] == (size, size) and how.outer(size) == size <= LARGEST_IN_MEMORY:
        grey = cv2.cvtColor(np.ascontiguousarray(images).reshape(-1, size), cv2.COLOR_GRAY2RGB)
        return np.asarray(grey, np.uint8).reshape(-1, size, size, 3)

    def fitted(index: int, side: int = size) -> Pixels:
        return np.broadcast_to(fit(images[index], side, *how).reshape(side, side, -1), (side, side, 3))

    return images_of(len(images), size, fitted, lambda index: fitted(index, min(size, max(32, *images.shape[1:3]))))


def cropped_share(image: NDArray[Any]) -> float:
    return 1 - min(image.shape[:2]) / max(image.shape[:2])


def crop_warnings(shares: Sequence[float], how: Fitting) -> list[Reading]:
    """If the central square loses much of a tenth of the images or more."""
    much = [share for share in shares if share > _MUCH_CROPPED]
    if how.pad or how.squash or not much or len(much) < len(shares) / 10:
        return []
    text = f"The central square cuts off {np.mean(much):.0%} of {len(much):,} images. data.fit=pad keeps it all."
    return [Reading(text=text, warns=True, other={"data.fit": "pad"}, other_title="Pad them")]


def rotate(image: Pixels, degrees: float) -> Pixels:
    side = len(image)
    matrix = cv2.getRotationMatrix2D(((side - 1) / 2, (side - 1) / 2), degrees, 1)
    return np.asarray(cv2.warpAffine(image, matrix, (side, side), borderMode=cv2.BORDER_REFLECT))


def rotate_all(images: NDArray[Any], degrees: NDArray[Any]) -> Pixels:
    return images_of(len(images), images.shape[1], lambda index: rotate(images[index], float(degrees[index])))


def encode_strip(images: Pixels, largest: int = 96) -> bytes:
    """One PNG of the images side by side, as thumbnails."""
    images = fit_all(np.asarray(images), min(images.shape[1], largest))
    return cv2.imencode(".png", np.concatenate(list(images), axis=1)[..., ::-1])[1].tobytes()


class Decoding(BaseModel):
    """What was found while decoding a set of files."""

    failures: dict[int, str] = {}
    """Why an image could not be read, by its position."""
    readings: list[Reading] = []
    shapes: list[tuple[int, int]] = []
    """Of each image in the cache, for a large size. Small ones are not enlarged there."""
    ranges: Ranges = {}
    """What images of over 8 bits were scaled by."""


def decode_files(
    files: Sequence[Path],
    size: int,
    cache: Path,
    report: Report,
    how: Fitting = PLAIN,
    white: float | None = None,
    remembered: Ranges | None = None,
) -> tuple[Pixels, Decoding]:
    """The images that could be read, in order, and what was found.

    Those of over 8 bits are scaled by `white`, or else by a model's `remembered` ranges, or else by their own range.
    """
    pixels = cache / "pixels" / f"{_fingerprint(files, size, how, white, *(remembered or {}).items())}.rgb"
    with locked(pixels.with_suffix(".lock")):  # Runs that start together decode once.
        if not (pixels.exists() and pixels.with_suffix(".json").exists()):
            with replacing(pixels) as out:
                found = _write(out, files, size, report, how, white, remembered or {})
            write_whole(pixels.with_suffix(".json"), found.model_dump_json().encode())
    found = Decoding.model_validate_json(pixels.with_suffix(".json").read_bytes())
    if found.shapes:
        return _read_singly(pixels, found.shapes, size, how), found
    shape = (len(files) - len(found.failures), size, size, 3)
    return (np.memmap(pixels, np.uint8, "r", shape=shape) if shape[0] else np.empty(shape, np.uint8)), found


def _read_singly(file: Path, shapes: list[tuple[int, int]], size: int, how: Fitting) -> Pixels:
    """The cached images, read one by one. Mapped, each that was looked at would count as the process's memory."""
    starts, descriptor = np.cumsum([0, *(3 * height * width for height, width in shapes)]), os.open(file, os.O_RDONLY)

    def read(index: int) -> Pixels:
        content = os.pread(descriptor, starts[index + 1] - starts[index], starts[index])
        image = np.frombuffer(content, np.uint8).reshape(*shapes[index], 3)
        return image if shapes[index] == (size, size) else fit(image, size, *how)

    weakref.finalize(read, os.close, descriptor)
    return images_of(len(shapes), size, read)


def _write(
    out: BinaryIO,
    files: Sequence[Path],
    size: int,
    report: Report,
    how: Fitting,
    white: float | None,
    remembered: Ranges,
) -> Decoding:
    found, shares, transparent = Decoding(), list[float](), 0
    deep: dict[bool, dict[int, tuple[Path, Levels]]] = {False: {}, True: {}}  # By the place in `out`.
    for position, (image, share) in enumerate(_decode_each(files, size, report, how, full_range)):
        if isinstance(image, str):
            found.failures[position] = image
            continue
        if image.span:
            deep[image.is_float][out.tell()] = files[position], image.span
        out.write(image.pixels.tobytes())
        if size > LARGEST_IN_MEMORY:
            found.shapes.append(image.pixels.shape[:2])
        shares.append(share)
        transparent += image.was_transparent
    # The range that deep images use is known only now, so those that it changes are decoded again.
    for is_float, group in ((is_float, group) for is_float, group in deep.items() if group):
        paths, spans = zip(*group.values(), strict=True)
        span = min(low for low, _ in spans), max(high for _, high in spans)
        known = [] if white else remembered.get(is_float, [])
        found.ranges[is_float] = ranges = [(0.0, white)] if white else extended(known, span, is_float)
        if ranges == [FULL_RANGE]:
            continue
        levels = ranges[-1]
        scale = partial(levels_for, ranges=ranges) if known else partial(_fixed, levels)
        for place, (image, _) in zip(group, _decode_each(paths, size, report, how, scale), strict=True):
            if isinstance(image, Decoded):
                out.seek(place)
                out.write(image.pixels.tobytes())
        text = (
            f"{len(group):,} images of more than 8 bits have values from {span[0]:g} to {span[1]:g}, so {levels[0]:g} "
            f"was read as black and {levels[1]:g} as white. data.white sets another."
        )
        found.readings.append(Reading(text=text, corrects=True))
    if transparent:
        text = f"{transparent:,} images with transparency were laid on white, or on black if they are white themselves."
        found.readings.append(Reading(text=text, corrects=True))
    found.readings += crop_warnings(shares, how)
    return found


def _fixed(levels: Levels, span: Levels, is_float: bool) -> Levels:
    return levels


def _fingerprint(files: Sequence[Path], *settings: object) -> str:
    digest = hashlib.sha256(repr((_DECODING, *settings)).encode())
    for file in files:
        stat = file.stat()
        digest.update(b"%b %d %d\n" % (os.fsencode(file), stat.st_size, stat.st_mtime_ns))
    return digest.hexdigest()[:32]


def _decode_each(
    files: Sequence[Path], size: int, report: Report, how: Fitting, scale: Scale
) -> Iterator[tuple[Decoded | str, float]]:
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        for start in range(0, len(files), _CHUNK):
            report(f"Reading images: {start:,} of {len(files):,}")
            yield from pool.map(lambda file: _decode(file, size, how, scale), files[start : start + _CHUNK])


def _decode(file: Path, size: int, how: Fitting, scale: Scale) -> tuple[Decoded | str, float]:
    """The fitted image and the share that a crop would lose, or the reason that there is none."""
    try:
        image = decode(file, scale)
    except Unreadable as reason:
        return str(reason), 0
    stays = size > LARGEST_IN_MEMORY and image.pixels.size < 3 * size**2
    return image if stays else replace(image, pixels=fit(image.pixels, size, *how)), cropped_share(image.pixels)
