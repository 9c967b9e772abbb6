"""What is asked of an experiment, over REST or in its file."""

from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, StringConstraints

from retentia.shared.schemas import Schema, Text, Values, storable
from retentia.shared.spec.data import Seed
from retentia.shared.spec.tuning import Tuning


def _with_storable_ranges(tuning: Tuning) -> Tuning:
    storable(tuning.ranges)
    return tuning


class ExperimentRequest(Schema):
    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={"examples": [{"preset": "demo", "grid": {"method.name": ["finetune", "edsr"]}}]},
    )

    name: Annotated[Text, StringConstraints(max_length=200)] | None = None
    preset: str = "demo"
    set: Values = {}
    """Options by dotted key, for every run that has them."""
    grid: Annotated[dict[str, list[Any]], AfterValidator(storable)] = {}
    """Each combination of these values is a run."""
    seeds: list[Seed] | None = None
    tune: Annotated[Tuning, AfterValidator(_with_storable_ranges)] | None = None
    """Tunes every row on a validation split first, and then runs its best over the seeds."""
