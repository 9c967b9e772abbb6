"""Signs that an encoder has collapsed."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from retentia.shared.results.result import Health

_LEAST_SPREAD, _LEAST_RANK = 0.05, 1.5


def measure_health(features: Tensor, z: Tensor) -> Health:
    """The spread is that of the projector's unit vectors: 0 if all are alike, 1 if they are centred on the origin."""
    spread = normalize(z).var(dim=0, correction=0).sum().sqrt()
    return Health(spread=float(spread), effective_rank=effective_rank(features))


def effective_rank(features: Tensor) -> float:
    """The exponential entropy of the singular values (Roy and Vetterli, 2007)."""
    unit = normalize(features).cpu().double()
    singular_values = torch.linalg.svdvals(unit - unit.mean(dim=0))
    total = singular_values.sum()
    return float(torch.special.entr(singular_values / total).sum().exp()) if total > 1e-4 else 0


def has_collapsed(health: Health) -> bool:
    return health.spread < _LEAST_SPREAD or health.effective_rank < _LEAST_RANK
