"""From an image file to 8-bit RGB. OpenCV decodes, or pi-heif for HEIC; scaling and compositing are ours."""

import io
import math
import struct
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from retentia.shared.data.limits import MAX_PIXELS

Pixels = NDArray[np.uint8]
Levels = tuple[float, float]
"""The values that stand for black and for white."""

FULL_RANGE = (0, 65_535)
_ORIENTATION = 0x0112
_LIGHT_INK = 230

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


def decode(file: Path, levels: dict[bool, Levels]) -> Decoded:
    """An image file as RGB. `levels` scale those of over 8 bits: integers under False, and floats under True."""
    try:
        return decode_content(file.read_bytes(), levels)
    except OSError as error:
        raise Unreadable(f"cannot be opened: {error.strerror}") from None


def decode_content(content: bytes, levels: dict[bool, Levels], most_pixels: int = MAX_PIXELS) -> Decoded:
    if most_pixels < MAX_PIXELS:
        _check_size(content, most_pixels)
    is_heif = content[4:8] == b"ftyp" and b"avif" not in content[8:32]
    image = _from_heif(content, most_pixels) if is_heif else _from_opencv(np.frombuffer(content, np.uint8))
    colour, alpha = image[..., :3], image[..., 3] if image.shape[2] == 4 else None
    span, is_float = None, image.dtype not in (np.uint8, np.uint16)
    if image.dtype != np.uint8:
        finite = colour[np.isfinite(colour)] if is_float else colour
        span = (float(finite.min()), float(finite.max())) if finite.size else (0, 0)
        colour = _scaled(colour, levels.get(is_float, FULL_RANGE))
    # Some programs write an alpha of nothing but zeros, and mean none.
    opacity = None if alpha is None or not alpha.any() else alpha / (1 if is_float else np.iinfo(alpha.dtype).max)
    if opacity is None or opacity.min() >= 1:
        return Decoded(colour, span, is_float, was_transparent=False)
    return Decoded(_composited(colour, opacity.clip(0, 1).astype(np.float32)[..., None]), span, is_float, True)


def levels_for(span: Levels, is_float: bool) -> Levels:
    """Black and white for a whole set of images with these extremes, so that a dark one stays dark."""
    low, high = span
    if not is_float:
        return next((0, 2**bits - 1) for bits in (8, 10, 12, 14, 16) if high < 2**bits)
    return (0, 1) if low >= 0 and high <= 1 else (0, 255) if low >= 0 and 16 < high <= 255 else (low, high)


def _from_opencv(content: NDArray[np.uint8]) -> NDArray[Any]:
    try:
        image, kinds, metadata = cv2.imdecodeWithMetadata(content, flags=cv2.IMREAD_UNCHANGED)
    except cv2.error:
        raise Unreadable(f"empty, or larger than {MAX_PIXELS // 10**6} megapixels") from None
    if image is None:
        raise Unreadable("damaged, or not an image")
    image = image.reshape(*image.shape[:2], -1)
    image = image[..., {1: [0, 0, 0], 2: [0, 0, 0, 1], 3: [2, 1, 0]}.get(image.shape[2], [2, 1, 0, 3])]
    if image.dtype == np.uint16 and (image[..., 0] != image[..., 1]).any():
        image = _with_true_high_bytes(image, content)
    exif = Image.Exif()
    for kind, block in zip(kinds, metadata, strict=True):
        if kind == cv2.IMAGE_METADATA_EXIF:
            with suppress(SyntaxError, ValueError, struct.error):  # Damaged notes are no reason to lose the picture.
                exif.load(block.tobytes())
    return _upright(image, exif.get(_ORIENTATION))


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
