"""CaSSLe (Fini et al., CVPR 2022): the old embedding must stay predictable from the new one."""

import torch
from torch import Tensor

from retentia.shared.parts.groups import DistillationOptions
from retentia.shared.spec import Spec
from retentia.shared.spec.tuning import AROUND_THE_PRESET
from retentia.worker.engine.methods.base import Losses, Method, Step
from retentia.worker.engine.networks.encoder import Head, Output, Teacher
from retentia.worker.engine.sampling.samples import Samples
from retentia.worker.engine.sampling.schedule import Stage


class CaSSLe(Method, name="cassle", colour="#e69f00"):
    """Keeps the previous encoder's embeddings predictable from the new ones."""

    taken_over = (*Method.taken_over, "to_past.")
    has_teacher = True
    shares_first_task = True
    ranges = {"method.distillation_weight": AROUND_THE_PRESET}

    Options = DistillationOptions
    options: DistillationOptions

    def __init__(self, spec: Spec, samples: Samples) -> None:
        super().__init__(spec, samples)
        self.to_past = Head(self.distilled_width(), spec.model.embedding, self.distilled_width())
        self.teacher: Teacher | None = None

    def distilled_width(self) -> int:
        """The width that `to_past`, the trained head from the present to the past, takes and gives."""
        return self.objective.width

    def begin_task(self, stage: Stage) -> None:
        if stage.index:
            self.teacher = Teacher(self.encoder, self.forward_pass)

    def losses(self, step: Step) -> Losses:
        losses = super().losses(step)
        if self.teacher:
            past = self.teacher(step.inputs["new"].views, self.encoder)
            terms = self.distil(step.outputs["new"], past)
            losses |= {name: self.options.distillation_weight * term for name, term in terms.items()}
        return losses

    def distil(self, present: list[Output], past: list[Output]) -> Losses:
        """The terms that hold the encoder's outputs to the teacher's, given each one's for the same views.

        It is called from the second task on, and each term is weighted by `distillation_weight`.
        """
        pairs = zip(present, past, strict=True)
        return {"distillation": mean([self.objective.align(self.to_past(new.z), old.z) for new, old in pairs])}


def mean(terms: list[Tensor]) -> Tensor:
    return torch.stack(terms).mean()
