"""Barlow Twins (Zbontar et al., ICML 2021)."""

from pydantic import Field
from torch import Tensor

from retentia.shared.parts.groups import ObjectiveOptions
from retentia.worker.engine.objectives.base import Objective, cosine, in_float32


class BarlowTwins(Objective, name="barlow", title="Barlow Twins"):
    """Drives the cross-correlation of two views towards the identity."""

    class Options(ObjectiveOptions):
        redundancy: float = Field(0.005, ge=0, le=10)
        """The weight of the off-diagonal terms."""

    options: Options

    def loss(self, outputs: list[Tensor], targets: Tensor | None) -> Tensor:
        return self._decorrelate(*outputs)

    def align(self, student: Tensor, target: Tensor) -> Tensor:
        return self._decorrelate(student, target.detach())

    @in_float32
    def _decorrelate(self, a: Tensor, b: Tensor) -> Tensor:
        if len(a) == 1:  # One sample has no correlation; it can still be pulled to its partner.
            return 1 - cosine(a, b)
        matrix = correlation(a, b)
        diagonal = matrix.diagonal()
        off_diagonal = matrix.square().sum() - diagonal.square().sum()
        return (1 - diagonal).square().sum() + self.options.redundancy * off_diagonal


def correlation(a: Tensor, b: Tensor) -> Tensor:
    """The correlation of each column of `a` with each of `b`."""
    return _standardise(a).T @ _standardise(b) / len(a)


def _standardise(z: Tensor) -> Tensor:
    # The epsilon sits under the root, where a constant dimension keeps a finite gradient too.
    centred = z - z.mean(dim=0)
    return centred * (centred.square().mean(dim=0) + 1e-5).rsqrt()
