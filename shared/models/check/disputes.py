"""Which new labels cannot be squared with those that the model had, and so must not be what judges it.

Drift and wrong labels both make the live version err. But after drift it still ranks the batch well above chance, and
the candidate can learn what has changed. Wrong labels lie among the surest samples of another class, for both.
"""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np

from retentia.shared.data.dataset import Indices, fold, listed
from retentia.shared.models.check.statistics import (
    Answers,
    Estimate,
    Flags,
    class_rankings,
    critical,
    ranking,
    share,
)
from retentia.shared.models.classifiers import Vectors
from retentia.shared.models.head.held_out import likeliest_of

DISTINCT = 0.7
"""A class is one of its own if the ROC-AUC with the classes nearest to it is so high."""
_NEAR_CHANCE, _RANKED_WELL, _FEWEST = 0.62, 0.8, 5


class Dispute(NamedTuple):
    text: str
    rows: Indices
    """Among the new labels."""
    answers: Indices
    """The class that each of them looks like."""


class Opinions(NamedTuple):
    """One version's answers for the labels from before this update, and for the new ones."""

    old: Answers
    new: Answers


def of_old_classes(live: Opinions, candidate: Opinions, known: Flags, names: list[str], who: str) -> Iterator[Dispute]:
    """Swapped, shuffled or partly wrong labels. `known` says which new labels are of classes that `who` has."""
    if not len(rows := np.flatnonzero(known)):
        return
    live, candidate = (Opinions(one.old, one.new.at(rows)) for one in (live, candidate))
    labels, guesses = live.new.labels, live.new.guesses
    suspect = _suspect_classes(live, candidate)
    if (wrong := np.flatnonzero(np.isin(labels, list(suspect)) & (guesses != labels))).size:
        pairs, counts = np.unique(np.stack([labels[wrong], guesses[wrong]]), axis=1, return_counts=True)
        cases = [
            f"{count:,} of the {(labels == label).sum():,} labelled {names[label]} for {names[guess]}"
            for count, (label, guess) in sorted(zip(counts.tolist(), pairs.T.tolist(), strict=True), reverse=True)
        ]
        wrong = wrong[np.argsort(-live.new.chances[wrong].max(axis=1), kind="stable")]
        text = f"The new labels are disputed. Far beyond its usual errors, {who} takes {listed(cases, 3)}."
        yield Dispute(text, rows[wrong], guesses[wrong])


def of_young_classes(
    old: Answers, own: Answers, new: Answers, is_familiar: Flags, young: Indices, names: list[str]
) -> Iterator[Dispute]:
    """Old classes under a new or mistyped name. `own` has every label of the `young` classes that can be judged."""
    if not len(established := np.setdiff1d(old.labels, young)):
        return
    likeness = new.chances[:, established].clip(1e-30)
    rivals, likeness = established[likeness.argmax(axis=1)], likeness / likeness.max(axis=1, keepdims=True)
    z, alike = critical(len(young), 0.05), list[int]()
    for label in young.tolist():
        rows, apart = np.flatnonzero(new.labels == label), separation([label], own, old, established, z)
        twins = [
            one for one in established[likeness[rows].mean(axis=0) > 0.2] if _is_misspelling(names[label], names[one])
        ]
        if twins and apart.value < DISTINCT and is_familiar[rows].mean() >= 0.5:
            text = f"The class {names[label]} looks like a misspelling of {names[twins[0]]}, and so do its samples."
            yield Dispute(text, rows, np.full(len(rows), twins[0]))
        elif apart.high < DISTINCT:
            alike.append(label)
    if separation(young.tolist(), own, old, established, critical(1, 0.05)).high < DISTINCT:  # Each may be too small.
        alike = [label for label in young.tolist() if separation([label], own, old, established).value < DISTINCT]
    if alike:
        cases = [
            f"{names[one]} cannot be told from {names[np.bincount(rivals[new.labels == one]).argmax()]}"
            for one in alike
        ]
        rows = np.flatnonzero(np.isin(new.labels, alike))
        yield Dispute(f"Old classes seem to have new names. What is labelled {listed(cases, 4)}.", rows, rivals[rows])


def among_themselves(new: Answers, names: list[str]) -> Iterator[Dispute]:
    """Labels that have nothing to do with their samples."""
    classes = np.unique(new.labels)
    if len(classes) > 1:
        shares = new.chances / new.chances[:, classes].sum(axis=1, keepdims=True).clip(1e-30)
        if class_rankings(Answers(new.labels, shares), classes, critical(1, 0.05)).high < _NEAR_CHANCE:
            guesses = classes[new.chances[:, classes].argmax(axis=1)]
            told, wrong = listed([names[label] for label in classes], 5), np.flatnonzero(guesses != new.labels)
            text = f"The classes {told} are told apart no better than chance, so their labels may be wrong."
            yield Dispute(text, wrong, guesses[wrong])


def of_a_catch_all(new: Answers, labelled: Answers, names: list[str]) -> Iterator[Dispute]:
    """One label on samples of all kinds. Even a class's lone label can show that, as a sample of another kind."""
    label = np.bincount(new.labels).argmax()
    rows, others = np.flatnonzero(new.labels == label), labelled.chances[labelled.labels != label, label]
    if ranking([(new.chances[rows, label], others)], critical(1, 0.01)).high < _NEAR_CHANCE:
        text = f"What is labelled {names[label]} cannot be told from all the other classes, so that label may be wrong."
        yield Dispute(text, rows, np.where(np.arange(len(names)) == label, -1, new.chances[rows]).argmax(axis=1))


def separation(labels: list[int], own: Answers, old: Answers, others: Indices, z: float = 0) -> Estimate:
    """How well these classes' samples are told from the old samples of whichever other class each is most like."""
    groups = []
    for label in labels:
        its = own.chances[own.labels == label]
        rivals = others[its[:, others].argmax(axis=1)]
        for rival in np.unique(rivals):
            both = its[rivals == rival], old.chances[old.labels == rival]
            these, those = (np.log(chances[:, [label, rival]].clip(1e-30)) @ [1, -1] for chances in both)
            groups.append((these, those))
    return ranking(groups, z)


def _suspect_classes(live: Opinions, candidate: Opinions) -> set[int]:
    classes = np.unique(live.new.labels).tolist()
    if _are_seldom_likely(live) and _are_seldom_likely(candidate):
        return set(classes)
    suspect = {label for label in _near_chance(live) if not _are_plain_errors(live, [label])}
    if live.new.right.mean() < 0.1 and _are_plain_errors(live, classes):
        return suspect  # Its own misses, put right, cannot but be contradicted more often than usual.
    tests = (live, _contradictions(live), 0.15, 1 / 3), (candidate, _contradictions(candidate), 0.03, 0.1)
    suspect |= {label for test in tests for label in _contradicted(*test, [[one] for one in classes])}
    suspect |= set(_swapped(live))
    # Too few may be wrong in any one class to show there.
    return suspect or {label for test in tests for label in _contradicted(*test, [classes])}


def _are_plain_errors(live: Opinions, classes: list[int]) -> bool:
    """Whether these classes' misses are as unsure as the version's errors usually are.

    Samples that it has asked about, or that were gathered because it got them wrong, are hard by choice.
    """
    sureness, right = live.old.chances.max(axis=1), live.old.right
    missed = live.new.chances[np.isin(live.new.labels, classes) & ~live.new.right]
    if right.sum() < _FEWEST or not len(missed):
        return False
    when_wrong = np.append(sureness[~right], 0.6).mean()
    return bool(missed.max(axis=1).mean() < (when_wrong + sureness[right].mean()) / 2)


def _are_seldom_likely(one: Opinions) -> bool:
    """Whether the new labels are among the likeliest classes hardly more often than any class, unlike the old ones.

    A weak model of many classes is sure of too little to contradict them. Even a hard sample's label is mostly there.
    """
    old, new = (likeliest_of(answers.chances)[0] == answers.labels[:, None] for answers in one)
    chance, usual = new.shape[1] / one.new.chances.shape[1], share(old.any(axis=1)).low
    return share(new.any(axis=1), critical(1, 0.01)).high < chance + (usual - chance) / 4


def _swapped(live: Opinions) -> Iterator[int]:
    """The pairs of classes that are ranked the wrong way round, against each other.

    One odd label can do that to a class that has no other. Then each must also be mostly answered as the other.
    """
    (labels, chances), guesses = live.new, live.new.guesses
    present, logs = np.unique(labels), np.log(chances.clip(1e-30))
    for label in present.tolist():
        if len(misses := guesses[(labels == label) & (guesses != label)]):
            other = int(np.bincount(misses).argmax())
            leaning = logs[:, label] - logs[:, other]
            order = ranking([(leaning[labels == label], leaning[labels == other])], critical(len(present), 0.01))
            is_settled = min((live.old.labels == one).sum() for one in (label, other)) >= _FEWEST
            is_mutual = all(share(guesses[labels == a] == b).value > 0.5 for a, b in ((label, other), (other, label)))
            if order.high < 0.5 and (is_settled or is_mutual):
                yield from (label, other)


def _near_chance(live: Opinions) -> Iterator[int]:
    """The classes whose new samples are ranked worse than chance; or hardly better, where they were ranked well."""
    present = np.unique(live.new.labels)
    for label in present[:, None]:
        high = class_rankings(live.new, label, critical(len(present), 0.01)).high
        if high < 0.5 or (high < _NEAR_CHANCE and class_rankings(live.old, label, 1).low > _RANKED_WELL):
            yield int(label[0])


def _contradictions(one: Opinions) -> tuple[Flags, Flags]:
    """Which of the old samples, and which of the new, are surely another class's.

    Sure is surer than for half of that other class's own samples, both old and new. So no shift in the classes' shares,
    or in the level of the chances, makes it so.
    """
    bars = _medians(one.old, 1, 1)
    return _surely_another(one.old, bars), _surely_another(one.new, np.maximum(bars, _medians(one.new, _FEWEST, 0)))


def _contradicted(
    one: Opinions, contradictions: tuple[Flags, Flags], margin: float, least: float, groups: list[list[int]]
) -> Iterator[int]:
    """The classes of each group whose new samples are surely another's more often than their old ones are."""
    if not len(one.old.labels):
        return
    before, now = contradictions
    for group in groups:
        usual = share(before[np.isin(one.old.labels, group)], 1)
        rate = share(own := now[np.isin(one.new.labels, group)], critical(len(groups), 0.01))
        if own.sum() > 2 and rate.low > usual.high + margin and rate.value > usual.value + least:
            yield from group


def _medians(answers: Answers, fewest: int, otherwise: float) -> Vectors:
    """Of each class's chance, among its own samples."""
    medians = np.full(answers.chances.shape[1], otherwise, np.float32)
    for label in np.flatnonzero(np.bincount(answers.labels) >= fewest):
        medians[label] = max(np.median(answers.chances[answers.labels == label, label]), 1e-3)
    return medians


def _surely_another(answers: Answers, bars: Vectors) -> Flags:
    """Only the likeliest classes count, since a version keeps no more of its answers for old labels."""
    likeliest, chances = likeliest_of(answers.chances)
    return ((chances >= bars[likeliest] - 1e-5) & (likeliest != answers.labels[:, None])).any(axis=1)


def _is_misspelling(name: str, other: str) -> bool:
    """Names that differ in a number, as `grade 1` and `grade 2` do, are meant to."""
    name, other = fold(name), fold(other)
    is_near = sorted(name) == sorted(other) or SequenceMatcher(None, name, other).ratio() >= 0.75
    return is_near and re.findall(r"\d+", name) == re.findall(r"\d+", other)
