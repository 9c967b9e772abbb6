"""Views of table rows: a row, and its corruption."""

import torch
from numpy.random import Generator
from torch import Tensor

from retentia.shared.data.tables.encoding import NO_SLOT, Encoding
from retentia.worker.engine.augment.host import all_on_device


class RowViews:
    def __init__(self, encoding: Encoding, corruption: float, by_quantile: bool, device: torch.device) -> None:
        self._corruption, self._by_quantile = corruption, by_quantile
        self._knots, self._levels = (torch.from_numpy(a).float().to(device) for a in (encoding.knots, encoding.levels))
        self._first_slot = torch.from_numpy(encoding.first_slot).to(device)
        self._is_category = torch.from_numpy(encoding.is_category).to(device)
        self._width = len(encoding.slot_table)
        self._markers = self._first_slot[:, 0] + torch.arange(len(self._first_slot), device=device)
        self._places = None if encoding.places is None else torch.from_numpy(encoding.places).to(device)

    def clean(self, samples: Tensor) -> Tensor:
        return self._expanded(self._normal_scores(samples) if self._by_quantile else samples)

    def _normal_scores(self, samples: Tensor) -> Tensor:
        table = samples[:, 0].long()
        knots, levels = self._knots[table], self._levels[table]
        upper = (knots < samples[..., None]).sum(2, keepdim=True).clamp(1, knots.shape[2] - 1)  # ONNX cannot search.
        left, right, low, high = (line.gather(2, at)[..., 0] for line in (knots, levels) for at in (upper - 1, upper))
        scores = low.lerp(high, ((samples - left) / (right - left).clamp(min=1e-12)).clamp(0, 1))
        return torch.where(self._is_category[table], samples, scores)

    def _expanded(self, samples: Tensor) -> Tensor:
        table = samples[:, 0].long()
        is_category = self._is_category[table]
        slots = self._first_slot[table] + torch.where(is_category, samples, 0).long()
        values = torch.where(is_category, 1, samples)
        if self._places is not None:
            slots = self._places[slots]
            slots, values = slots.clamp(min=0), torch.where(slots == NO_SLOT, 0, values)
        return samples.new_zeros(samples.shape[0], self._width).scatter_add_(1, slots, values)

    def raw(self, samples: Tensor) -> Tensor:
        return self._expanded(samples).index_fill_(1, self._markers, 0)

    def training(self, samples: Tensor, count: int, rng: Generator) -> list[Tensor]:
        """A lone view is the row itself."""
        return [self.clean(samples), *(self.replay(samples, rng) for _ in range(count - 1))]

    def replay(self, samples: Tensor, rng: Generator) -> Tensor:
        return self.clean(self.corrupt(samples, rng))

    def corrupt(self, samples: Tensor, rng: Generator) -> Tensor:
        """Cells come from random rows of the same table in this batch, so replay never reads an old task's data."""
        table = samples[:, :1].contiguous()
        in_order, order = table[:, 0].sort(stable=True)
        first, end = torch.searchsorted(in_order, table), torch.searchsorted(in_order, table, right=True)
        draws = rng.integers(2**31, size=samples.shape), rng.random(samples.shape) < self._corruption
        offsets, replaced = all_on_device(draws, samples)
        donor = order[first + offsets % (end - first)]
        return torch.where(replaced, samples.gather(0, donor), samples)
