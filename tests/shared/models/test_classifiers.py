import numpy as np
import pytest
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.neighbors import KNeighborsClassifier

from retentia.shared.models import classifiers
from retentia.shared.models.classifiers import PENALTIES, fit_prototypes, fit_ridge, unit, widened


def uneven(width, counts=(30, 12, 3)):
    rng, labels = np.random.default_rng(0), np.repeat([7, 2, 4], counts)
    return unit(rng.normal(size=(8, width))[labels] + 2 * rng.normal(size=(len(labels), width))), labels


@pytest.mark.parametrize(("width", "widen"), [(6, None), (80, None), (6, 20), (6, 300)])
def test_ridge_is_scikit_learns_with_the_penalty_that_leaves_one_out_best(width, widen, monkeypatch):
    monkeypatch.setattr(classifiers, "_CHUNK", 16)
    features, labels = uneven(width)
    head, held_out = fit_ridge(features, labels, widen)
    h, one_hot = widened(features, head.widening), (labels[:, None] == head.classes).astype(float)
    weights = one_hot @ (1 / one_hot.sum(axis=0))
    tried = PENALTIES * (weights @ np.square(h)).mean()
    theirs = RidgeCV(tried, fit_intercept=False).fit(h, one_hot, weights)
    assert head.penalty == pytest.approx(theirs.alpha_)
    np.testing.assert_allclose(head.scores(features), theirs.predict(h), atol=1e-6)
    for row in (0, 35, 44):
        others = np.arange(len(h)) != row
        without = Ridge(head.penalty, fit_intercept=False).fit(h[others], one_hot[others], weights[others])
        np.testing.assert_allclose(held_out[row], without.predict(h[[row]])[0], atol=1e-6)


def test_a_rare_class_is_predicted():
    features, labels = uneven(20, counts=(400, 400, 3))
    assert (fit_ridge(features, labels)[0].predict(features[-3:]) == 4).all()


def test_prototypes_take_the_nearest_class_mean_by_cosine():
    features, labels = uneven(6)
    means = [features[labels == label].mean(axis=0) for label in (2, 4, 7)]
    theirs = KNeighborsClassifier(1, metric="cosine").fit(means, [2, 4, 7]).predict(features)
    assert (fit_prototypes(features, labels).predict(features) == theirs).all()
    assert (theirs != labels).any()


@pytest.mark.parametrize("features", [np.zeros((3, 4)), np.ones((3, 2)), np.eye(3)])
def test_ridge_takes_features_that_say_nothing_and_classes_of_one(features):
    head, held_out = fit_ridge(features, np.array([0, 1, 2]))
    assert np.isfinite(head.scores(features)).all() and np.isfinite(held_out).all()


@pytest.mark.parametrize("width", [4, 60])
def test_a_family_is_scored_by_a_head_that_has_seen_none_of_it(width):
    rng = np.random.default_rng(0)
    features, labels = rng.normal(size=(40, width)), np.arange(40) % 2
    families = rng.permutation(np.concatenate([np.repeat([0, 1, 2], [12, 3, 2]), np.arange(3, 26)]))
    head, scores = fit_ridge(features, labels, families=families)
    for family in range(5):
        others = features[rest := families != family]
        weights = np.linalg.solve(
            others.T @ others + 20 * head.penalty * np.eye(width), others.T @ np.eye(2)[labels[rest]]
        )
        np.testing.assert_allclose(scores[~rest], features[~rest] @ weights, atol=1e-5)
