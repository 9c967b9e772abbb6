"""From an image file to 8-bit RGB. OpenCV decodes, or pi-heif for HEIC; scaling and compositing are ours."""

import io
import math
import struct
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from retentia.shared.data.dataset import Levels
from retentia.shared.data.limits import MAX_PIXELS

Pixels = NDArray[np.uint8]
Scale = Callable[[Levels, bool], Levels]
"""Chooses the levels of an image of over 8 bits, given its extremes and whether they are floats."""

FULL_RANGE = (0, 65_535)
_USUAL_FOR_FLOATS = {(0, 1), (0, 255)}
_ORIENTATION = 0x0112
_LIGHT_INK = 230
_REDUCED = {8: cv2.IMREAD_REDUCED_COLOR_8, 4: cv2.IMREAD_REDUCED_COLOR_4, 2: cv2.IMREAD_REDUCED_COLOR_2}

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # Unreadable files are listed instead.


class Unreadable(Exception):
    """Its text is the reason, as the list of skipped files gives it."""


@dataclass(frozen=True)
class Decoded:
    pixels: Pixels
    span: Levels | None
    """The least and the greatest value of an image of more than 8 bits."""
    is_float: bool
    was_transparent: bool


def full_range(span: Levels, is_float: bool) -> Levels:
    return FULL_RANGE


def decode(file: Path, scale: Scale = full_range) -> Decoded:
    """An image file as RGB."""
    try:
        return decode_content(file.read_bytes(), scale)
    except OSError as error:
        raise Unreadable(f"cannot be opened: {error.strerror}") from None


def decode_content(content: bytes, scale: Scale, most_pixels: int = MAX_PIXELS, least_side: int = 0) -> Decoded:
    """With `least_side`, a JPEG is decoded at a half, a quarter or an eighth of its size, if that leaves so much."""
    if most_pixels < MAX_PIXELS:
        _check_size(content, most_pixels)
    is_heif = content[4:8] == b"ftyp" and b"avif" not in content[8:32]
    image = _from_heif(content, most_pixels) if is_heif else _from_opencv(content, least_side)
    return rendered(image, scale)


def from_pil(image: Any) -> NDArray[Any]:
    """A PIL image as its file is decoded: upright, H × W × 3 or 4, and with all its bits."""
    if image.mode.startswith("I;16") or image.mode in ("I", "F"):
        array = np.asarray(image)
        is_whole = array.dtype.kind != "f" and 0 <= array.min() <= array.max() <= FULL_RANGE[1]
        array = array.astype(np.uint16 if is_whole else np.float32)[..., None].repeat(3, axis=2)
    else:
        array = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    return _upright(array, image.getexif().get(_ORIENTATION))


def rendered(image: NDArray[Any], scale: Scale) -> Decoded:
    """An H × W × 3 or 4 array of any type as 8-bit RGB."""
    colour, alpha = image[..., :3], image[..., 3] if image.shape[2] == 4 else None
    span, is_float = None, image.dtype not in (np.uint8, np.uint16)
    if image.dtype != np.uint8:
        finite = colour[np.isfinite(colour)] if is_float else colour
        span = (float(finite.min()), float(finite.max())) if finite.size else (0, 0)
        colour = _scaled(colour, scale(span, is_float))
    # Some programs write an alpha of nothing but zeros, and mean none.
    opacity = None if alpha is None or not alpha.any() else alpha / _opaque(alpha, is_float)
    if opacity is None or opacity.min() >= 1:
        return Decoded(colour, span, is_float, was_transparent=False)
    return Decoded(_composited(colour, opacity.clip(0, 1).astype(np.float32)[..., None]), span, is_float, True)


def _opaque(alpha: NDArray[Any], is_float: bool) -> float:
    return (255 if alpha.max() > 16 else 1) if is_float else np.iinfo(alpha.dtype).max


def levels_for(span: Levels, is_float: bool, ranges: Sequence[Levels] = ()) -> Levels:
    """Black and white for a whole set of images with these extremes, so that a dark one stays dark.

    With a model's `ranges`, it is the first that holds them. Floats may still come from 0 to 1 or from 0 to 255.
    """
    low, high = span
    if is_float:
        own = (0, 1) if low >= 0 and high <= 1 else (0, 255) if low >= 0 and 16 < high <= 255 else (low, high)
    else:
        own = next((0, 2**bits - 1) for bits in (8, 10, 12, 14, 16) if high < 2**bits)
    if not ranges or (is_float and {own, ranges[0]} <= _USUAL_FOR_FLOATS):
        return own
    return next((levels for levels in ranges if holds(levels, span)), ranges[-1])


def holds(levels: Levels, span: Levels) -> bool:
    """Whether scaling by these levels cuts off next to nothing."""
    margin = (levels[1] - levels[0]) / 10
    return levels[0] - margin <= span[0] and span[1] <= levels[1] + margin


def extended(ranges: list[Levels], span: Levels, is_float: bool) -> list[Levels]:
    """A model's ranges after a batch with these extremes. Images that an earlier range holds keep their pixels.

    A later range is drawn from grey to white, so that its images stay brighter than those of the first.
    """
    black, white = levels_for(span, is_float)
    if not ranges:
        return [(black, white)]
    return ranges if holds(levels_for(span, is_float, ranges), span) else [*ranges, (2 * black - white, white)]


def _from_opencv(file: bytes, least_side: int) -> NDArray[Any]:
    content = np.frombuffer(file, np.uint8)
    try:
        image, kinds, metadata = cv2.imdecodeWithMetadata(content, flags=_flags(file, least_side))
    except cv2.error:
        raise Unreadable(f"empty, or larger than {MAX_PIXELS // 10**6} megapixels") from None
    if image is None:
        raise Unreadable("damaged, or not an image")
    image = image.reshape(*image.shape[:2], -1)
    if image.dtype == np.uint8 and image.shape[2] == 3:  # A photo, for which this is many times as fast.
        image = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
    else:
        image = image[..., {1: [0, 0, 0], 2: [0, 0, 0, 1], 3: [2, 1, 0]}.get(image.shape[2], [2, 1, 0, 3])]
    if image.dtype == np.uint16 and (image[..., 0] != image[..., 1]).any():
        image = _with_true_high_bytes(image, content)
    exif = Image.Exif()
    for kind, block in zip(kinds, metadata, strict=True):
        if kind == cv2.IMAGE_METADATA_EXIF:
            with suppress(SyntaxError, ValueError, struct.error):  # Damaged notes are no reason to lose the picture.
                exif.load(block.tobytes())
    return _upright(image, exif.get(_ORIENTATION))


def _flags(file: bytes, least_side: int) -> int:
    with suppress(SyntaxError, OSError, ValueError):  # It is no JPEG, or the decoder will say what is wrong.
        side = min(JpegImageFile(io.BytesIO(file)).size) if least_side else 0
        for factor, flag in _REDUCED.items():
            if side >= factor * least_side > 0:
                return flag | cv2.IMREAD_IGNORE_ORIENTATION
    return cv2.IMREAD_UNCHANGED


def _with_true_high_bytes(image: NDArray[Any], content: NDArray[np.uint8]) -> NDArray[Any]:
    """OpenCV scrambles a 16-bit TIFF that stores its colours in planes, unless it is asked for 8 bits."""
    coarse = np.asarray(cv2.imdecode(content, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION), np.int32)
    if image.shape != coarse.shape:
        return image
    if np.abs((image >> 8) - coarse).max() > 1:
        return (coarse * 257).astype(np.uint16)
    # Its own rounding is kept too, so that images of the full range come out as they always have.
    return np.clip(image, coarse << 8, (coarse << 8) + 255).astype(np.uint16) if coarse.max() > 63 else image


def _check_size(content: bytes, most_pixels: int) -> None:
    """Refuses a huge image by its header alone. OpenCV has only one limit, for the whole process."""
    try:
        with warnings.catch_warnings(action="ignore"):
            pixels = math.prod(Image.open(io.BytesIO(content)).size)
    except Image.DecompressionBombError:
        pixels = MAX_PIXELS
    except (OSError, ValueError):
        return  # The decoder will say what is wrong, or know the format better.
    if pixels > most_pixels:
        raise Unreadable(f"larger than {most_pixels // 10**6} megapixels")


def _from_heif(content: bytes, most_pixels: int) -> NDArray[Any]:
    import pi_heif  # Most data has none.

    try:
        opened = pi_heif.open_heif(content)
        if opened.size[0] * opened.size[1] > most_pixels:
            raise Unreadable(f"larger than {most_pixels // 10**6} megapixels")
        image = np.atleast_3d(opened)
    except (ValueError, EOFError, SyntaxError, RuntimeError):
        raise Unreadable("damaged, or not an image") from None
    return image[..., [0, 0, 0]] if image.shape[2] == 1 else image


def _upright(image: NDArray[Any], orientation: Any) -> NDArray[Any]:
    if orientation in (5, 6, 7, 8):
        image = image.swapaxes(0, 1)
    return image[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def _scaled(colour: NDArray[Any], levels: Levels) -> Pixels:
    if levels == FULL_RANGE and colour.dtype == np.uint16:
        return (colour >> 8).astype(np.uint8)
    black, white = levels
    return np.rint(
        np.nan_to_num((colour.astype(np.float32) - black) * (255 / (white - black or 1))).clip(0, 255)
    ).astype(np.uint8)


def _composited(colour: Pixels, opacity: NDArray[np.float32]) -> Pixels:
    """The image laid on white, or on black where what shows is itself nearly white."""
    ink = (colour * opacity).sum() / (3 * opacity.sum())
    return np.rint(colour * opacity + (0 if ink > _LIGHT_INK else 255) * (1 - opacity)).astype(np.uint8)
