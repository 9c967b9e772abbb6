import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA
from torch.nn.functional import normalize

from retentia.worker.engine.methods.selection import noise_radii
from retentia.worker.engine.plugins.parts import registered
from retentia.worker.engine.selectors.base import Candidates
from retentia.worker.engine.selectors.entropy import log_determinant

SELECTORS = registered("selector")


def features(count=40, width=6, seed=0):
    return normalize(torch.tensor(np.random.default_rng(seed).normal(0.3, 1, (count, width)), dtype=torch.float32))


def select(name, z, count, jitter=None):
    scale = torch.zeros(len(z)) if jitter is None else jitter
    signs = torch.tensor([1.0, -1.0] * 3)[None, :, None]
    candidates = Candidates(z, 2, lambda views, rng: z[:, None] + signs * scale[:, None, None])
    return SELECTORS[name]()(candidates, count, np.random.default_rng(0)).tolist()


def entropy(rows, slots):
    rows = rows.double().numpy()
    return np.linalg.slogdet(np.eye(len(rows)) + rows.shape[1] / (slots * 0.5) * rows @ rows.T)[1]


@pytest.mark.parametrize("seed", range(3))
def test_each_entropy_pick_is_the_best_single_pick(seed):
    z = features(seed=seed)
    picks = select("entropy", z, 10)
    assert picks[0] == (z - z.mean(0)).norm(dim=1).argmax()  # All tie, so the farthest from the mean wins.
    for step in range(1, 10):
        gains = {i: entropy(z[[*picks[:step], i]], 10) for i in range(40) if i not in picks[:step]}
        assert picks[step] == max(gains, key=gains.get)
    assert log_determinant(z[picks]) == pytest.approx(entropy(z[picks], 10))


@pytest.mark.parametrize("seed", range(3))
def test_each_pca_pick_is_the_most_aligned_left_and_it_goes_round_again(seed):
    z = features(seed=seed)
    picks, projections = select("pca", z, 10), np.abs(PCA().fit_transform(z.double().numpy()))
    for step, pick in enumerate(picks):
        assert pick == max((i for i in range(40) if i not in picks[:step]), key=lambda i: projections[i, step % 6])
    assert select("pca", -z, 10) == picks


@pytest.mark.parametrize("name", SELECTORS)
@pytest.mark.parametrize(
    "z", [features(), features(1).expand(40, -1), torch.zeros(40, 6)], ids=["varied", "alike", "zero"]
)
def test_no_sample_is_picked_twice(name, z):
    assert len(set(select(name, z, 39))) == 39


@pytest.mark.parametrize("name", ["entropy", "pca"])
def test_the_last_tie_goes_to_the_lowest_index(name):
    assert select(name, features(1).expand(9, -1), 3) == [0, 1, 2]


def clusters(count):
    """Ten samples around each of `count` axes."""
    noise = 0.05 * torch.randn(count, 10, 6, generator=torch.Generator().manual_seed(0))
    return normalize((torch.eye(6)[:count, None] + noise).flatten(0, 1))


def test_kmeans_takes_each_centre_and_distant_reaches_each_cluster():
    groups = clusters(4).view(4, 10, 6)
    nearest = (groups - groups.mean(dim=1, keepdim=True)).norm(dim=2).argmin(dim=1) + 10 * torch.arange(4)
    assert sorted(select("kmeans", clusters(4), 4)) == nearest.tolist()
    assert sorted(pick // 10 for pick in select("distant", clusters(4), 4)) == [0, 1, 2, 3]


def test_minvar_takes_the_steadiest_of_each_cluster():
    assert sorted(select("minvar", clusters(2), 4, jitter=torch.arange(20, 0, -1.0))) == [8, 9, 18, 19]


@pytest.mark.parametrize("k", [5, 1000])
def test_a_noise_radius_is_the_mean_deviation_of_the_neighbours(k):
    z = features().numpy()
    around = z[np.argsort(np.linalg.norm(z - z[7], axis=1))[:k]]
    assert noise_radii(features(), np.array([7]), k).item() == pytest.approx(around.std(axis=0, ddof=1).mean())
