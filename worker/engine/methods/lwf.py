"""Learning without forgetting (Li and Hoiem, ECCV 2016): on new samples, the old classes' outputs stay as they were."""

from pydantic import Field
from torch.nn.functional import cross_entropy

from retentia.shared.parts.groups import DistillationOptions
from retentia.shared.spec.tuning import AROUND_THE_PRESET
from retentia.worker.engine.methods.base import Losses, Step
from retentia.worker.engine.methods.class_incremental import ClassIncremental
from retentia.worker.engine.networks.encoder import Teacher
from retentia.worker.engine.sampling.schedule import Stage


class LwF(ClassIncremental, name="lwf", colour="#b8860b"):
    """Holds the softmax over the old classes to the previous network's, with no memory."""

    has_teacher = True
    shares_first_task = True
    ranges = {"method.distillation_weight": AROUND_THE_PRESET}

    class Options(DistillationOptions):
        temperature: float = Field(2, ge=0.01, le=100)
        """Divides both networks' logits before the softmax."""

    options: Options

    def begin_task(self, stage: Stage) -> None:
        super().begin_task(stage)
        self.teacher = Teacher(self.encoder, self.forward_pass) if stage.index else None

    def losses(self, step: Step) -> Losses:
        losses = super().losses(step)
        if self.teacher:
            present, past = (
                (output.z / self.options.temperature).masked_fill(~self.earlier_classes, -1e9)
                for (output,) in (step.outputs["new"], self.teacher(step.batch.views, self.encoder))
            )
            losses["distillation"] = self.options.distillation_weight * cross_entropy(present, past.softmax(dim=1))
        return losses
