"""Finding a faster runtime for an encoder, and holding it to the answers of float32."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.modalities.base import Array, Embed, Embedded

logger = logging.getLogger(__name__)

Judge = Callable[[NDArray[np.float32]], tuple[NDArray[np.int64], NDArray[np.bool_]]]
"""From vectors to their labels, and which of those are so close a call that rounding could change them."""

FLOAT32 = "ONNX Runtime in float32"
LEAST_COSINE = 0.999
_MOST_OTHER_VECTORS, _MOST_OTHER_LABELS = 0.01, 0.005
WORK_BEFORE_TRIAL = 1.0
"""In seconds. A trial takes a few, which an encoder that is little used, or tiny, would never earn back."""
_PROBES, _FIRST_CHECKED, _THEN_EVERY = 4, 16, 128
_FEWEST_FOR_A_SHARE = 200


def other_vectors(vectors: NDArray[np.float32], exact: NDArray[np.float32]) -> int:
    """How many of these unit vectors differ by more than rounding. NaN does."""
    return len(vectors) - int(((vectors * exact).sum(axis=1) >= LEAST_COSINE).sum())


class CheckedEncoder:
    """Embeds in float32 at first, and then by the first of the `candidates` that is faster and agrees with that.

    Float32 still takes every close call, and a share of all samples. If the two disagree there, it takes over for good.
    """

    def __init__(self, exact: Embed, candidates: Callable[[], Mapping[str, Callable[[], Embed]]]) -> None:
        self._exact, self._candidates, self._counting = exact, candidates, threading.Lock()
        self._fast: Embed | None = None
        self._seconds, self._samples, self._tally = 0.0, 0, Counter[str]()
        self.runtime = FLOAT32
        self.trial: threading.Thread | None = None

    def __call__(self, samples: list[Array], judge: Judge | None = None) -> Embedded:
        if fast := self._fast:
            try:
                return self._checked(fast, samples, judge or _no_labels)
            except Exception as error:
                found = self._exact(samples)  # If this fails too, the fault is not the runtime's.
                logger.warning("An encoder goes back from %s to float32: %.300s", self.runtime, error)
                self._fast, self.runtime = None, FLOAT32
                return found
        began, found = perf_counter(), self._exact(samples)
        with self._counting:
            self._seconds += perf_counter() - began
            if self._seconds > WORK_BEFORE_TRIAL and not self.trial:
                self.trial = threading.Thread(target=self._try_each, args=(samples[:_PROBES],), name="runtime trial")
                self.trial.start()
        return found

    def _try_each(self, probes: list[Array]) -> None:
        for name, load in self._candidates().items():
            try:
                vectors = (fast := load())(probes)[0]
                is_faster = min(_seconds(fast, probes), _seconds(fast, probes)) < _seconds(self._exact, probes)
                if is_faster and not other_vectors(vectors, self._exact(probes)[0]):
                    self._fast, self.runtime = fast, name
                    logger.info("An encoder now runs on %s.", name)
                    return
                logger.info("An encoder will not run on %s, which is slower or gives other vectors.", name)
            except Exception as error:  # A runtime may lack any operation, and says so in its own way.
                logger.info("An encoder cannot run on %s: %.300s", name, error)

    def _checked(self, fast: Embed, samples: list[Array], judge: Judge) -> Embedded:
        vectors, are_cut = fast(samples)
        with self._counting:
            numbers, self._samples = self._samples + np.arange(len(samples)), self._samples + len(samples)
        labels, are_close = judge(vectors)
        is_due = (numbers < _FIRST_CHECKED) | (numbers % _THEN_EVERY == 0)
        if len(rows := np.flatnonzero(is_due | are_close | ~np.isfinite(vectors).all(axis=1))):
            exact = self._exact([samples[row] for row in rows])[0]
            self._note(
                compared=len(rows),
                other_vectors=other_vectors(vectors[rows], exact),
                judged=int(is_due.sum()),
                other_labels=int(((judge(exact)[0] != labels[rows]) & ~are_close[rows]).sum()),
            )
            vectors[rows] = exact
        return vectors, are_cut

    def _note(self, **counts: int) -> None:
        with self._counting:
            (tally := self._tally).update(counts)
        if tally["other_vectors"] > _MOST_OTHER_VECTORS * max(tally["compared"], _FEWEST_FOR_A_SHARE):
            raise ArithmeticError(f"over {_MOST_OTHER_VECTORS:.0%} of its vectors had a cosine under {LEAST_COSINE}.")
        if tally["other_labels"] > _MOST_OTHER_LABELS * max(tally["judged"], _FEWEST_FOR_A_SHARE):
            raise ArithmeticError(f"it changed over {_MOST_OTHER_LABELS:.1%} of the labels.")


def _no_labels(vectors: NDArray[np.float32]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    return np.zeros(len(vectors), np.int64), np.zeros(len(vectors), bool)


def _seconds(embed: Embed, samples: list[Array]) -> float:
    began = perf_counter()
    embed(samples)
    return perf_counter() - began
