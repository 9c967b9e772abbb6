"""Linear centred kernel alignment (Kornblith et al., ICML 2019) between the encoders after each task."""

from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from retentia.worker.engine.analysis.base import Analysis
from retentia.worker.engine.analysis.history import History

_SAMPLES = 1000


class CKA(Analysis, name="cka"):
    """How alike the encoders after any two tasks are, by linear centred kernel alignment."""

    def run(self, history: History, out: Path) -> dict[str, Any]:
        indices = history.draw(_SAMPLES, np.random.default_rng(0), held_out=True)
        features = [history.features(indices) for _ in history.visit()]
        return {"samples": len(indices), "cka": [[linear_cka(a, b) for b in features] for a in features]}


def linear_cka(a: Tensor, b: Tensor) -> float | None:
    """The likeness of two sets of features, from 0 to 1; None if either gives every sample the same."""
    a, b = a - a.mean(dim=0), b - b.mean(dim=0)
    scale = float((a.T @ a).norm() * (b.T @ b).norm())
    return min(1, float((a.T @ b).square().sum()) / scale) if scale > 1e-16 else None
