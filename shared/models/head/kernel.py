"""The classifier of vectors: smoothing over all samples, then kernel ridge, with settings chosen by leave-one-out."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import UNLABELLED, Indices
from retentia.shared.inference.rewriting import EMBEDDING
from retentia.shared.models.classifiers import VectorRows, Vectors
from retentia.shared.models.head.calibration import Calibration, calibrated
from retentia.shared.models.head.graph import Graph
from retentia.shared.models.head.ridge import solve
from retentia.shared.models.head.smoothing import Neighbourhood


class Settings(NamedTuple):
    strength: float
    """α, the share of a vector that comes from its neighbours."""
    gamma: float
    penalty: float


_CHOICES = {"strength": (0, 0.5, 0.7, 0.9), "gamma": (1, 2, 4, 8, 16), "penalty": (0.03, 0.1, 0.3, 1, 3)}
_FEWEST_TO_CHOOSE_BY = 20


@dataclass(frozen=True)
class Kernel:
    neighbourhood: Neighbourhood
    settings: Settings
    landmarks: Indices
    weights: Vectors
    calibration: Calibration

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]], vectors: VectorRows) -> Self:
        joins = {name: own for name, own in arrays.items() if name in ("members", "centre", "node_of", "nearest")}
        calibration = Calibration(float(arrays["sharpness"]), float(arrays["evenness"]), arrays["bias"])
        settings = Settings(*arrays["settings"].tolist())
        return cls(Neighbourhood(vectors, joins), settings, arrays["landmarks"], arrays["weights"], calibration)

    def as_arrays(self) -> dict[str, Any]:
        own = {"settings": self.settings, "landmarks": self.landmarks.astype(np.int32), "weights": self.weights}
        return own | self.calibration._asdict() | self.neighbourhood.arrays

    def add_to(self, graph: Graph) -> tuple[str, str]:
        """The chances, and the scores that they come from."""
        strength, gamma, _ = self.settings
        smoothed = self.neighbourhood.add_to(graph, EMBEDDING, strength)
        products = graph("MatMul", smoothed, gamma * self.neighbourhood.smoothed(self.landmarks, strength).T)
        scores = graph("MatMul", graph("Exp", graph("Sub", products, float(gamma))), self.weights)
        return self.calibration.add_to(graph, scores), scores

    def chances(self, vectors: Vectors) -> Vectors:
        (graph := Graph()).output("chances", self.add_to(graph)[0], np.float32, self.weights.shape[1])
        return graph.runner(embedding=np.float32)(vectors)[0]


class KernelFit(NamedTuple):
    kernel: Kernel
    scores: Vectors
    """Of each labelled sample, by a fit that lacks its family."""

    @property
    def chances(self) -> Vectors:
        return np.exp(self.kernel.calibration.log_chances(self.scores), dtype=np.float32)


def fit_kernel(
    neighbourhood: Neighbourhood, codes: Indices, families: Indices, settings: Settings | None = None
) -> KernelFit:
    """`codes` has each sample's class, from 0 up with none missing, or UNLABELLED. Every label weighs the same."""
    rows = np.flatnonzero(codes != UNLABELLED)
    truth, is_fair = codes[rows], can_be_right(codes[rows], families[rows])

    def tried(settings: Settings) -> tuple[KernelFit, Vectors]:
        """The fit, and the Brier loss of each sample that it can be judged by."""
        solution = solve(neighbourhood.smoothed(rows, settings.strength), truth, families[rows], *settings[1:])
        calibration = calibrated(solution.held_out, truth, is_fair)
        kernel = Kernel(neighbourhood, settings, rows[solution.landmarks], solution.weights, calibration)
        chances = (fit := KernelFit(kernel, solution.held_out)).chances
        return fit, (np.square(chances).sum(axis=1) - 2 * chances[np.arange(len(rows)), truth])[is_fair]

    best, losses = tried(settings or _usual_settings(truth, len(codes)))
    if settings or is_fair.sum() < _FEWEST_TO_CHOOSE_BY or not truth.any():
        return best
    # With landmarks and few unlabelled samples, smoothing raises the held-out scores, and yet new samples lose by it.
    may_smooth = len(best.kernel.landmarks) == len(rows) or len(codes) >= 1.5 * len(rows)
    for name, choices in _CHOICES.items():  # Each goes step by step, while it gains more than chance would give.
        if name == "strength" and not may_smooth:
            continue
        start = choices.index(getattr(best.kernel.settings, name))
        for way in (choices[start + 1 :], choices[:start][::-1]):
            for value in way:
                fit, own = tried(best.kernel.settings._replace(**{name: value}))
                if (gains := losses - own).mean() <= max(gains.std() / len(gains) ** 0.5, 1e-4):
                    break
                best, losses = fit, own
            if getattr(best.kernel.settings, name) != choices[start]:
                break
    return best


def can_be_right(labels: Indices, families: Indices) -> NDArray[np.bool_]:
    """Whether each sample's class has a label outside its family. If not, a fit that lacks it must get it wrong."""
    pairs = np.unique(np.stack([labels, families]), axis=1)
    return np.bincount(pairs[0], minlength=labels.max(initial=0) + 1)[labels] > 1


def _usual_settings(truth: Indices, samples: int) -> Settings:
    """The fewer the labels, and the more samples beside them, the more there is to gain from smoothing."""
    per_class, per_label = len(truth) / (truth.max() + 1), samples / len(truth)
    if per_class > 20 or per_label < 1.5:
        return Settings(0, 2, 0.03 if per_class > 20 else 0.1)
    return Settings(0.9 if per_class <= 2 and per_label >= 10 else 0.7 if per_label >= 3 else 0.5, 1, 0.1)
