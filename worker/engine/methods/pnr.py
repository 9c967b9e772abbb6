"""Pseudo-negative regularisation (Cha et al., ICML 2024): CaSSLe, pushed away from the teacher's other view."""

from pydantic import Field

from retentia.shared.parts.groups import DistillationOptions
from retentia.worker.engine.methods.base import Losses
from retentia.worker.engine.methods.cassle import CaSSLe, mean
from retentia.worker.engine.networks.encoder import Output
from retentia.worker.engine.objectives.barlow import BarlowTwins
from retentia.worker.engine.objectives.base import cosine
from retentia.worker.engine.objectives.simclr import SimCLR


class PNR(CaSSLe, name="pnr", colour="#a6761d"):
    """CaSSLe, plus a push away from the previous encoder's other view."""

    needs_two_views = True
    shares_first_task = True

    class Options(DistillationOptions):
        repulsion: float | None = Field(None, ge=0, le=1000)
        """The weight of the push. Empty means 1 for Barlow Twins and 0.5 otherwise; SimCLR uses negatives instead."""

    options: Options

    def distil(self, present: list[Output], past: list[Output]) -> Losses:
        predicted, old = [self.to_past(output.z) for output in present], [output.z for output in past]
        views = list(zip(predicted, old, old[::-1], strict=True))
        if isinstance(self.objective, SimCLR):
            return {"distillation": mean([self.objective.contrast(p, same, other) for p, same, other in views])}
        if (weight := self.options.repulsion) is None:
            weight = 1 if isinstance(self.objective, BarlowTwins) else 0.5
        return {
            "distillation": mean([self.objective.align(p, same) for p, same, _ in views]),
            "repulsion": weight * mean([cosine(p, other) for p, _, other in views]),
        }
