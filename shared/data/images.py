"""Decoding and resizing images, with a memory-mapped cache so that each set of files is decoded once."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from retentia.shared.data.limits import MAX_PIXELS
from retentia.shared.files import replacing, write_whole

Pixels = NDArray[np.uint8]
Report = Callable[[str], None]

IMAGE_SUFFIXES = {
    ".avif",
    ".bmp",
    ".gif",
    ".jfif",
    ".jp2",
    ".jpeg",
    ".jpg",
    ".pgm",
    ".png",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
}
_CHUNK = 256

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # Unreadable files are listed instead.


def fit(image: Pixels, size: int) -> Pixels:
    """The image's central square, `size` pixels a side."""
    height, width = image.shape[:2]
    side = min(height, width)
    top, left = (height - side) // 2, (width - side) // 2
    square = np.ascontiguousarray(image[top : top + side, left : left + side])
    if side == size:
        return square
    return np.asarray(
        cv2.resize(square, (size, size), interpolation=cv2.INTER_AREA if side > size else cv2.INTER_LINEAR)
    )


def fit_all(images: Pixels, size: int) -> Pixels:
    """From N × H × W, with or without channels last, to N × size × size × 3."""
    if images.shape[1:] == (size, size, 3):
        return images
    fitted = np.empty((len(images), size, size, 3), np.uint8)
    for index, image in enumerate(images):
        fitted[index] = fit(image, size).reshape(size, size, -1)
    return fitted


def rotate(image: Pixels, degrees: float) -> Pixels:
    side = len(image)
    matrix = cv2.getRotationMatrix2D(((side - 1) / 2, (side - 1) / 2), degrees, 1)
    return np.asarray(cv2.warpAffine(image, matrix, (side, side), borderMode=cv2.BORDER_REFLECT))


def encode_strip(images: Pixels, largest: int = 96) -> bytes:
    """One PNG of the images side by side, as thumbnails."""
    images = fit_all(np.asarray(images), min(images.shape[1], largest))
    return cv2.imencode(".png", np.concatenate(list(images), axis=1)[..., ::-1])[1].tobytes()


def decode_all(files: Sequence[Path], size: int, cache: Path, report: Report) -> tuple[Pixels, dict[int, str]]:
    """The images that could be read, in order, and why each of the others could not, by position in `files`."""
    folder = cache / "decoded"
    folder.mkdir(parents=True, exist_ok=True)
    pixels = folder / f"{_fingerprint(files, size)}.rgb"
    failures_file = pixels.with_suffix(".json")
    with FileLock(pixels.with_suffix(".lock")):  # Runs that start together decode once.
        if not (pixels.exists() and failures_file.exists()):
            failures = {}
            with replacing(pixels) as out:
                for position, image in enumerate(_decode_each(files, size, report)):
                    if isinstance(image, str):
                        failures[position] = image
                    else:
                        out.write(image.tobytes())
            write_whole(failures_file, json.dumps(failures).encode())
    failures = {int(position): reason for position, reason in json.loads(failures_file.read_bytes()).items()}
    shape = (len(files) - len(failures), size, size, 3)
    return (np.memmap(pixels, np.uint8, "r", shape=shape) if shape[0] else np.empty(shape, np.uint8)), failures


def _fingerprint(files: Sequence[Path], size: int) -> str:
    digest = hashlib.sha256(str(size).encode())
    for file in files:
        stat = file.stat()
        digest.update(b"%b %d %d\n" % (os.fsencode(file), stat.st_size, stat.st_mtime_ns))
    return digest.hexdigest()[:32]


def _decode_each(files: Sequence[Path], size: int, report: Report) -> Iterator[Pixels | str]:
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        for start in range(0, len(files), _CHUNK):
            report(f"Reading images: {start:,} of {len(files):,}")
            yield from pool.map(lambda file: _decode(file, size), files[start : start + _CHUNK])


def _decode(file: Path, size: int) -> Pixels | str:
    """The fitted image, or the reason that there is none."""
    try:
        image = cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_COLOR_RGB)
    except OSError as error:
        return f"cannot be opened: {error.strerror}"
    except cv2.error:
        return f"empty, or larger than {MAX_PIXELS // 10**6} megapixels"
    return "damaged, or not an image" if image is None else fit(np.asarray(image), size)
