"""A version's head: from a sample's vector, and a row's cells, to each class's chance and whether it is unfamiliar."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Indices
from retentia.shared.inference.rewriting import EMBEDDING
from retentia.shared.models.classifiers import VectorRows, Vectors
from retentia.shared.models.head.familiarity import Familiarity
from retentia.shared.models.head.forest import Rows
from retentia.shared.models.head.graph import Graph
from retentia.shared.models.head.held_out import HeldOut
from retentia.shared.models.head.kernel import Kernel
from retentia.shared.models.head.trees import Trees

Arrays = dict[str, NDArray[Any]]


class Linear(NamedTuple):
    """The ridge head that versions were stored with up to format 1. Such a version goes on answering by it."""

    weights: Vectors
    widening: Vectors | None

    def add_to(self, graph: Graph) -> tuple[str, str]:
        features = EMBEDDING if self.widening is None else graph("Relu", graph("MatMul", EMBEDDING, self.widening))
        return graph("Softmax", logits := graph("MatMul", features, self.weights)), logits


@dataclass(frozen=True)
class Head:
    """It is stored without `vectors`, which are its version's index."""

    vectors: VectorRows
    classes: Indices
    """Those that have labels, in the order of its columns. With none, it has no `classifier`."""
    familiarity: Familiarity
    classifier: Kernel | Linear | None = None
    held_out: HeldOut | None = None
    trees: Trees | None = None
    trees_share: float = 0
    tuned_on: tuple[int, int] = (0, 0)
    """How many labels and samples there were when the classifier's settings were chosen."""

    @classmethod
    def from_arrays(cls, arrays: Arrays, vectors: VectorRows) -> Self:
        classes = arrays["classes"]
        if "familiar" in arrays:
            linear = Linear(arrays["sharpness"] * arrays["weights"], arrays.get("widening")) if len(classes) else None
            return cls(vectors, classes, Familiarity(np.arange(len(vectors)), 0, float(arrays["familiar"])), linear)
        kernel, trees, held_out = (_under(arrays, name) for name in ("kernel", "trees", "held_out"))
        return cls(
            vectors,
            classes,
            Familiarity(arrays.get("known", held_out.get("rows")), *arrays["familiarity"].tolist()),  # type: ignore[arg-type]
            Kernel.from_arrays(kernel, vectors) if kernel else None,
            HeldOut(**held_out) if held_out else None,
            Trees.from_arrays(trees) if trees else None,
            float(arrays["trees_share"]),
            tuple(arrays["tuned_on"].tolist()),
        )

    def as_arrays(self) -> Arrays:
        own = {name: getattr(self, name) for name in ("classes", "trees_share", "tuned_on")}
        own["familiarity"] = self.familiarity[1:]
        parts = {
            "kernel.": self.classifier.as_arrays() if isinstance(self.classifier, Kernel) else {},
            "trees.": self.trees.as_arrays() if self.trees else {},
            "held_out.": self.held_out._asdict() if self.held_out else {},
            "": own if self.held_out else own | {"known": self.familiarity.rows},
        }
        return {prefix + name: np.asarray(value) for prefix, part in parts.items() for name, value in part.items()}

    def answer(self, vectors: Vectors, rows: Rows | None = None) -> tuple[Vectors, NDArray[np.bool_]]:
        """N × `classes` chances, and which samples are unfamiliar. A head with trees needs the `rows` too."""
        if not len(vectors):
            return np.empty((0, len(self.classes)), np.float32), np.empty(0, bool)
        unfamiliar, *chances = self._run(vectors, rows)
        return chances[0] if chances else np.empty((len(vectors), 0), np.float32), unfamiliar

    def prepare(self) -> None:
        """Does now what the first answer would have to, and reads all the files that answers need."""
        _ = self._run

    def add_to(self, graph: Graph, with_familiarity: bool = True) -> str | None:
        """Adds the outputs `unfamiliar` and, if there are classes, `probabilities`. Returns the latter."""
        chances, scores = self.classifier.add_to(graph) if self.classifier else (None, None)
        if with_familiarity:
            graph.output("unfamiliar", self.familiarity.add_to(graph, self.vectors, scores), np.bool_)
        if self.trees and chances:
            theirs = graph("Mul", self.trees.add_to(graph), self.trees_share)
            chances = graph("Add", theirs, graph("Mul", chances, 1 - self.trees_share))
        if chances:
            graph.output("probabilities", chances, np.float32, len(self.classes))
        return chances

    @cached_property
    def _run(self) -> Callable[..., list[NDArray[Any]]]:
        self.add_to(graph := Graph())
        return graph.runner(embedding=np.float32, **({"input": np.float64} if self.trees else {}))


def thresholds_of(names: list[str], thresholds: Mapping[str, float]) -> Vectors:
    """For each class, its threshold or NaN."""
    return np.array([thresholds.get(name, np.nan) for name in names], np.float32)


def chosen(chances: Vectors, thresholds: Vectors) -> Indices:
    """The column that is answered: the likeliest, but a class comes first from its threshold up, and last below it."""
    return (chances + (chances >= thresholds) - (chances < thresholds)).argmax(axis=1)


def _under(arrays: Arrays, part: str) -> Arrays:
    return {name.partition(".")[2]: array for name, array in arrays.items() if name.startswith(f"{part}.")}
