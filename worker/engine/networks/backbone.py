"""What every backbone has in common."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from retentia.shared.data.description import DataDescription
from retentia.shared.data.footprint import Size
from retentia.shared.pretrained.base import IMAGENET_MEAN, IMAGENET_STD, backbone_error
from retentia.shared.results.result import BaseFacts
from retentia.shared.spec.training import ModelOptions
from retentia.worker.engine.hardware.device import layout_for
from retentia.worker.engine.plugins.parts import Part

_BASE_HASH = "base_hash"


class Backbone(nn.Module, Part):
    """The network whose features are scored. To add one, give a subclass a name and a `build`:

        class Linear(retentia.Backbone, name="linear"):
            @classmethod
            def build(cls, options, model, data):
                return nn.Sequential(nn.Flatten(), nn.Linear(math.prod(data.input_shape), 64))

    An instance is a chain of blocks, open so that PNN can link them, ending in a vector of `width` features.
    """

    kind = "backbone"
    declared = ("modality", "other_modalities", "is_chain", "examples", "form", "reads_paths", "is_pretrained", "size")
    modality: ClassVar[str] = "images"
    """What it takes: "images", "tables", "text", "vectors", or a plug-in's modality."""
    other_modalities: ClassVar[tuple[str, ...]] = ()
    """Those that it takes where `data.modality` says so."""
    is_chain: ClassVar[bool] = False
    """Whether `build` gives a `Backbone` of several blocks, between which PNN can put its links."""
    examples: ClassVar[tuple[str, ...]] = ()
    """Makes it stand for a library, whose networks go by NAME/NETWORK as these do."""
    form: ClassVar[str | None] = None
    """How those names are written, if not as NAME/NETWORK."""
    reads_paths: ClassVar[bool] = False
    is_pretrained: ClassVar[bool] = False
    """`build` gives the same trained weights every time. Those that stay frozen are then not saved with a run."""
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
        self.base: BaseFacts | None = None
        """What it was loaded from."""
        self._fixed: frozenset[str] = frozenset()

    def forward(self, x: Tensor) -> Tensor:
        for block in self.blocks:
            x = block(x)
        return pool(x)

    def borrow_untrained(self, student: "Backbone") -> None:
        """Lets a teacher take from the student whatever the new task needs and no earlier one trained."""

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in (layer for layer in self.modules() if getattr(layer, "keeps_statistics", False)):
            layer.training = False
        return self

    def hash_of_weights(self) -> str:
        """A hash of the weights' values alone, since libraries rename their layers from one version to the next."""
        tensors = (tensor.contiguous().reshape(-1).view(torch.uint8) for tensor in self.state_dict().values())
        return sha256(b"".join(sorted(sha256(tensor.numpy().data).digest() for tensor in tensors))).hexdigest()[:16]

    def note_base(self, name: str, digest: str, revision: str | None) -> None:
        """Marks the frozen weights as that base's. A state that leaves them out has the hash, and fits no other."""
        self.base = BaseFacts(name=name, hash=digest, revision=revision)
        self._fixed = frozenset(name for name, weights in self.named_parameters() if not weights.requires_grad)
        if self._fixed:
            self.register_buffer(_BASE_HASH, torch.tensor(list(bytes.fromhex(digest)), dtype=torch.uint8))

    def forget_base(self) -> None:
        self.base, self._fixed = None, frozenset()
        self._buffers.pop(_BASE_HASH, None)

    def _load_from_state_dict(self, state_dict: Any, prefix: Any, *others: Any, **named: Any) -> None:
        saved = state_dict.get(prefix + _BASE_HASH)
        if self.base and saved is not None and (then := bytes(saved.tolist()).hex()) != self.base.hash:
            raise backbone_error(
                f"the weights of {self.base.name} are not those that this was trained from ({then}, now "
                f"{self.base.hash}). Restore them, or start anew."
            )
        super()._load_from_state_dict(state_dict, prefix, *others, **named)


def fixed_weights(module: nn.Module) -> dict[int, Tensor]:
    """The weights within it that are a base's own and never change, by their `id`."""
    backbones = (one for one in module.modules() if isinstance(one, Backbone))
    return {id(weights): weights for one in backbones for name, weights in one.named_parameters() if name in one._fixed}


@torch.no_grad()
def as_backbone(network: nn.Module, data: DataDescription) -> Backbone:
    if isinstance(network, Backbone):
        return network
    example, was_training = torch.zeros(2, *data.input_shape), network.training
    try:
        features = network.eval()(example)
    except (RuntimeError, AssertionError, ValueError) as error:
        raise backbone_error(f"it fails on a batch of {list(example.shape)}: {error!s:.300}") from error
    if not isinstance(features, Tensor) or features.ndim not in (2, 4):
        gives = list(features.shape) if isinstance(features, Tensor) else type(features).__name__
        raise backbone_error(f"it must give a tensor of N × features, and it gives {gives}.")
    return Backbone([network.train(was_training)], [pool(features).shape[1]])


def init_xavier(module: nn.Module) -> None:
    """Gives the linear layers within it Xavier-uniform weights, and biases of zero."""
    for layer in (layer for layer in module.modules() if isinstance(layer, nn.Linear)):
        nn.init.xavier_uniform_(layer.weight)
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)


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
        return torch.addcmul(-self.mean / self.std, images, 1 / self.std).contiguous(
            memory_format=layout_for(images.device)
        )
