"""Weighted k-nearest-neighbour classification on unit vectors."""

from typing import NamedTuple

import torch
from torch import Tensor

_TEMPERATURE = 0.1
_PRODUCTS_PER_CHUNK = 1 << 23


class Nearest(NamedTuple):
    values: Tensor
    indices: Tensor


class Neighbours(NamedTuple):
    """The cosines and labels of each query's nearest samples in a bank."""

    cosines: Tensor
    labels: Tensor


def nearest(queries: Tensor, bank: Tensor, k: int) -> Nearest:
    """The k largest products of each query with the bank, or all of them."""
    chunks = queries.split(max(1, _PRODUCTS_PER_CHUNK // len(bank)))
    tops = [(chunk @ bank.T).topk(min(k, len(bank)), dim=1, sorted=False) for chunk in chunks]
    return Nearest(torch.cat([top.values for top in tops]), torch.cat([top.indices for top in tops]))


def neighbours(queries: Tensor, bank: Tensor, labels: Tensor, k: int) -> Neighbours:
    found = nearest(queries, bank, k)
    return Neighbours(found.values, labels[found.indices])


def merge(parts: list[Neighbours], k: int) -> Neighbours:
    """The neighbours in several banks taken as one."""
    cosines, labels = (torch.cat(field, dim=1) for field in zip(*parts, strict=True))
    top = cosines.topk(min(k, cosines.shape[1]), dim=1, sorted=False)
    return Neighbours(top.values, labels.gather(1, top.indices))


def vote(found: Neighbours, classes: int) -> Tensor:
    """Each class's share of the votes."""
    weights = (found.cosines / _TEMPERATURE).softmax(dim=1)
    votes = weights.new_zeros(len(weights), classes).scatter_add_(1, found.labels, weights)
    return votes / votes.sum(dim=1, keepdim=True)  # A unanimous vote is exactly 1, so ROC-AUC sees such ties as ties.
