"""Fitting a head to an index, and opening a version's."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from retentia.shared.data.dataset import UNLABELLED, Indices
from retentia.shared.data.description import DataDescription
from retentia.shared.models.classifiers import Vectors
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.head import Head
from retentia.shared.models.head.familiarity import fit_familiarity
from retentia.shared.models.head.held_out import HeldOut
from retentia.shared.models.head.kernel import Kernel, fit_kernel
from retentia.shared.models.head.smoothing import Neighbourhood
from retentia.shared.models.head.trees import FEWEST_ROWS, MOST_CLASSES, TreesFit, fit_trees
from retentia.shared.models.index import Index, IndexVectors
from retentia.shared.models.records import Version

_MOST_HELD_OUT, _MOST_BESIDE_TREES, _OF_EACH_CLASS = 20_000, 2000, 20
_ALWAYS_TUNED, _GROWTH = 1000, 1.25
_SHARES = np.array([0, 0.25, 0.5, 0.75, 0.9, 1])


@dataclass(frozen=True)
class Opened:
    """A version, with its index and head."""

    version: Version
    index: Index
    head: Head

    @classmethod
    def of(cls, folder: ModelFolder, version: Version) -> "Opened":
        index = Index(folder, version)
        return cls(version, index, Head.from_arrays(folder.arrays(version.head), IndexVectors(index)))

    def chances(self, rows: Indices) -> Vectors:
        """For samples of its own index."""
        return chances_in(self.head, self.index, rows, self.version.description)


class Fit(NamedTuple):
    head: Head
    chances: Vectors
    """For each of the index's labelled rows, by a head that has seen neither it nor its family."""
    trees: TreesFit | None = None


def chances_in(head: Head, index: Index, rows: Indices, description: DataDescription) -> Vectors:
    return head.answer(index.vectors(rows), index.inputs(rows, description))[0]


def fit_head(index: Index, description: DataDescription, before: Opened | None = None) -> Fit:
    """`before` is the version that the index has grown from. It lends its record, and what need not be found again."""
    if not len(labelled := index.labelled):
        rows, vectors = _sample(index, np.arange(len(index)), _MOST_HELD_OUT), IndexVectors(index)
        return Fit(
            Head(vectors, labelled, fit_familiarity(vectors, rows, index.families[rows], None)), np.empty((0, 0))
        )
    return _with_kernel(IndexVectors(index), _trees(index, description, before), before)


def on_base_vectors(fit: Fit, index: Index) -> Fit:
    """What the head would be with the untouched encoder."""
    return _with_kernel(IndexVectors(index, of_base=True), fit.trees, None, fit.head)


def _with_kernel(vectors: IndexVectors, trees: TreesFit | None, before: Opened | None, like: Head | None = None) -> Fit:
    """A head `like` another takes that one's settings."""
    index, labelled = vectors.index, vectors.index.labelled
    classes, truth = np.unique(index.labels[labelled], return_inverse=True)
    (codes := index.labels.copy())[labelled] = truth
    members, by_trees = np.arange(len(index)), ~np.isnan(trees.chances[:, 0]) if trees else np.zeros(len(truth), bool)
    if by_trees.all():  # The trees have all the rows, and beside them the kernel gains little from more.
        kinds = labelled, np.flatnonzero(codes == UNLABELLED)
        members = np.sort(np.concatenate([_sample(index, rows, _MOST_BESIDE_TREES) for rows in kinds]))
    neighbourhood = Neighbourhood(vectors, {"members": members.astype(np.int32)} if len(members) < len(index) else {})
    sizes = len(labelled), len(index)
    if before and isinstance(earlier := before.head.classifier, Kernel):
        if index.has_vectors_of(before.index) and not (
            neighbourhood.arrays or "members" in earlier.neighbourhood.arrays
        ):
            neighbourhood = earlier.neighbourhood
        is_alike = all(
            1 / _GROWTH < now / then < _GROWTH for now, then in zip(sizes, before.head.tuned_on, strict=True)
        )
        like = before.head if is_alike and len(labelled) > _ALWAYS_TUNED else None
    settings = like.classifier.settings if like and isinstance(like.classifier, Kernel) else None
    fit = fit_kernel(neighbourhood, codes[members], index.families[members], settings)

    chances, is_member = np.empty((len(truth), len(classes)), np.float32), np.isin(labelled, members)
    chances[is_member] = fit.chances
    if not is_member.all():
        chances[~is_member] = fit.kernel.chances(vectors[labelled[~is_member]])
    share = _trees_share(trees.timeless[by_trees], chances[by_trees], truth[by_trees]) if trees else 0
    if trees:
        chances[by_trees] += share * (trees.chances[by_trees] - chances[by_trees])
    rows = _sample(index, labelled, _MOST_HELD_OUT)
    places = np.searchsorted(labelled, rows)
    # Among a table's few classes a low top score is common, and only means doubt.
    top_scores = None if trees else fit.scores[places].max(axis=1)
    head = Head(
        vectors,
        classes,
        fit_familiarity(vectors, rows, index.families[rows], top_scores),
        fit.kernel,
        HeldOut.of(rows, chances[places]),
        trees.trees if trees else None,
        share,
        like.tuned_on if like else sizes,
    )
    return Fit(head, chances, trees)


def _trees(index: Index, description: DataDescription, before: Opened | None) -> TreesFit | None:
    """Its chances are NaN for the labelled rows that have no cells."""
    classes, truth = np.unique(index.labels[index.labelled], return_inverse=True)
    if (inputs := index.inputs(index.labelled, description)) is None or not 2 <= len(classes) <= MOST_CLASSES:
        return None
    rows = index.labelled[has_cells := ~np.isnan(inputs[:, 0])]
    if len(np.unique(index.families[rows])) < FEWEST_ROWS:
        return None
    record = None
    if before and (earlier := before.head.trees):
        new = rows[
            ~np.isin(index.numbers[rows], before.index.numbers) & np.isin(index.labels[rows], before.head.classes)
        ]
        asked, codes = (
            index.inputs(new, before.version.description),
            np.searchsorted(before.head.classes, index.labels[new]),
        )
        record = earlier.record_after(asked, codes) if asked is not None and len(new) else earlier.record
    assert description.encoding
    batch = float(np.median(np.unique(index.batches(rows), return_counts=True)[1]))
    is_category, folds = description.encoding.is_category[0], _lots(index.families[rows])
    fit = fit_trees(inputs[has_cells], is_category, truth[has_cells], folds, len(classes), batch, record)
    chances = np.full((2, len(truth), len(classes)), np.nan, np.float32)
    chances[:, has_cells] = fit.chances, fit.timeless
    return TreesFit(fit.trees, *chances)


def _trees_share(theirs: Vectors, kernels: Vectors, truth: Indices) -> float:
    """By held-out log loss. While a class has too few rows for trees to learn, the kernel keeps some."""
    own, has_small = (np.arange(len(truth)), truth), np.bincount(truth, minlength=theirs.shape[1]).min() < FEWEST_ROWS
    shares = _SHARES[:-1] if has_small else _SHARES
    mixed = shares[:, None] * theirs[own] + (1 - shares[:, None]) * kernels[own]
    return float(shares[np.log(mixed + 1e-6).sum(axis=1).argmax()])


def _sample(index: Index, rows: Indices, most: int) -> Indices:
    """About so many of these rows, and some of every class. Families stay whole, and the choice changes little."""
    if len(rows) <= most:
        return rows
    order = np.argsort(_lots(index.families[rows]), kind="stable")
    by_class = order[np.argsort(index.labels[rows[order]], kind="stable")]
    labels = index.labels[rows[by_class]]
    firsts = by_class[np.arange(len(rows)) - np.searchsorted(labels, labels) < _OF_EACH_CLASS]
    return rows[np.union1d(order[:most], firsts)]


def _lots(numbers: Indices) -> Indices:
    """A number for each that looks random, and is the same in every version."""
    mixed = (numbers + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return ((mixed ^ mixed >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(33)).astype(np.int64)
