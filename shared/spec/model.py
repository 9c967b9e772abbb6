"""The spec: all that decides a run."""

from typing import Any, Literal

from pydantic import Field

from retentia.shared.spec.base import Options
from retentia.shared.spec.data import DataOptions, Seed
from retentia.shared.spec.methods import AnyMethodOptions, EDSROptions
from retentia.shared.spec.objectives import AnyObjectiveOptions, SimSiamOptions
from retentia.shared.spec.training import AugmentOptions, EvaluationOptions, ModelOptions, TrainOptions


class Spec(Options):
    format: Literal[1] = 1
    """Raised when an option changes its meaning, so that stored specs can be upgraded."""
    seed: Seed = 0
    """Seeds the weights, the order of the data, the views and the method, each in a stream of its own."""
    data: DataOptions = DataOptions()
    method: AnyMethodOptions = Field(EDSROptions(), discriminator="name")
    objective: AnyObjectiveOptions = Field(SimSiamOptions(), discriminator="name")
    model: ModelOptions = ModelOptions()
    train: TrainOptions = TrainOptions()
    augment: AugmentOptions = AugmentOptions()
    evaluation: EvaluationOptions = EvaluationOptions()

    def flat(self) -> dict[str, Any]:
        """Every option under its dotted key."""
        groups = self.model_dump(mode="json", exclude={"format"})
        seed = groups.pop("seed")
        return {"seed": seed} | {f"{group}.{name}": v for group, values in groups.items() for name, v in values.items()}
