"""The spec: all that decides a run."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, Field, field_validator, model_validator

from retentia.shared.parts.catalog import CHOSEN_BY, Kind, any_options
from retentia.shared.parts.groups import MethodOptions, ObjectiveOptions
from retentia.shared.parts.options import Options
from retentia.shared.spec.data import OF_FORMAT_1, DataOptions, Seed
from retentia.shared.spec.training import AugmentOptions, EvaluationOptions, ModelOptions, TrainOptions

if TYPE_CHECKING:
    AnyMethodOptions = MethodOptions
    AnyObjectiveOptions = ObjectiveOptions
else:
    AnyMethodOptions, AnyObjectiveOptions = any_options("method"), any_options("objective")


class Spec(Options):
    """Every option of one run, by group. `resolve` makes one from a preset and dotted keys."""

    format: Literal[1, 2, 3] = 3
    """Raised when the same options would give another run. A stored run keeps its own, and goes on as it was made."""
    seed: Seed = 0
    """Seeds the weights, the order of the data, the views and the method, each in a stream of its own."""
    data: DataOptions = DataOptions()
    method: AnyMethodOptions = Field(default_factory=lambda: {"name": "edsr"}, validate_default=True)
    objective: AnyObjectiveOptions = Field(default_factory=lambda: {"name": "simsiam"}, validate_default=True)
    model: ModelOptions = ModelOptions()
    train: TrainOptions = TrainOptions()
    augment: AugmentOptions = AugmentOptions()
    evaluation: EvaluationOptions = EvaluationOptions()
    selector: dict[str, Any] = Field({})
    """The options of `method.selector`, if it has any."""
    backbone: dict[str, Any] = Field({})
    """The same for `model.backbone`."""
    source: dict[str, Any] = Field({})
    """The same for `data.source`."""
    score: dict[str, Any] = Field({})
    """The same for `evaluation.protocol`."""

    @field_validator(*CHOSEN_BY, mode="before")
    @classmethod
    def _as_plain_values(cls, options: Any) -> Any:
        """Takes a part's own `Options` as plain values, so that the spec needs none of the part's code."""
        return options.model_dump(mode="json") if isinstance(options, BaseModel) else options

    @model_validator(mode="before")
    @classmethod
    def _as_it_was_made(cls, stored: Any) -> Any:
        """A spec of format 1 lacks the later options, and had what are not their defaults."""
        if isinstance(stored, dict) and stored.get("format") == 1 and isinstance(data := stored.get("data"), dict):
            return stored | {"data": OF_FORMAT_1 | data}
        return stored

    def __reduce__(self) -> tuple[Any, ...]:
        """The classes of its parts' options are made as they are needed, so pickle cannot find them by name."""
        return type(self).model_validate, (self.model_dump(),)

    def flat(self) -> dict[str, Any]:
        """Every option under its dotted key."""
        groups = self.model_dump(mode="json", exclude={"format"})
        seed = groups.pop("seed")
        return {"seed": seed} | {f"{group}.{name}": v for group, values in groups.items() for name, v in values.items()}

    def part_names(self) -> list[tuple[Kind, str]]:
        """The kind and name of each part that it uses. Its sources are among them, though most are paths."""
        flat = self.flat()
        chosen = [(kind, flat[key]) for kind, key in CHOSEN_BY.items() if key in flat and kind != "source"]
        return [*chosen, *(("source", source) for source in self.data.sources)]
