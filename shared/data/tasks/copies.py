"""Samples that belong on one side of a split: copies, near-copies, and those of one group, such as a patient."""

import numpy as np

from retentia.shared.data.dataset import Dataset, Indices
from retentia.shared.data.modalities import modality_named
from retentia.shared.data.sampling import alike, components


def families(data: Dataset, indices: Indices, with_copies: bool = True) -> Indices:
    """For each sample, a number that it shares with its group and its copies among `indices`, and with theirs."""
    pairs = alike(np.arange(len(indices)) if data.group is None else data.group[indices])
    copies = modality_named(data.modality).copies(data, indices) if with_copies else []
    return components(len(data.y), indices[np.concatenate([pairs, *copies], axis=1)])


def first_of_family(data: Dataset) -> Indices:
    """For each sample, the index of the first that is of its family."""
    return alike(families(data, np.arange(len(data.y))))[1]


def copied_into(test: Indices, train: Indices, family: Indices, modality: str) -> Indices:
    """The test samples whose `family` is trained on; none if they are as few as chance gives."""
    found, (count, share) = test[np.isin(family[test], family[train])], modality_named(modality).chance_copies
    return found if len(found) > max(count, share * len(test)) else found[:0]
