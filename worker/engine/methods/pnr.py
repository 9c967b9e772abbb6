"""Pseudo-negative regularisation (Cha et al., ICML 2024): CaSSLe, pushed away from the teacher's other view."""

from retentia.shared.spec.methods import PNROptions
from retentia.worker.engine.methods.base import Losses
from retentia.worker.engine.methods.cassle import CaSSLe, mean
from retentia.worker.engine.networks.encoder import Output
from retentia.worker.engine.objectives.base import cosine
from retentia.worker.engine.objectives.simclr import SimCLR

_REPULSION = {"barlow": 1.0, "simsiam": 0.5}


class PNR(CaSSLe):
    options: PNROptions

    def distil(self, present: list[Output], past: list[Output]) -> Losses:
        predicted, old = [self.to_past(output.z) for output in present], [output.z for output in past]
        views = list(zip(predicted, old, old[::-1], strict=True))
        if isinstance(self.objective, SimCLR):
            return {"distillation": mean([self.objective.contrast(p, same, other) for p, same, other in views])}
        weight = _REPULSION[self.spec.objective.name] if self.options.repulsion is None else self.options.repulsion
        return {
            "distillation": mean([self.objective.align(p, same) for p, same, _ in views]),
            "repulsion": weight * mean([cosine(p, other) for p, _, other in views]),
        }
