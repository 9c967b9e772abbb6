"""The selectors that EDSR is compared with. scikit-learn is imported late, since it takes seconds."""

import warnings
from itertools import zip_longest
from typing import Any

import torch
from numpy.random import Generator
from torch import Tensor

from retentia.worker.engine.selectors.base import Candidates, Selector

_MINVAR_VIEWS = 6


class Random(Selector, name="random"):
    """Uniformly at random."""

    def __call__(self, candidates: Candidates, count: int, rng: Generator) -> Tensor:
        return torch.from_numpy(rng.choice(len(candidates.features), count, replace=False))


class Distant(Selector, name="distant"):
    """By k-means++ seeding."""

    def __call__(self, candidates: Candidates, count: int, rng: Generator) -> Tensor:
        from sklearn.cluster import kmeans_plusplus

        _, seeds = kmeans_plusplus(candidates.features.cpu().numpy(), count, random_state=_seed(rng), n_local_trials=1)
        picked = list(dict.fromkeys(seeds.tolist()))
        while len(picked) < count:  # Among identical samples, k-means++ repeats itself.
            picked.append(candidates.best(candidates.remoteness, picked))
        return torch.tensor(picked)


class KMeans(Selector, name="kmeans"):
    """The sample nearest to each centre of k-means."""

    def __call__(self, candidates: Candidates, count: int, rng: Generator) -> Tensor:
        centres = torch.from_numpy(_cluster(candidates, count, rng).cluster_centers_).to(candidates.features)
        picked: list[int] = []
        for centre in centres:  # Among unit vectors, the nearest has the largest product.
            picked.append(candidates.best(candidates.features @ centre, picked))
        return torch.tensor(picked)


class MinVar(Selector, name="minvar"):
    """In as many clusters as there are classes, the samples whose views vary least."""

    def __call__(self, candidates: Candidates, count: int, rng: Generator) -> Tensor:
        """The clusters take turns to give their steadiest sample."""
        clusters = max(1, candidates.class_count)
        cluster_of = torch.from_numpy(_cluster(candidates, clusters, rng).labels_)
        steadiest_first = candidates.encode_views(_MINVAR_VIEWS, rng).var(dim=1).sum(dim=1).cpu().argsort(stable=True)
        queues = [steadiest_first[cluster_of[steadiest_first] == cluster].tolist() for cluster in range(clusters)]
        return torch.tensor([pick for turn in zip_longest(*queues) for pick in turn if pick is not None][:count])


def _cluster(candidates: Candidates, clusters: int, rng: Generator) -> Any:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    features = candidates.features.cpu().numpy()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # The run warns of collapse itself.
        return KMeans(min(clusters, len(features)), n_init=1, random_state=_seed(rng)).fit(features)


def _seed(rng: Generator) -> int:
    return int(rng.integers(2**32))
