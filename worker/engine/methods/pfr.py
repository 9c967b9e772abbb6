"""Projected functional regularisation (Gomez-Villa et al., CVPR workshops 2022): CaSSLe on the backbone."""

from retentia.worker.engine.methods.base import Losses
from retentia.worker.engine.methods.cassle import CaSSLe, mean
from retentia.worker.engine.networks.encoder import Output
from retentia.worker.engine.objectives.base import cosine


class PFR(CaSSLe, name="pfr", colour="#cc6677"):
    """Like CaSSLe, on the backbone's features."""

    shares_first_task = True

    def distilled_width(self) -> int:
        return self.encoder.backbone.width

    def distil(self, present: list[Output], past: list[Output]) -> Losses:
        pairs = zip(present, past, strict=True)
        return {"distillation": mean([-cosine(self.to_past(new.features), old.features) for new, old in pairs])}
