"""The ways to look inside a run, with their options. Each is a job that leaves a result and perhaps files."""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from retentia.shared.spec.base import Options
from retentia.shared.spec.data import Source

RESULT = "result.json"


class MapOptions(Options):
    """A 2-D map of the embeddings after each task, with each sample's nearest neighbours."""

    kind: Literal["map"] = "map"
    samples: int = Field(800, ge=10, le=3000)


class SelectorsOptions(Options):
    """What each selector would have stored of each task: entropy, coverage and class balance."""

    kind: Literal["selectors"] = "selectors"


class TransferOptions(Options):
    """kNN, after each task, on images that the run never saw."""

    kind: Literal["transfer"] = "transfer"
    sources: list[Source] = Field(min_length=1, max_length=10)
    per_class: int = Field(200, ge=1, le=100_000)
    """The most training images, and the most test images, to take of each class."""


class FeaturesOptions(Options):
    """One block's feature maps for one image, after each task."""

    kind: Literal["features"] = "features"
    block: int = Field(2, ge=1, le=100)
    sample: int | None = Field(None, ge=0, lt=2**31)
    """Its index. Empty takes the first task's first test image."""


class LandscapeOptions(Options):
    """The first task's loss around the weights, at its end and at the run's."""

    kind: Literal["landscape"] = "landscape"
    points: int = Field(11, ge=3, le=51)
    """Along each side of the grid."""


class CKAOptions(Options):
    """How alike the encoders after any two tasks are, by linear centred kernel alignment."""

    kind: Literal["cka"] = "cka"


class ExportOptions(Options):
    """The encoder as safetensors and as a torch.export program, and the embeddings as Parquet."""

    kind: Literal["export"] = "export"


AnalysisOptions = Annotated[
    MapOptions | SelectorsOptions | TransferOptions | FeaturesOptions | LandscapeOptions | CKAOptions | ExportOptions,
    Field(discriminator="kind"),
]
ANALYSIS_OPTIONS: TypeAdapter[AnalysisOptions] = TypeAdapter(AnalysisOptions)
NEED_IMAGES = ("transfer", "features")
