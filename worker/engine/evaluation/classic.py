"""The scores that come from scikit-learn, which is imported late since it takes seconds."""

import warnings
from collections.abc import Callable

import numpy as np

from retentia.shared.data.dataset import Indices
from retentia.shared.results.metrics import mean

Predict = Callable[[np.ndarray], np.ndarray]


def fit_probe(features: np.ndarray, labels: Indices) -> Predict:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    if len(set(labels)) == 1:
        return lambda queries: np.full(len(queries), labels[0])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # The budget is fixed on purpose.
        return make_pipeline(StandardScaler(), LogisticRegression(max_iter=200)).fit(features, labels).predict


def roc_auc(votes: np.ndarray, truth: Indices) -> float | None:
    """Each class against the rest, averaged, in percent."""
    from sklearn.metrics import roc_auc_score

    present = np.unique(truth)
    return mean(100 * roc_auc_score(truth == label, votes[:, label]) for label in present) if len(present) > 1 else None
