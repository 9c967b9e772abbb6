"""The first task's loss on a plane through the weights, with filter-normalised directions (Li et al., 2018)."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from retentia.shared.parts.groups import BaseAnalysisOptions
from retentia.worker.engine.analysis.base import Analysis
from retentia.worker.engine.analysis.history import History

_SAMPLES = 128


class Landscape(Analysis, name="landscape", title="Loss landscape"):
    """The first task's loss around the weights, at its end and at the run's."""

    class Options(BaseAnalysisOptions):
        points: int = Field(11, ge=3, le=51)
        """Along each side of the grid."""

    options: Options

    def run(self, history: History, out: Path) -> dict[str, Any]:
        method, rng = history.method, np.random.default_rng(0)
        batch = method.view(rng.permutation(history.samples.tasks[0].train)[:_SAMPLES], rng)
        steps, surfaces = np.linspace(-1, 1, self.options.points).tolist(), []
        for stage in history.visit(sorted({1, history.last})):
            weights = [weight for weight in method.encoder.parameters() if weight.ndim > 1]  # Not biases or BatchNorm.
            centre, generator = [weight.clone() for weight in weights], torch.Generator().manual_seed(0)
            across, down = ([random_direction(weight, generator) for weight in weights] for _ in range(2))
            losses = np.empty((len(steps), len(steps)))
            for row, column in np.ndindex(losses.shape):
                history.report(f"{history.names[stage]}: row {row + 1} of {len(steps)}")
                for weight, start, x, y in zip(weights, centre, across, down, strict=True):
                    weight.copy_(start + steps[column] * x + steps[row] * y)
                losses[row, column] = float(method.objective_loss(batch, method.encode(batch)))
            surfaces.append({"stage": stage, "losses": np.where(np.isfinite(losses), losses, None).tolist()})  # type: ignore[call-overload]
        return {"steps": steps, "surfaces": surfaces}


def random_direction(weight: Tensor, generator: torch.Generator) -> Tensor:
    """A direction whose filters are as long as the weight's own, so that surfaces compare at any scale."""
    direction = torch.randn(weight.shape, generator=generator).to(weight.device)
    ratio = weight.flatten(1).norm(dim=1) / direction.flatten(1).norm(dim=1)
    return direction * ratio.view(-1, *[1] * (weight.ndim - 1))
