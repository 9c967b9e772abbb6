"""Drawing each vector towards its neighbours, labelled or not. It reads no label, so leave-one-out stays honest."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Indices
from retentia.shared.models.classifiers import VectorRows, Vectors, unit
from retentia.shared.models.head.graph import Graph

MOST_NODES = 12_288
"""Up to so many, exact search is quick, both here and in the exported file, which so gives the server's answers."""
_NEIGHBOURS, _ROUNDS, _CHUNK = 10, 20, 512


class Neighbourhood:
    """A graph that joins each node to its nearest. A node is a sample or, past MOST_NODES, the mean of like ones.

    Only `arrays` are stored: the centre and the joins, which are found when first needed, and `members`, if it has
    just those rows. All else follows from the vectors.
    """

    def __init__(self, vectors: VectorRows, arrays: dict[str, NDArray[Any]] | None = None) -> None:
        self.arrays = arrays or {}
        self._vectors = vectors[self.arrays["members"]] if "members" in self.arrays else vectors
        self._pulls: dict[float, tuple[Vectors, Vectors]] = {}

    def smoothed(self, rows: Indices, strength: float) -> Vectors:
        """These samples' unit vectors, centred, with this share taken from their neighbours."""
        own = unit(self._vectors[rows] - self._centre)
        if not strength:
            return own
        return unit(strength * self._spread(strength)[1][self._node_of[rows]] + (1 - strength) * own)

    def add_to(self, graph: Graph, embedding: str, strength: float) -> str:
        """Smooths a new sample in the same way."""
        own = graph.unit(graph("Sub", embedding, self._centre))
        if not strength:
            return own
        cosines = graph("MatMul", own, self._nodes.T)
        near, nodes = graph.several(2, "TopK", cosines, [min(_NEIGHBOURS, len(self._nodes))])
        shares = graph("LpNormalization", graph("Pow", graph("Relu", near), 3.0), axis=1, p=1)
        theirs = graph("Gather", self._spread(strength)[0], nodes)
        pull = graph("Squeeze", graph("MatMul", graph("Unsqueeze", shares, [1]), theirs), [1])
        return graph.unit(graph("Add", graph("Mul", pull, strength), graph("Mul", own, 1 - strength)))

    @cached_property
    def _centre(self) -> Vectors:
        if "centre" not in self.arrays:
            total = np.sum([self._vectors[rows].sum(axis=0, dtype=float) for rows in _chunks(self._vectors)], axis=0)
            self.arrays["centre"] = (total / len(self._vectors)).astype(np.float32)
        return self.arrays["centre"]

    @cached_property
    def _node_of(self) -> NDArray[np.uint16]:
        if "node_of" not in self.arrays:
            nodes = np.arange(count := len(self._vectors))
            if count > MOST_NODES:
                seeds = unit(self._vectors[np.random.default_rng(0).permutation(count)[:MOST_NODES]] - self._centre)
                centred = (self._vectors[rows] - self._centre for rows in _chunks(self._vectors))
                nearest = [(part @ seeds.T).argmax(axis=1) for part in centred]
                nodes = np.unique(np.concatenate(nearest), return_inverse=True)[1]
            self.arrays["node_of"] = nodes.astype(np.uint16)
        return self.arrays["node_of"]

    @cached_property
    def _nodes(self) -> Vectors:
        sums = np.zeros((len(sizes := np.bincount(self._node_of)), len(self._centre)), np.float32)
        for rows in _chunks(self._vectors):
            nodes, own = np.unique(self._node_of[rows], return_inverse=True)
            sums[nodes] += _sparse(np.ones(len(rows)), own, np.arange(len(rows))) @ self._vectors[rows]
        return unit(np.divide(sums, sizes[:, None], dtype=np.float32) - self._centre)

    @cached_property
    def _walk(self) -> Any:
        """The sparse matrix that gives each node the weighted mean of its neighbours."""
        nodes = self._nodes
        if "nearest" not in self.arrays:
            self.arrays["nearest"] = _nearest(nodes).astype(np.uint16)
        nearest = self.arrays["nearest"]
        weights = np.stack([np.einsum("ij,ij->i", nodes, nodes[column]) for column in nearest.T], axis=1).clip(0) ** 3
        joins = _sparse(weights.ravel(), np.arange(len(nodes)).repeat(nearest.shape[1]), nearest.ravel(), len(nodes))
        joins = joins + joins.T
        return (joins * (1 / joins.sum(axis=1).clip(1e-12))[:, None]).tocsr()

    def _spread(self, strength: float) -> tuple[Vectors, Vectors]:
        """Each node's smoothed vector, and the mean of its neighbours'."""
        if strength not in self._pulls:
            spread = pull = self._nodes
            for _ in range(_ROUNDS):
                spread = strength * (pull := self._walk @ spread) + (1 - strength) * self._nodes
            self._pulls[strength] = spread, pull
        return self._pulls[strength]


def _nearest(nodes: Vectors) -> Indices:
    count, found = max(1, min(_NEIGHBOURS, len(nodes) - 1)), []
    for rows in _chunks(nodes):
        np.fill_diagonal((cosines := nodes[rows] @ nodes.T)[:, rows[0] :], -2)
        found.append(np.sort(np.argpartition(cosines, -count, axis=1)[:, -count:], axis=1))
    return np.concatenate(found)


def _sparse(values: Vectors, rows: Indices, columns: Indices, side: int | None = None) -> Any:
    from scipy.sparse import csr_array  # Slow to import.

    return csr_array((values.astype(np.float32), (rows, columns)), shape=side and (side, side))


def _chunks(vectors: VectorRows) -> list[Indices]:
    return np.split(np.arange(len(vectors)), range(_CHUNK, len(vectors), _CHUNK))
