"""What every backbone has in common."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Backbone(nn.Module):
    """A chain of blocks, open so that PNN can link them, ending in a vector of `width` features."""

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
