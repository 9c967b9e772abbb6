"""The rival in PuriDivER's paper (Bang et al., CVPR 2022), which calls it RSV."""

from dataclasses import replace

from pydantic import Field

from retentia.shared.parts.groups import MemoryOptions
from retentia.worker.engine.methods.base import Method, Step
from retentia.worker.engine.sampling.schedule import StagePlan


class Reservoir(Method, name="reservoir", colour="#8c6d5a"):
    """Sees each sample once, with no replay, keeps a uniform sample of them, and after each task trains on that."""

    needs_common_columns = True

    class Options(MemoryOptions):
        memory_epochs: int = Field(255, ge=0, le=100_000)
        """Passes over the memory after each task's stream. The stream is seen once, whatever train.epochs."""

    options: Options

    def plan_stages(self, tasks: int) -> list[StagePlan]:
        epochs = self.options.memory_epochs
        return [replace(plan, online=True, rehearsals=epochs) for plan in super().plan_stages(tasks)]

    def after_step(self, step: Step) -> None:
        self.memory.offer(step.draw, step.rng)
