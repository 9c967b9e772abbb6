"""The options of each objective."""

from typing import Literal

from pydantic import Field

from retentia.shared.spec.base import Options


class SimSiamOptions(Options, title="SimSiam"):
    """Predicts one view's embedding from the other's, with no negatives."""

    name: Literal["simsiam"] = "simsiam"


class BarlowOptions(Options, title="Barlow Twins"):
    """Drives the cross-correlation of two views towards the identity."""

    name: Literal["barlow"] = "barlow"
    redundancy: float = Field(0.005, ge=0, le=10)
    """The weight of the off-diagonal terms."""


class SimCLROptions(Options, title="SimCLR"):
    """Tells a sample's other view apart from the rest of the batch."""

    name: Literal["simclr"] = "simclr"
    temperature: float = Field(0.2, ge=0.001, le=10)
    """Lower values weigh the hardest negatives more."""


class SupervisedOptions(Options, title="Supervised"):
    """Cross-entropy on the labels, from one view."""

    name: Literal["supervised"] = "supervised"


AnyObjectiveOptions = SimSiamOptions | BarlowOptions | SimCLROptions | SupervisedOptions
