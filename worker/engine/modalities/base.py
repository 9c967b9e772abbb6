"""What a modality is."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import nn
from torch.export import ExportedProgram

from retentia.shared.data.description import DataDescription
from retentia.shared.data.images.pixels import Pixels
from retentia.shared.spec import Spec
from retentia.worker.engine.augment import Views


class Modality:
    """One kind of data: how its samples reach a network, how a person looks at them, and how its encoder is exported.

    Throughout, `x` is a batch of samples as they were read; see `Dataset.x`.
    """

    views: Views

    def __init__(self, description: DataDescription, spec: Spec, device: torch.device) -> None:
        self.description, self.spec = description, spec

    def prepared(self, x: Any) -> Any:
        """The samples as `views` takes them."""
        return x

    def pictures(self, x: NDArray[Any]) -> Pixels | None:
        """The samples as thumbnails, if they can be shown so."""
        return None

    def pictures_of_inputs(self, inputs: torch.Tensor) -> Pixels | None:
        """The thumbnails of a batch as a network takes it."""
        return None

    def cells(self, sample: NDArray[Any]) -> list[str] | None:
        """The sample as a row of text, if it can be shown so."""
        return None

    def columns(self, sample: NDArray[Any]) -> list[str] | None:
        """The headings of its `cells`."""
        return None

    def export(self, backbone: nn.Module) -> tuple[ExportedProgram, dict[str, Any]]:
        """A program from raw samples to unit vectors, for a backbone on the CPU; and a description of its input."""
        raise NotImplementedError
