"""Three months of handwritten digits, and then two weeks of requests.

Each month brings new classes and a further slant. Half its samples have labels, of which a few are wrong.
"""

import time

import cv2
import numpy as np

from retentia.shared.data.dataset import UNLABELLED, Dataset
from retentia.shared.data.images.digits import read_digits
from retentia.shared.data.images.pixels import Pixels
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.jobs import DEMO_MONTHS
from retentia.shared.models.watch.counting import Ledger
from retentia.shared.models.watch.feedback import take_feedback
from retentia.shared.spec.data import DataOptions

_CLASSES_SO_FAR, _SLANT, _WRONG_SHARE = (4, 7, 10), 12, 0.02
_DAYS, _DAYS_WITH_CROSSES, _REQUESTS_A_DAY, _SAMPLES_A_REQUEST = 14, 2, (9, 17), 12


def demo_month(name: str, size: int) -> Dataset:
    month, months, digits = DEMO_MONTHS.index(name), len(DEMO_MONTHS), _digits(size)
    rows = np.flatnonzero((digits.domain == month) & ~digits.is_test)
    rng = np.random.default_rng(0)
    first_month = np.searchsorted(_CLASSES_SO_FAR, digits.y[rows], side="right")
    rows = rows[rng.integers(first_month, months) == month]  # No digit comes twice, at another slant.
    has_label, is_wrong = rng.random(len(rows)) < 0.5, rng.random(len(rows)) < _WRONG_SHARE
    labels = np.where(has_label, (digits.y[rows] + is_wrong) % _CLASSES_SO_FAR[month], UNLABELLED)
    return Dataset(digits.x[rows], labels, digits.classes, np.zeros(len(rows), bool))


def play_requests(folder: ModelFolder) -> None:
    """Asks about digits that the model has not seen, as if over the last days. In the end, crosses come too."""
    if not (header := folder.header()).live:
        return
    digits, rng, ledger = _digits(size := header.spec.data.side), np.random.default_rng(0), Ledger()
    unseen, now, truth = np.flatnonzero(digits.is_test & (digits.domain == 1)), time.time(), dict[str, str]()
    for day in reversed(range(_DAYS)):
        for at in np.sort(rng.uniform(now // 86_400 * 86_400, now, rng.integers(*_REQUESTS_A_DAY))) - 86_400 * day:
            rows = rng.choice(unseen, _SAMPLES_A_REQUEST)
            x = [*digits.x[rows], *(_cross(size, rng) for _ in range(2 * (day < _DAYS_WITH_CROSSES)))]
            answers = ledger.predict(folder, None, lambda own, x=x: own.reader().read(x), at=at)  # type: ignore[misc]
            truth |= {one.answer_id or "": digits.label(row) for one, row in zip(answers[:4], rows, strict=False)}
    ledger.flush()
    take_feedback(folder, truth)


def _digits(size: int) -> Dataset:
    return read_digits(DataOptions(size=size, tasks=len(DEMO_MONTHS), rotation=_SLANT))


def _cross(size: int, rng: np.random.Generator) -> Pixels:
    """In the digits' colours."""
    ink, ground = 255 * (0.35 + 0.65 * rng.random(3)), 255 * 0.35 * rng.random(3)
    image = np.full((64, 64, 3), ground, np.uint8)
    for line in (((6, 6), (58, 58)), ((58, 6), (6, 58))):
        start, end = (line + rng.integers(-3, 4, (2, 2))).tolist()
        cv2.line(image, start, end, ink.tolist(), 9, cv2.LINE_AA)
    return np.asarray(cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA), np.uint8)
