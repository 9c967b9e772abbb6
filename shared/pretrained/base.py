"""What is known of pretrained weights before they are loaded."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from retentia.shared.errors import InputError
from retentia.shared.spec.data import MAX_SIZE, USUAL_SIZE, Fitting

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
TRANSFORMERS, COMMIT = "hf", "[0-9a-f]{40}"


class Colours(BaseModel):
    """How pixels from 0 to 1 become a network's input."""

    mean: tuple[float, float, float] = IMAGENET_MEAN
    std: tuple[float, float, float] = IMAGENET_STD
    is_bgr: bool = False


class TextReading(BaseModel):
    """How a sentence encoder's makers take a text to its tokens, and their outputs to one vector."""

    pooling: Literal["mean", "cls", "max", "lasttoken"]
    prefix: str
    max_tokens: int
    lowers: bool


class Architecture(BaseModel):
    """All that it takes to build a network with no weights."""

    network: str
    """hf, timm/NAME or torchvision/NAME; or the name of a backbone that was trained here."""
    config: dict[str, Any] = {}
    """Transformers' own; or the `model` and `backbone` options of one that was trained here."""
    size: int = USUAL_SIZE
    """The side of the images that it was made for."""
    step: int | None = 1
    """It takes any side that is a multiple of this. None means only its own."""
    mean: tuple[float, float, float] = IMAGENET_MEAN
    std: tuple[float, float, float] = IMAGENET_STD
    own_colours: Colours | None = None
    """Its makers', which go with its own pooling. A run of format 1 has none: it takes `mean`, `std` and token 0."""
    fitting: Fitting | None = None
    """How its makers bring an image to its size; None where nothing says."""
    text: TextReading | None = None
    """Only a sentence encoder has it."""

    @property
    def modality(self) -> str:
        return "text" if self.text else "images"

    @property
    def colours(self) -> Colours:
        return self.own_colours or Colours(mean=self.mean, std=self.std)


class Base(BaseModel):
    name: str
    """As in `model.backbone`."""
    architecture: Architecture
    files: list[Path] = []
    """Of safetensors. There are none where a library fetches them, or until they have been downloaded."""
    is_export: bool = False
    """The file is a run's encoder.safetensors."""
    revision: str | None = Field(None, pattern=f"^{COMMIT}$")
    """The hub's commit that the weights are from."""

    def check_size(self, size: int) -> None:
        own, step = self.architecture.size, self.architecture.step
        if size > MAX_SIZE:
            raise InputError("data.size", f"{self.name} was made for {size} pixels. Set {MAX_SIZE} or fewer.")
        if step is None and size != own:
            raise InputError("data.size", f"{self.name} takes only images of {own} pixels, not {size}. Use {own}.")
        if step and size % step:
            nearest = [side for side in (size // step * step, size // step * step + step) if 8 <= side <= MAX_SIZE]
            others = " or ".join(str(side) for side in nearest if side != own)
            raise InputError(
                "data.size",
                f"{self.name} cuts images into patches of {step} pixels, so the size must be a multiple of that, and "
                f"{size} is not. Use its own size, {own}{others and f', or {others}'}.",
            )


def backbone_error(message: str) -> InputError:
    return InputError("model.backbone", message)
