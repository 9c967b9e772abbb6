"""The losses that an encoder learns from."""

from collections.abc import Callable

from retentia.worker.engine.objectives.barlow import BarlowTwins
from retentia.worker.engine.objectives.base import Objective
from retentia.worker.engine.objectives.simclr import SimCLR
from retentia.worker.engine.objectives.simsiam import SimSiam
from retentia.worker.engine.objectives.supervised import Supervised

OBJECTIVES: dict[str, Callable[..., Objective]] = {
    "simsiam": SimSiam,
    "barlow": BarlowTwins,
    "simclr": SimCLR,
    "supervised": Supervised,
}
