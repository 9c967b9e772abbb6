"""A method in one file: hold the backbone's features to those that the last task left."""

from torch.nn.functional import mse_loss

import retentia


class Anchored(retentia.Method, name="anchored"):
    """Pulls each sample's features towards those that the previous encoder gives it."""

    class Options(retentia.Options):
        strength: float = retentia.Field(1, ge=0, le=1000)
        """The weight of the pull; 0 turns it off."""

    ranges = {"method.strength": retentia.Range(low=0.1, high=100, log=True)}  # For tuning.

    options: Options
    teacher: retentia.Teacher | None

    def begin_task(self, stage: retentia.Stage) -> None:
        self.teacher = retentia.Teacher(self.encoder) if stage.index else None

    def losses(self, step: retentia.Step) -> retentia.Losses:
        losses = super().losses(step)
        if self.teacher and self.options.strength:
            past = self.teacher(step.inputs["new"].views, self.encoder)
            pulls = [mse_loss(now.features, then.features) for now, then in zip(step.outputs["new"], past, strict=True)]
            losses["anchor"] = self.options.strength * sum(pulls) / len(pulls)
        return losses
