"""`rotated-digits`: scikit-learn's handwritten digits, in colour, turned further with each task."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Dataset
from retentia.shared.data.images.large import images_of
from retentia.shared.data.images.pixels import Pixels
from retentia.shared.data.sampling import hold_out
from retentia.shared.spec.data import USUAL_TASKS, DataOptions

DIGITS = [str(digit) for digit in range(10)]


def read_digits(options: DataOptions) -> Dataset:
    from sklearn.datasets import load_digits  # Slow to import, and the API never needs it.

    digits, tasks = load_digits(), options.tasks or USUAL_TASKS
    rng = np.random.default_rng(options.seed)
    # Split before drawing, so that no test digit is trained on at another angle.
    splits = hold_out(np.arange(len(digits.target)), digits.target, options.test_fraction, rng)
    originals = np.concatenate([np.tile(split, tasks) for split in splits])
    domain = np.concatenate([np.repeat(np.arange(tasks), len(split)) for split in splits])
    angles = [task * options.rotation for task in range(tasks)]
    looks, strokes = rng.random((len(originals), 9)), digits.images / 16
    scale, shift = 0.8 + (1 - 0.8) * looks[:, 0], 2 * looks[:, 1:3] - 1
    ink, ground = 0.35 + 0.65 * looks[:, 3:6, None, None], 0.35 * looks[:, 6:, None, None]

    def draw(at: int) -> Pixels:
        cover = _placed(strokes[originals[at]], angles[domain[at]], scale[at], shift[at], options.side)
        return np.rint(255 * (cover * ink[at] + (1 - cover) * ground[at])).astype(np.uint8).transpose(1, 2, 0)

    x = images_of(len(looks), options.side, draw)
    is_test = np.arange(len(x)) >= len(splits[0]) * tasks
    group = originals if options.validation and options.copies == "together" else None  # Nor is one for validation.
    names = [f"{angle:g}°" for angle in angles]
    return Dataset(x, digits.target[originals].astype(np.int64), DIGITS, is_test, domain, names, group=group)


def _placed(stroke: NDArray[np.float64], degrees: float, scale: float, shift: NDArray[np.float64], size: int) -> Any:
    """How much of each pixel the digit covers, once it is turned, scaled and shifted."""
    centre = (len(stroke) - 1) / 2
    matrix = cv2.getRotationMatrix2D((centre, centre), degrees, size / len(stroke) * scale)
    for axis, move in enumerate(shift.tolist()):
        matrix[axis, 2] = matrix[axis, 2] + (size - 1) / 2 - centre + move * size / 16
    return cv2.warpAffine(stroke, matrix, (size, size))
