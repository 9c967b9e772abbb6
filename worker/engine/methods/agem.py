"""Averaged gradient episodic memory (Chaudhry et al., ICLR 2019): no gradient may oppose the memory's."""

from numpy.random import Generator

from retentia.shared.parts.groups import ReplayOptions
from retentia.worker.engine.methods.base import Method, Step
from retentia.worker.engine.methods.vectors import add_to_gradients, flatten_gradients
from retentia.worker.engine.sampling.schedule import Stage


class AGEM(Method, name="agem", title="A-GEM", colour="#aa4499"):
    """Removes the part of each gradient that would hurt the memory."""

    needs_slot_per_task = True
    shares_first_task = True

    Options = ReplayOptions
    options: ReplayOptions

    def adjust_gradients(self, step: Step) -> None:
        if not len(self.memory):
            return
        slots = self.memory.draw(self.options.replay_batch, step.rng)
        reference = self.objective_gradient(self.view(self.memory.indices[slots], step.rng))
        opposition = flatten_gradients(self.trainable()).dot(reference).clamp(max=0)
        add_to_gradients(self.trainable(), -opposition / reference.dot(reference).clamp(min=1e-30) * reference)

    def end_task(self, stage: Stage, rng: Generator) -> None:
        share = self.trim_tasks()
        self.memory.append(rng.permutation(self.samples.tasks[stage.index].train)[:share])
