"""The parts of a head, each against a plain way to get the same."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from retentia.shared.models.classifiers import unit
from retentia.shared.models.head import chosen, forest, ridge, smoothing
from retentia.shared.models.head.familiarity import fit_familiarity
from retentia.shared.models.head.kernel import fit_kernel
from retentia.shared.models.head.smoothing import Neighbourhood
from retentia.shared.models.head.trees import fit_trees


def clouds(count, seed, classes=8, noise=1.2):
    rng = np.random.default_rng(seed)
    y = np.arange(count) % classes
    x = np.random.default_rng(0).normal(size=(classes, 24))[y] + noise * rng.normal(size=(count, 24))
    return unit(x).astype(np.float32), y


@pytest.mark.parametrize("by_landmarks", [False, True])
def test_held_out_scores_are_those_of_a_fit_without_the_family(by_landmarks, monkeypatch):
    if by_landmarks:
        for name, value in {"_EXACT": 20, "_WORK": 0, "_FEWEST_LANDMARKS": 25, "_CHUNK": 16}.items():
            monkeypatch.setattr(ridge, name, value)
    (x, y), families = clouds(70, 1, 3), np.r_[np.zeros(30), 1, 2, 1, np.arange(3, 40)].astype(int)
    solution = ridge.solve(x, y, families, 2, 0.1)
    assert len(solution.landmarks) == (25 if by_landmarks else 70)
    kernel = np.exp(2 * (x.astype(float) @ x[solution.landmarks].T - 1))
    own = kernel[solution.landmarks] + by_landmarks * 1e-3 * np.eye(len(solution.landmarks))

    def scores(rows):
        return kernel @ np.linalg.solve(kernel[rows].T @ kernel[rows] + 0.1 * own, kernel[rows].T @ np.eye(3)[y[rows]])

    np.testing.assert_allclose(kernel @ solution.weights, scores(families >= 0), atol=2e-3)
    for family in (0, 1, 2, 39):
        left_out = families == family
        np.testing.assert_allclose(solution.held_out[left_out], scores(~left_out)[left_out], atol=2e-3)


def test_one_sample_less_leaves_the_other_classes_their_landmarks(monkeypatch):
    for name, value in {"_EXACT": 20, "_WORK": 0, "_FEWEST_LANDMARKS": 200}.items():
        monkeypatch.setattr(ridge, name, value)
    (x, y), rows = clouds(1000, 1), np.arange(1000)
    before, after = (own[ridge.solve(x[own], y[own], own, 2, 0.1).landmarks] for own in (rows, rows[1:]))
    assert np.isin(before[y[before] != y[0]], after).mean() > 0.9


def test_smoothing_is_the_walk_that_the_docs_give():
    x, _ = clouds(60, 1)
    z = unit(x - x.mean(axis=0))
    cosines = z @ z.T - 9 * np.eye(60)
    joins = np.where(cosines >= np.sort(cosines, axis=1)[:, [-10]], cosines.clip(0) ** 3, 0)
    walk, spread = (joins + joins.T) / (joins + joins.T).sum(axis=1, keepdims=True), z
    for _ in range(20):
        spread = 0.7 * walk @ spread + 0.3 * z
    np.testing.assert_allclose(Neighbourhood(x).smoothed(np.arange(60), 0.7), unit(spread), atol=1e-5)


@pytest.mark.parametrize("nodes", [2000, 200], ids=["each sample a node", "merged"])
def test_unlabelled_samples_raise_the_score_at_one_label_a_class(nodes, monkeypatch):
    monkeypatch.setattr(smoothing, "MOST_NODES", nodes)
    (x, y), (asked, truth), scores = clouds(800, 1), clouds(800, 2), []
    for count in (8, 800):
        codes = np.where(np.arange(count) < 8, y[:count], -1)
        kernel = fit_kernel(Neighbourhood(x[:count]), codes, np.arange(count)).kernel
        scores.append(np.mean(kernel.chances(asked).argmax(axis=1) == truth))
    assert scores[1] > scores[0] + 0.05 and len(kernel.neighbourhood.arrays["nearest"]) == min(nodes, 800)


def test_a_class_of_one_sample_takes_few_answers():
    (x, y), (asked, truth) = clouds(400, 1, 2), clouds(400, 2, 2)
    y[:5] = np.arange(2, 7)
    assert np.mean(fit_kernel(Neighbourhood(x), y, np.arange(400)).kernel.chances(asked).argmax(axis=1) == truth) > 0.95


def test_chances_follow_the_classes_real_shares():
    def uneven(seed):
        x, y = clouds(4000, seed, 2, noise=4)
        return x[rows := (y == 0) | (np.arange(4000) < 300)], y[rows]

    (x, y), (asked, truth) = uneven(1), uneven(2)
    chances = fit_kernel(Neighbourhood(x[::3]), y[::3], np.arange(len(y))[::3]).kernel.chances(asked)
    assert chances[:, 1].mean() == pytest.approx(truth.mean(), abs=0.02)
    assert chances.max(axis=1).mean() == pytest.approx(np.mean(chances.argmax(axis=1) == truth), abs=0.03)


@pytest.mark.parametrize("labels", [200, 6000])
def test_two_in_a_hundred_are_unfamiliar_however_many_labels_there_are(labels):
    rates = []
    for seed in range(1, 1 + 6000 // labels):
        x, asked = clouds(labels, seed)[0], clouds(4000 if labels > 200 else 300, 100 + seed)[0]
        least = fit_familiarity(x, np.arange(labels), np.arange(labels), None).least
        rates.append(np.mean((asked @ x.T).max(axis=1) < least))
    assert np.mean(rates) == pytest.approx(0.02, abs=0.008)


@pytest.mark.parametrize("present", [[0, 2], [0, 1, 3]])
def test_a_forest_answers_as_scikit_learns_own(present, monkeypatch):
    rng, seen, fit = np.random.default_rng(0), {}, HistGradientBoostingClassifier.fit
    rows = np.c_[rng.integers(0, 4, 400), rng.normal(size=(400, 2)).round(1) * [1, 1e9]].astype(np.float32)
    codes = np.array(present)[((rows[:, 0] == 2) + (rows[:, 1] > 0) + (rows[:, 2] > 1e9) * 1) % len(present)]
    rows[rng.random(400) < 0.2, 1] = np.nan
    monkeypatch.setattr(
        HistGradientBoostingClassifier, "fit", lambda own, x, *more: seen.update(own=own, x=x) or fit(own, x, *more)
    )
    chances = forest.grown(rows, np.array([True, False, False]), codes, np.ones(400), 4).chances(rows)
    np.testing.assert_allclose(chances[:, present], seen["own"].predict_proba(seen["x"]), atol=1e-5)


@pytest.mark.parametrize("drifts", [True, False])
def test_recent_rows_count_for_more_only_where_the_record_shows_that_this_helps(drifts):
    rng, record, size = np.random.default_rng(0), None, 600
    rows = rng.normal(size=(4 * size, 2))
    angles = np.arange(len(rows)) / size * 0.6 * drifts
    codes = (rows[:, 0] * np.cos(angles) + rows[:, 1] * np.sin(angles) + 0.3 * rng.normal(size=len(rows)) > 0) * 1
    for end in range(size, len(rows), size):
        trees = fit_trees(rows[:end], np.zeros(2, bool), codes[:end], np.arange(end), 2, size, record).trees
        record = trees.record_after(rows[end : end + size], codes[end : end + size])
    timeless = trees.mixture()[0][0]
    assert timeless < 0.3 if drifts else timeless > 0.7


def test_a_threshold_lifts_or_bars_a_class():
    chances = np.array([[0.7, 0.2, 0.1], [0.85, 0.1, 0.05], [0.1, 0.1, 0.8], [0.02, 0.03, 0.95]])
    assert chosen(chances, np.array([np.nan, 0.2, 0.9])).tolist() == [1, 0, 0, 2]
    assert chosen(chances, np.full(3, np.nan)).tolist() == [0, 0, 2, 2]
