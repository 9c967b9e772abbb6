"""The encoder, its heads, and its frozen copy."""

import copy
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval, fuse_linear_bn_eval
from torch.nn.utils.parametrize import is_parametrized

from retentia.worker.engine.hardware.device import layout_for
from retentia.worker.engine.networks.backbone import Backbone, fixed_weights


class Output(NamedTuple):
    """What the encoder makes of one view of a batch: a row per sample, in float32."""

    features: Tensor
    """The backbone's, which are scored."""
    z: Tensor
    """The projector's, which the objective sees; logits when it is supervised."""


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Puts the module in eval mode for a while, so that BatchNorm neither uses nor notes the batch's statistics."""
    if not module.training:
        yield
        return
    module.eval()
    try:
        yield
    finally:
        module.train()


def _allowing_one(module: nn.Module, batch: Tensor) -> AbstractContextManager[None]:
    """A batch of one has no statistics of its own, so BatchNorm must use its running ones."""
    return evaluating(module) if len(batch) == 1 else nullcontext()


class Head(nn.Sequential):
    """Two linear layers with BatchNorm and ReLU between, and BatchNorm after them if `normalised`.

    Heads return float32, so that losses are exact under any precision.
    """

    def __init__(self, inputs: int, hidden: int, outputs: int, normalised: bool = False) -> None:
        super().__init__(
            nn.Linear(inputs, hidden, bias=False),
            nn.BatchNorm1d(hidden),
            nn.ReLU(inplace=True),
            nn.Linear(hidden, outputs, bias=not normalised),
            *([nn.BatchNorm1d(outputs)] if normalised else []),
        )

    def forward(self, input: Tensor) -> Tensor:
        with _allowing_one(self, input):
            return super().forward(input).float()


class Encoder(nn.Module):
    """A `backbone`, whose features are scored, and the objective's `projector` after it. It gives an `Output`."""

    def __init__(self, backbone: Backbone, projector: nn.Module) -> None:
        super().__init__()
        self.backbone, self.projector = backbone, projector

    def forward(self, x: Tensor) -> Output:
        with _allowing_one(self, x):
            features = self.backbone(x)
        return Output(features.float(), self.projector(features).float())


Pass = Callable[[Encoder, Tensor], Output]
"""A way to put a batch through an encoder: as it is, or compiled."""


def plain_pass(encoder: Encoder, x: Tensor) -> Output:
    return encoder(x)


def _fold_batch_norms(module: nn.Module) -> None:
    """In eval mode a BatchNorm only scales and shifts, which the layer before it can do for nothing."""
    shared = fixed_weights(module)
    for chain in [chain for chain in module.modules() if isinstance(chain, nn.Sequential)]:
        for place, (layer, norm) in enumerate(pairwise(list(chain))):
            if is_parametrized(layer) or id(getattr(layer, "weight", None)) in shared:
                continue
            if isinstance(layer, nn.Conv2d) and type(norm) is nn.BatchNorm2d:
                chain[place], chain[place + 1] = fuse_conv_bn_eval(layer, norm), nn.Identity()
            elif isinstance(layer, nn.Linear) and type(norm) is nn.BatchNorm1d:
                chain[place], chain[place + 1] = fuse_linear_bn_eval(layer, norm), nn.Identity()


def _forget_folded(teacher: nn.Module, _: object) -> None:
    vars(teacher).pop("encoder", None)


class Teacher(nn.Module):
    """The encoder as it was when copied: no gradients, and always in eval mode. It shares a frozen base's weights.

    self.teacher = Teacher(self.encoder)                # in begin_task
    outputs = self.teacher(batch.views, self.encoder)   # an `Output` for each view
    """

    def __init__(self, student: Encoder, run: Pass = plain_pass) -> None:
        super().__init__()
        # Its state is the student's as it was, so a checkpoint finds that it has those tensors already.
        self.original, self._run = copy.deepcopy(student, fixed_weights(student)).eval().requires_grad_(False), run
        self.original.zero_grad()
        self.register_load_state_dict_post_hook(_forget_folded)

    @cached_property
    def encoder(self) -> Encoder:
        """`original` with its BatchNorms folded in, which is faster."""
        folded = copy.deepcopy(self.original, fixed_weights(self.original))
        _fold_batch_norms(folded)
        return folded.requires_grad_(False).to(memory_format=layout_for(next(folded.parameters()).device))

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    @torch.no_grad()
    def forward(self, views: list[Tensor], student: Encoder) -> list[Output]:
        """In eval mode samples do not affect each other, so one pass serves all views."""
        self.encoder.backbone.borrow_untrained(student.backbone)
        sizes = [len(view) for view in views]
        features, z = self._run(self.encoder, torch.cat(views))
        return [Output(*pair) for pair in zip(features.split(sizes), z.split(sizes), strict=True)]
