"""What every backbone has in common."""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from retentia.shared.data.description import DataDescription
from retentia.shared.footprint import Size
from retentia.shared.spec.training import ModelOptions
from retentia.worker.engine.plugins.parts import Part

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Backbone(nn.Module, Part):
    """The network whose features are scored. To add one, give a subclass a name and a `build`:

        class Linear(retentia.Backbone, name="linear"):
            @classmethod
            def build(cls, options, model, data):
                return nn.Sequential(nn.Flatten(), nn.Linear(math.prod(data.input_shape), 64))

    An instance is a chain of blocks, open so that PNN can link them, ending in a vector of `width` features.
    """

    kind = "backbone"
    declared = ("modality", "is_chain", "examples", "size")
    modality: ClassVar[str] = "images"
    """Or "tables"."""
    is_chain: ClassVar[bool] = False
    """Whether `build` gives a `Backbone` of several blocks, between which PNN can put its links."""
    examples: ClassVar[tuple[str, ...]] = ()
    """Makes it stand for a library, whose networks go by NAME/NETWORK as these do."""
    size: ClassVar[Size | None] = None
    """For the estimate of a run's disk."""

    @classmethod
    def build(cls, options: Any, model: ModelOptions, data: DataDescription) -> nn.Module:
        """A fresh network, whose random weights come from torch's own generator, which has been seeded.

        It gets floats of N × `data.input_shape`, images from 0 to 1. It gives N × features, or N × features × H × W,
        which is then averaged. `options` are this class's own, and `model` holds the run's `model.` options.
        """
        raise NotImplementedError

    def __init__(self, blocks: Sequence[nn.Module], widths: Sequence[int]) -> None:
        super().__init__()
        self.blocks, self.widths, self.width = nn.ModuleList(blocks), list(widths), widths[-1]

    def forward(self, x: Tensor) -> Tensor:
        for block in self.blocks:
            x = block(x)
        return pool(x)

    def borrow_untrained(self, student: "Backbone") -> None:
        """As a teacher, takes from the student whatever the new task needs and no earlier one trained."""


def pool(x: Tensor) -> Tensor:
    return x.mean(dim=(2, 3)) if x.ndim == 4 else x


class Standardise(nn.Module):
    """Part of the network, so that saved weights take plain images from 0 to 1."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float] = IMAGENET_MEAN, std: Sequence[float] = IMAGENET_STD) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(std).view(1, 3, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return torch.addcmul(-self.mean / self.std, images, 1 / self.std).contiguous(memory_format=torch.channels_last)
