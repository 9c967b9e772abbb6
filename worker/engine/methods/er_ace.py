"""Experience replay with asymmetric cross-entropy (Caccia et al., ICLR 2022)."""

from retentia.shared.parts.groups import ReplayOptions
from retentia.worker.engine.methods.base import Losses, Step
from retentia.worker.engine.methods.class_incremental import ClassIncremental, cross_entropy_among
from retentia.worker.engine.sampling.samples import Input


class ERACE(ClassIncremental, name="er-ace", title="ER-ACE", colour="#2aa876"):
    """ER in which new samples do not push down the earlier classes; only replayed ones weigh old against new."""

    ranges = {"method.replay_batch": [16, 32, 64, 128]}

    Options = ReplayOptions
    options: ReplayOptions

    def inputs(self, step: Step) -> dict[str, Input]:
        stored = self.memory.indices[self.memory.draw(self.options.replay_batch, step.rng)]
        return super().inputs(step) | ({"replay": self.view(stored, step.rng)} if len(stored) else {})

    def losses(self, step: Step) -> Losses:
        losses = {"objective": cross_entropy_among(~self.earlier_classes, step.outputs["new"][0].z, step.batch.targets)}
        if batch := step.inputs.get("replay"):
            losses["replay"] = self.objective_loss(batch, step.outputs["replay"])
        return losses

    def after_step(self, step: Step) -> None:
        self.memory.offer(step.draw, step.rng)
