"""`rotated-digits`: scikit-learn's handwritten digits, in colour, turned further with each task."""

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
    looks, size = rng.random((len(originals), 9)), options.side
    x = images_of(
        len(looks), size, lambda at: _draw(digits.images[originals[at]] / 16, angles[domain[at]], size, looks[at])
    )
    is_test = np.arange(len(x)) >= len(splits[0]) * tasks
    group = originals if options.validation and options.copies == "together" else None  # Nor is one for validation.
    names = [f"{angle:g}°" for angle in angles]
    return Dataset(x, digits.target[originals].astype(np.int64), DIGITS, is_test, domain, names, group=group)


def _draw(stroke: NDArray[np.float64], degrees: float, size: int, look: NDArray[np.float64]) -> Pixels:
    """One digit in colour. `look` has nine numbers from 0 to 1: for the scale, the shift, the ink and the ground."""
    scale, shift, ink, ground = 0.8 + (1 - 0.8) * look[0], 2 * look[1:3] - 1, 0.35 + 0.65 * look[3:6], 0.35 * look[6:]
    centre = (len(stroke) - 1) / 2
    matrix = cv2.getRotationMatrix2D((centre, centre), degrees, size / len(stroke) * scale)
    matrix[:, 2] = matrix[:, 2] + (size - 1) / 2 - centre + shift * size / 16
    cover = cv2.warpAffine(stroke, matrix, (size, size))[..., None]
    return np.rint(255 * (cover * ink + (1 - cover) * ground)).astype(np.uint8)
