"""`resizing.fit` as a network, so that an exported encoder prepares images as its training did."""

import torch
from torch import Tensor, nn

from retentia.shared.spec.data import Fitting

_CUBIC = -0.75  # OpenCV's.


class Fit(nn.Module):
    """Takes uint8 RGB of any one size, N × H × W × 3, to N × 3 × size × size from 0 to 1, by two products."""

    def __init__(self, size: int, how: Fitting) -> None:
        super().__init__()
        self.size, self.how = how.outer(size), how
        self._kept = slice((self.size - size) // 2, (self.size - size) // 2 + size)

    def forward(self, images: Tensor) -> Tensor:
        # A program has no branch on its input's shape, so the lengths are tensors too.
        places = [torch.arange(length).float() for length in images.shape[1:3]]
        height, width = (one.max() + 1 for one in places)
        side = torch.maximum(height, width) if self.how.pad else torch.minimum(height, width)
        rows, columns = (self._weights(one, one.max() + 1 if self.how.squash else side)[self._kept] for one in places)
        return (rows @ images.permute(0, 3, 1, 2).float() @ columns.T).round().clamp(0, 255) / 255

    def _weights(self, places: Tensor, side: Tensor) -> Tensor:
        """size × length: how much of each of the image's pixels goes into each of the square's."""
        length = places.max() + 1
        taken = torch.minimum(length, side)
        filled = (taken * self.size / side).round().clamp(min=1)
        source = places - ((length - taken) / 2).floor()
        target = (torch.arange(self.size).float() - ((self.size - filled) / 2).floor())[:, None]
        ratio = taken / filled
        covered = (torch.minimum((target + 1) * ratio, source + 1) - torch.maximum(target * ratio, source)).clamp(min=0)
        centre, enlarged = (target + 0.5) * ratio - 0.5, torch.zeros_like(covered)
        for offset in (-1, 0, 1, 2):
            tap = centre.floor() + offset
            is_tapped = torch.minimum(tap.clamp(min=0), taken - 1) == source
            enlarged = enlarged + is_tapped.float() * self._kernel((tap - centre).abs())
        inside = ((target >= 0) & (target < filled)).float()
        return torch.where(side > self.size, covered / ratio, enlarged) * inside

    def _kernel(self, distance: Tensor) -> Tensor:
        if not self.how.cubic:
            return (1 - distance).clamp(min=0)
        near = ((_CUBIC + 2) * distance - (_CUBIC + 3)) * distance * distance + 1
        return torch.where(distance <= 1, near, _CUBIC * (distance - 1) * (distance - 2) * (distance - 2))
