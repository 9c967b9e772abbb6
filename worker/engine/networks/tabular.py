"""The backbone for tables."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from retentia.shared.data.dataset import Indices
from retentia.shared.data.description import DataDescription
from retentia.shared.data.footprint import Size
from retentia.shared.spec.training import ModelOptions
from retentia.worker.engine.networks.backbone import Backbone


class FirstLayers(nn.Module):
    """A linear layer per table, side by side; the slot that marks a row's table acts as that layer's bias."""

    slot_table: Tensor
    markers: Tensor
    trained: Tensor

    def __init__(self, slot_table: Indices, width: int, late_slots: int = 0) -> None:
        """A model's `late_slots` are drawn apart, so that a seed gives all other weights as it did without them."""
        super().__init__()
        self.register_buffer("slot_table", torch.tensor(slot_table))
        inputs = self.slot_table.bincount()
        self.register_buffer("markers", inputs.cumsum(0) - inputs)
        self.register_buffer("trained", torch.zeros(len(inputs), dtype=torch.bool))
        late = torch.tensor(np.random.default_rng(0).random((late_slots, width), np.float32).T)
        draws = torch.cat([torch.rand(width, len(slot_table) - late_slots), late], dim=1)
        self.weight = nn.Parameter((2 * draws - 1) / (inputs[self.slot_table] - late_slots).sqrt())

    def forward(self, rows: Tensor) -> Tensor:
        if self.training:
            self.trained |= rows[:, self.markers].any(dim=0)
        return nn.functional.linear(rows, self.weight)


class TableBackbone(Backbone, name="mlp", title="MLP"):
    """A first layer for each table, then `model.depth` layers that all tables share."""

    modality = "tables"
    is_chain = True
    size = Size(weights_per_layer_and_width_squared=1, features_per_width=1)

    @classmethod
    def build(cls, options: Any, model: ModelOptions, data: DataDescription) -> Backbone:
        assert data.encoding
        return cls(data.encoding.slot_table, model.width, model.depth, data.encoding.late_slots)

    def __init__(self, slot_table: Indices, width: int, depth: int, late_slots: int = 0) -> None:
        shared = [nn.Sequential(nn.ReLU(), nn.Linear(width, width)) for _ in range(depth)]
        super().__init__([FirstLayers(slot_table, width, late_slots), *shared], [width] * (1 + depth))

    @torch.no_grad()
    def borrow_untrained(self, student: Backbone) -> None:
        own, theirs = self.blocks[0], student.blocks[0]
        assert isinstance(own, FirstLayers)
        assert isinstance(theirs, FirstLayers)
        own.weight.copy_(torch.where(own.trained[own.slot_table], own.weight, theirs.weight))
