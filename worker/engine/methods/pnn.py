"""Progressive neural networks (Rusu et al., 2016): a new column per task, fed by the frozen earlier ones."""

from typing import Self

import torch
from torch import Tensor, nn

from retentia.shared.spec import Spec
from retentia.worker.engine.methods.base import Method
from retentia.worker.engine.networks import new_backbone
from retentia.worker.engine.networks.backbone import Backbone, pool
from retentia.worker.engine.sampling.samples import Samples
from retentia.worker.engine.sampling.schedule import Stage


class Column(nn.Module):
    def __init__(self, backbone: Backbone, earlier: int, spatial: bool) -> None:
        super().__init__()
        self.blocks = backbone.blocks
        self.laterals = nn.ModuleList(
            nn.Conv2d(earlier * width, width, 1, bias=False)
            if spatial
            else nn.Linear(earlier * width, width, bias=False)
            for width in (backbone.widths[:-1] if earlier else [])
        )

    def forward(self, x: Tensor, earlier: list[list[Tensor]]) -> list[Tensor]:
        """Each block's output. A block takes the one before it, from this column and from every earlier one."""
        outputs = [self.blocks[0](x)]
        for depth, block in enumerate(self.blocks[1:]):
            lateral = self.laterals[depth](torch.cat([column[depth] for column in earlier], dim=1)) if earlier else 0
            outputs.append(block(outputs[-1] + lateral))
        return outputs


class Columns(Backbone):
    """PNN's backbone, whose blocks are whole columns."""

    def forward(self, x: Tensor, last: int | None = None) -> Tensor:
        outputs: list[list[Tensor]] = []
        for column in self.blocks[: None if last is None else last + 1]:
            outputs.append(column(x, outputs))
        return pool(outputs[-1][-1])

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.blocks[:-1].eval()
        return self


class PNN(Method, name="pnn", colour="#7b68d9"):
    """Grows a new network for each task. Needs the task's identity."""

    needs_task_identity = True
    needs_own_backbone = True
    needs_own_past = True

    def __init__(self, spec: Spec, samples: Samples) -> None:
        super().__init__(spec, samples)
        first = self.encoder.backbone
        self.encoder.backbone = Columns([self._column(first, earlier=0)], first.widths)

    def begin_task(self, stage: Stage) -> None:
        if stage.index:
            columns = self.encoder.backbone.blocks.requires_grad_(False)
            columns.append(self._column(new_backbone(self.spec, self.samples.description), earlier=len(columns)))

    def features(self, x: Tensor, task: int) -> Tensor:
        """A task not yet learned is scored by the newest column."""
        return self.encoder.backbone(x, last=task)

    def answers(self, x: Tensor, features: Tensor, task: int) -> Tensor:
        return self.encoder.projector(self.features(x, task))

    def _column(self, backbone: Backbone, earlier: int) -> Column:
        return Column(backbone, earlier, spatial=len(self.samples.description.input_shape) > 1)
