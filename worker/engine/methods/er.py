"""Experience replay (Chaudhry et al., 2019): stored samples join each batch."""

from retentia.shared.parts.groups import ReplayOptions
from retentia.worker.engine.methods.base import Method, Step
from retentia.worker.engine.sampling.samples import Input


class ER(Method, name="er", colour="#117733"):
    """Trains on new samples joined with some from a reservoir."""

    ranges = {"method.replay_batch": [16, 32, 64, 128]}

    Options = ReplayOptions
    options: ReplayOptions

    def inputs(self, step: Step) -> dict[str, Input]:
        return {"new": self.with_stored(step, self.options.replay_batch)}

    def after_step(self, step: Step) -> None:
        self.memory.offer(step.draw, step.rng)
