"""What the engine needs of a modality."""

from typing import Any, ClassVar

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram
from torch.nn.functional import normalize

from retentia.shared.data.description import DataDescription
from retentia.shared.data.images.pixels import Pixels
from retentia.shared.spec import Spec
from retentia.worker.engine.augment.host import on_device
from retentia.worker.engine.plugins.parts import Part


class Views(Part):
    """How the samples of the `Modality` of the same name reach a network, a whole batch at a time.

    By default they go in as floats, and a view has some of its values set to 0. For other views, write `replay`:

        class SoundViews(retentia.Views, name="sounds"):
            def replay(self, samples, rng):
                return self.clean(samples).roll(int(rng.integers(1000)), dims=1)

    Throughout, `x` is a batch as it was read, `samples` are `prepared` and on the device, and `inputs` are a network's.
    """

    kind = "modality"
    declared = ("preset", "options_read")
    preset: ClassVar[str | None] = None
    """The one to advise for such data."""
    options_read: ClassVar[tuple[str, ...]] = ("augment.masking",)
    """Those that do nothing under the other modalities, by dotted key."""
    shortcut: ClassVar[str] = "The encoder may have found a shortcut: try other augmentation or more epochs."
    """The advice when training has made the features worse."""

    def __init__(self, description: DataDescription, spec: Spec, device: torch.device) -> None:
        self.description, self.spec = description, spec

    def prepared(self, x: Any) -> Any:
        """The batch as an array of numbers, on the host."""
        return x

    def warnings(self, x: Any) -> list[str]:
        """What the user should know of how these samples reach the network."""
        return []

    def clean(self, samples: Tensor) -> Tensor:
        """The samples as a network takes them, unaugmented."""
        return samples.float()

    def replay(self, samples: Tensor, rng: Generator) -> Tensor:
        """One mild view, which is what stored samples get. Draw only from `rng`."""
        return self.clean(samples) * on_device(rng.random(samples.shape) >= self.spec.augment.masking, samples)

    def training(self, samples: Tensor, count: int, rng: Generator) -> list[Tensor]:
        """`count` views of every sample."""
        return [self.replay(samples, rng) for _ in range(count)]

    def mixed(self, inputs: Tensor, others: Tensor, share: Tensor | float) -> Tensor:
        """Each input with that `share` of the other in it."""
        return torch.lerp(inputs, others, share)

    def flat(self, inputs: Tensor) -> Tensor:
        """The inputs as vectors that can be compared, for the floors that use no network."""
        return inputs.flatten(1)

    def raw(self, samples: Tensor) -> Tensor:
        """The same, for samples."""
        return self.flat(self.clean(samples))

    def pictures_of_inputs(self, inputs: Tensor) -> Pixels | None:
        """The inputs as thumbnails, if they can be shown so."""
        return None

    def export(self, backbone: nn.Module) -> tuple[ExportedProgram, dict[str, Any]]:
        """A program from samples to unit vectors, for a backbone on the CPU; and a description of its input."""
        shape = self.description.sample_shape or ()
        program = torch.export.export(Unit(backbone, self), (torch.ones(2, *shape),), dynamic_shapes=[{0: Dim.AUTO}])
        return program, {"input": f"float32, {' x '.join(map(str, ('N', *shape)))}"}


class Unit(nn.Module):
    """From samples to their features as unit vectors."""

    def __init__(self, backbone: nn.Module, views: Views) -> None:
        super().__init__()
        self.backbone, self._clean = backbone, views.clean

    def forward(self, samples: Tensor) -> Tensor:
        return normalize(self.backbone(self._clean(samples)))
