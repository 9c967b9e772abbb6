"""DER++ (Buzzega et al., NeurIPS 2020): stored samples are held to their stored logits, and to their labels."""

from pydantic import Field

from retentia.shared.spec.tuning import AROUND_THE_PRESET
from retentia.worker.engine.methods.base import Losses, Step
from retentia.worker.engine.methods.der import DER
from retentia.worker.engine.sampling.samples import Input


class DERPlusPlus(DER, name="derpp", title="DER++", colour="#6b6b00"):
    """DER, with the cross-entropy on a second draw from the memory."""

    needs_objective = "supervised"
    ranges = {"method.label_weight": AROUND_THE_PRESET}

    class Options(DER.Options):
        label_weight: float = Field(0.5, ge=0, le=1000)
        """The weight of the cross-entropy on stored samples, β in the paper."""

    options: Options

    def inputs(self, step: Step) -> dict[str, Input]:
        inputs = super().inputs(step)
        if len(self.memory):
            stored = self.memory.indices[self.memory.draw(self.options.replay_batch, step.rng)]
            inputs["labelled"] = self.view(stored, step.rng)
        return inputs

    def losses(self, step: Step) -> Losses:
        losses = super().losses(step)
        if batch := step.inputs.get("labelled"):
            losses["labels"] = self.options.label_weight * self.objective_loss(batch, step.outputs["labelled"])
        return losses
