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
        rows, columns = self._weights([torch.arange(length).float() for length in images.shape[1:3]])
        return (rows @ images.permute(0, 3, 1, 2).float() @ columns.T).round().clamp(0, 255) / 255

    def _weights(self, places: list[Tensor]) -> list[Tensor]:
        """For each axis, size × length: how much of each of the image's pixels goes into each of the square's.

        A program has no branch on its input's shape, so the lengths are tensors too. Exporting takes its time for each
        operation, so both axes and all four taps go through each at once.
        """
        length = torch.stack([one.max() for one in places])[:, None, None] + 1
        side = length if self.how.squash else length.max() if self.how.pad else length.min()
        taken = torch.minimum(length, side)
        filled = (taken * self.size / side).round().clamp(min=1)
        target = torch.arange(self._kept.start, self._kept.stop).float()[:, None] - ((self.size - filled) / 2).floor()
        ratio, skipped = taken / filled, ((length - taken) / 2).floor()
        centre = (target + 0.5) * ratio - 0.5
        taps = centre.floor() + torch.arange(-1, 3).float()
        # A pixel is the mean of one span of the image where that shrinks, and else a blend of four pixels.
        tapped, shrinks = torch.minimum(taps.clamp(min=0), taken - 1), side > self.size
        starts = torch.where(shrinks, target * ratio, tapped)
        ends = torch.where(shrinks, (target + 1) * ratio, tapped + 1)
        shares = torch.where(shrinks, 0.25 / ratio, self._kernel((taps - centre).abs()))
        shares = shares * ((target >= 0) & (target < filled)).float()
        spans = zip(places, skipped, starts[..., None], ends[..., None], shares[:, :, None], strict=True)
        return [(share @ _overlap(start, end, place - first))[:, 0] for place, first, start, end, share in spans]

    def _kernel(self, distance: Tensor) -> Tensor:
        if not self.how.cubic:
            return (1 - distance).clamp(min=0)
        near = ((_CUBIC + 2) * distance - (_CUBIC + 3)) * distance * distance + 1
        return torch.where(distance <= 1, near, _CUBIC * (distance - 1) * (distance - 2) * (distance - 2))


def _overlap(start: Tensor, end: Tensor, pixels: Tensor) -> Tensor:
    return (torch.minimum(end, pixels + 1) - torch.maximum(start, pixels)).clamp(min=0)
