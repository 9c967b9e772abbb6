"""One fit of scikit-learn's histogram boosting, as plain arrays that need no scikit-learn to be read."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Indices
from retentia.shared.models.classifiers import Vectors
from retentia.shared.models.head.graph import Graph

Rows = NDArray[np.floating[Any]]
"""A table's cells, as its encoder's graph takes them."""

_LEAF, _AT_MOST, _EQUAL = range(3)
_MODES = np.array([b"LEAF", b"BRANCH_LEQ", b"BRANCH_EQ"])
_LISTS = {"i": "ints", "u": "ints", "f": "floats", "S": "strings"}
_LEVELS = 250
_NEVER, _COMMONEST_CATEGORIES, _FEWEST_OF_A_CATEGORY = -30, 32, 10


class Forest(NamedTuple):
    """But for `base` and `sizes`, each array has an entry for each node, tree after tree."""

    base: Vectors
    """Each class's logit before the trees."""
    sizes: Indices
    modes: Indices
    places: Indices
    """The cell that a branch looks at, or the class that a leaf adds to."""
    values: Vectors
    """What a branch compares its cell with, or a leaf adds."""
    children: Indices
    """Within the tree: where a row goes if that holds, and if not."""
    missing_holds: NDArray[np.bool_]

    def add_to(self, graph: Graph, rows: str) -> str:
        trees = np.arange(len(self.sizes)).repeat(self.sizes)
        nodes, is_leaf = np.concatenate([np.arange(size) for size in self.sizes]), self.modes == _LEAF
        arrays = {
            "nodes_treeids": trees,
            "nodes_nodeids": nodes,
            "nodes_modes": _MODES[self.modes],
            "nodes_featureids": self.places * ~is_leaf,
            "nodes_values": self.values,
            "nodes_truenodeids": self.children[:, 0],
            "nodes_falsenodeids": self.children[:, 1],
            "nodes_missing_value_tracks_true": self.missing_holds.astype(int),
            "target_treeids": trees[is_leaf],
            "target_nodeids": nodes[is_leaf],
            "target_ids": self.places[is_leaf],
            "target_weights": self.values[is_leaf],
        }
        sums = graph("TreeEnsembleRegressor", rows, n_targets=len(self.base))
        for name, array in arrays.items():  # Left to ONNX, finding their types takes longer than all the rest.
            kind = _LISTS[array.dtype.kind]
            graph.model.graph.node[-1].attribute.add(name=name, type=kind.upper(), **{kind: array.tolist()})
        return graph("Softmax", graph("Add", sums, self.base))  # Its own `base_values` skip a class with no leaf.

    def chances(self, rows: Rows) -> Vectors:
        (graph := Graph()).output("chances", self.add_to(graph, "rows"), np.float32, len(self.base))
        return graph.runner(rows=np.float32)(rows)[0]


def grown(rows: Rows, is_category: NDArray[np.bool_], codes: Indices, weights: Vectors, classes: int) -> Forest:
    from sklearn.ensemble import HistGradientBoostingClassifier  # Slow to import.

    present, base = np.unique(codes), np.full(classes, _NEVER, np.float32)
    cells, categories = _features(rows, is_category)
    base[present] = np.log(np.bincount(codes, weights)[present])
    if len(present) < 2 or not len(cells):
        zero = np.zeros(1, np.int64)  # One leaf, which adds nothing.
        return Forest(base, zero + 1, zero, zero, zero * 0.0, np.zeros((1, 2), np.int64), zero > 0)
    x, is_number = rows[:, cells].astype(np.float32), np.isnan(categories)
    x[:, ~is_number] = x[:, ~is_number] == categories[~is_number]
    x[:, is_number] = _coarse(x[:, is_number])
    rounds = int(np.clip(len(codes) / 20, 20, 50))  # Few rows gain nothing from many small steps.
    boosting = HistGradientBoostingClassifier(
        learning_rate=5 / rounds,
        max_iter=rounds,
        max_leaf_nodes=int(np.clip(len(codes) / 40, 6, 10)),
        max_features=0.5,
        min_samples_leaf=int(np.clip(len(codes) / 25, 5, 30)),
        l2_regularization=3,
        early_stopping=False,
        random_state=0,
    ).fit(x, codes, None if weights.min() == 1 else weights)
    # scikit-learn shows its trees only under private names. A test holds this reading of them to its own answers.
    targets, trees = (
        present[-boosting.n_trees_per_iteration_ :],
        [one.nodes for own in boosting._predictors for one in own],
    )
    base[present], base[targets] = 0, boosting._baseline_prediction[0]
    sizes, nodes = np.array([len(tree) for tree in trees]), np.concatenate(trees)
    is_leaf, features = nodes["is_leaf"].astype(bool), nodes["feature_idx"]
    is_equal, children = ~is_leaf & ~is_number[features], np.stack([nodes["left"], nodes["right"]], axis=1)
    return Forest(
        base,
        sizes.astype(np.uint8),
        np.select([is_leaf, is_equal], [_LEAF, _EQUAL], _AT_MOST).astype(np.uint8),
        np.where(is_leaf, np.resize(targets, len(trees)).repeat(sizes), cells[features]).astype(np.uint16),
        np.select([is_leaf, is_equal], [nodes["value"], categories[features]], _at_most(nodes["num_threshold"])).astype(
            np.float32
        ),
        np.where(is_equal[:, None], children[:, ::-1], children).astype(np.uint8),
        nodes["missing_go_to_left"].astype(bool) & ~is_equal,
    )


def _features(rows: Rows, is_category: NDArray[np.bool_]) -> tuple[Indices, Vectors]:
    """Each one's cell, and the category that it stands for; or NaN, if it is the cell's number."""
    found: list[tuple[int, float]] = []
    for cell, column in enumerate(rows.T):
        if is_category[cell]:
            counts = np.bincount(column.astype(int))
            common = np.argsort(-counts, kind="stable")[:_COMMONEST_CATEGORIES]
            found += [(cell, code) for code in common if _FEWEST_OF_A_CATEGORY <= counts[code] < len(column)]
        elif not np.isnan(column).all():
            found.append((cell, np.nan))
    return np.array([cell for cell, _ in found], int), np.array([code for _, code in found])


def _coarse(numbers: Rows) -> Rows:
    """Each is rounded to the nearest of its column's few quantiles, which scikit-learn is slow to do under weights."""
    for column in numbers.T:
        known = np.sort(column[is_known := np.isfinite(column)])
        if len(levels := np.unique(known)) > _LEVELS:
            levels = np.unique(known[np.linspace(0, len(known) - 1, _LEVELS).astype(int)])
            column[is_known] = levels[np.searchsorted(levels[:-1] / 2 + levels[1:] / 2, column[is_known])]
    return numbers


def _at_most(limits: Vectors) -> Vectors:
    """The float32 limits that part float32 numbers just as these do."""
    rounded = limits.astype(np.float32)
    return np.where(rounded > limits, np.nextafter(rounded, np.float32(-np.inf)), rounded)
