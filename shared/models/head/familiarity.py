"""Which samples are unlike all that has a label. Unlabelled ones of their kind do not make them familiar."""

from typing import NamedTuple

import numpy as np

from retentia.shared.data.dataset import Indices
from retentia.shared.inference.rewriting import EMBEDDING
from retentia.shared.models.classifiers import VectorRows, Vectors
from retentia.shared.models.head.graph import Graph

UNFAMILIAR_SHARE = 0.02
_MOST_PROBES, _CHUNK = 2048, 256


class Familiarity(NamedTuple):
    """Unfamiliar is where the cosine to the nearest of `rows`, plus `weight` × the top score, is under `least`."""

    rows: Indices
    weight: float
    least: float

    def add_to(self, graph: Graph, vectors: VectorRows, scores: str | None) -> str:
        if not len(self.rows):
            return graph("Less", graph.row_max(EMBEDDING), -np.inf)
        closeness = graph.row_max(graph("Gemm", EMBEDDING, vectors[self.rows], transB=1))
        if self.weight:
            closeness = graph("Add", closeness, graph("Mul", graph.row_max(scores or ""), self.weight))
        return graph("Less", closeness, self.least)


def fit_familiarity(vectors: VectorRows, rows: Indices, families: Indices, top_scores: Vectors | None) -> Familiarity:
    """Some of `rows` stand in for new samples, each with its family left out, against the very rows that are used."""
    probes, known = np.random.default_rng(0).permutation(len(rows))[:_MOST_PROBES], vectors[rows]
    if len(np.unique(families)) < 2:
        return Familiarity(rows, 0, -np.inf)
    parts = np.split(probes, range(_CHUNK, len(probes), _CHUNK))
    closeness = np.concatenate(
        [np.where(families[part, None] == families, -1, known[part] @ known.T).max(axis=1) for part in parts]
    )
    weight = 0.0
    if top_scores is not None:  # The two count alike, unless the scores hardly vary.
        weight = float(closeness.std() / max(top_scores[probes].std(), 0.1))
        closeness += weight * top_scores[probes]
    # The conformal rank. With under 49 samples there is none, and the line is drawn well below them all.
    rank = int(UNFAMILIAR_SHARE * (len(probes) + 1))
    least = np.sort(closeness)[rank - 1] if rank else closeness.min() - closeness.std()
    return Familiarity(rows, weight, float(least) - 1e-5)
