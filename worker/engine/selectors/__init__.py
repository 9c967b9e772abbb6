"""Ways to choose which of a task's samples to keep."""

from retentia.worker.engine.selectors.base import Selector
from retentia.worker.engine.selectors.baselines import select_distant, select_kmeans, select_minvar, select_random
from retentia.worker.engine.selectors.entropy import select_entropy
from retentia.worker.engine.selectors.pca import select_pca

SELECTORS: dict[str, Selector] = {
    "pca": select_pca,
    "entropy": select_entropy,
    "random": select_random,
    "distant": select_distant,
    "kmeans": select_kmeans,
    "minvar": select_minvar,
}
