"""Judging a candidate by the labels from before it. Every answer is by a head that has not seen that label."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from retentia.shared.data.dataset import UNLABELLED, Indices, listed
from retentia.shared.data.description import DataDescription
from retentia.shared.models.check import Check, disputes
from retentia.shared.models.check.disputes import Dispute, Opinions
from retentia.shared.models.check.statistics import Answers, Flags, class_rankings, compare, critical, share
from retentia.shared.models.classifiers import Vectors
from retentia.shared.models.head.fitting import Fit, Opened, chances_in, fit_head, on_base_vectors
from retentia.shared.models.head.kernel import can_be_right
from retentia.shared.models.index import Index
from retentia.shared.models.records import BatchScore, Comparison, Regression

_REGRESSIONS_SHOWN, _YOUNG, _ENOUGH, _SMALL_LOSS = 100, 20, 30, 2.5


@dataclass(frozen=True)
class Candidate:
    index: Index
    description: DataDescription
    fit: Fit
    check_set: Sequence[int]
    unmoved: Vectors | None
    """If its encoder has moved, the vectors of its batch by the parent's."""
    has_trained_on_labels: bool


class Judge:
    """Gives its findings to `check`, and collects the `fields` of the report."""

    def __init__(self, check: Check, candidate: Candidate) -> None:
        self._check, self._candidate, self._index = check, candidate, (index := candidate.index)
        self._names, self.fields = candidate.description.classes, dict[str, Any]()
        self._is_fair = np.zeros(len(index), bool)
        self._is_fair[index.labelled] = can_be_right(index.labels[index.labelled], index.families[index.labelled])
        self._is_kept = np.isin(index.numbers, candidate.check_set)
        self._disputed: dict[int, Regression] = {}

    def on_its_own(self, is_first: bool, has_trained: bool) -> None:
        """Its scores, and its floors: the commonest class, and the untouched encoder."""
        index, check, rows = self._index, self._check, np.flatnonzero(self._is_fair)
        if is_first:
            self._dispute(rows, disputes.among_themselves(self._ours(rows), self._names))
        if (
            has_trained and not self._candidate.fit.trees
        ):  # Only the check set has true vectors that it never trained on.
            rows = rows[self._is_kept[rows]]
        if lone := [self._names[label] for label in np.flatnonzero(np.bincount(index.labels[index.labelled]) == 1)]:
            check.remarks.append(f"These classes have one label each, and so no score: {listed(lone, 5)}.")
        if not len(rows):
            return
        truth, right, batches = index.labels[rows], self._ours(rows).right, index.batches(rows)
        self.fields["accuracy"] = 100 * right.mean()
        self.fields["by_batch"] = {name: 100 * right[batches == name].mean() for name in dict.fromkeys(batches)}
        floor = compare("All labels, against the commonest class", right, truth == np.bincount(truth).argmax())
        check.weigh(floor, may_doubt=False) if is_first else check.note(floor)
        check.has_evidence |= is_first and len(rows) >= _ENOUGH
        if has_trained:
            base = on_base_vectors(self._candidate.fit, index)
            theirs = base.head.classes[base.chances[np.searchsorted(index.labelled, rows)].argmax(axis=1)] == truth
            check.weigh(compare("All labels, against the untouched encoder", right, theirs), may_doubt=False)
            self.fields["classes_to_base"] = check.by_class(
                "the untouched encoder", self._names, truth, right, theirs, False
            )

    def score_batch(self, live: Opened, parent: Opened) -> None:
        """The live version's score on the labels that are new. It must have the parent's encoder."""
        index, rows = self._index, self._new_rows(parent)
        had_label = np.isin(index.numbers[rows], parent.index.numbers[parent.index.labelled])
        if len(rows := rows[~had_label & np.isin(index.labels[rows], live.head.classes)]):
            accuracy, low, high = (100 * one for one in share(self._answers_by(live, rows, parent)[0].right))
            self.fields["before"] = BatchScore(
                version=live.version.number, n=len(rows), accuracy=accuracy, low=low, high=high
            )

    def against(self, parent: Opened, earlier: Iterable[Opened]) -> None:
        """`earlier` are some of the parent's ancestors, since the last loss that was accepted."""
        index, who = self._index, f"version {parent.version.number}"
        rows, theirs = self._held_out_by(parent)
        ours, new = self._ours(rows, theirs.labels), self._new_rows(parent)
        before, is_familiar = self._answers_by(parent, new, parent)
        _, relabelled, learned = np.intersect1d(new, rows, return_indices=True)  # It has seen their old labels.
        before.chances[relabelled] = theirs.chances[learned]
        after, is_known = self._ours(new), np.isin(index.labels[new], parent.head.classes)
        opinions = Opinions(theirs, before), Opinions(ours, after)
        self._dispute(new, disputes.of_old_classes(*opinions, is_known, self._names, who))
        self._of_young_classes(parent, ours, new, after, is_familiar)
        # Where the parent has too few labels to dispute by, the new ones must at least agree among themselves.
        was_asked = np.isin(index.numbers[new], parent.version.to_label)
        judged = new[(~is_known | (len(rows) < _ENOUGH) & ~was_asked) & self._is_judgeable[new]]
        self._dispute(judged, disputes.among_themselves(own := self._ours(judged), self._names))
        if len(rows) < _ENOUGH and len(judged) and not self._disputed:
            self._dispute(judged, disputes.of_a_catch_all(own, self._ours(index.labelled), self._names))

        # Only new samples can show drift. A label that was changed shows nothing but itself.
        newest, paid = is_known & ~np.isin(index.numbers[new], parent.index.numbers) & self._is_judgeable[new], 0.0
        if newest.any():
            right = self._excusing_new_classes(after.at(newest), before.at(newest), parent, ours).right
            self._check.note(gain := compare(f"The newest labels, against {who}", right, before.right[newest]))
            paid = 0 if self._disputed else _paid_by(gain, before.at(newest))
        if len(rows):
            self._on_earlier_labels(parent, rows, ours, theirs, paid)
        if self._check.may_go_live and not self.fields.get("follows_drift"):
            self._since(earlier)

    def _on_earlier_labels(self, parent: Opened, rows: Indices, ours: Answers, theirs: Answers, paid: float) -> None:
        """What is `paid` covers a loss among the old classes; never one to a new class, or of most that was right."""
        check, who, is_kept = self._check, f"version {parent.version.number}", self._is_kept[rows]
        excused = self._excusing_new_classes(ours, theirs, parent, ours)
        taken, unexcused = (theirs.right & ~np.isin(one.guesses, parent.head.classes) for one in (ours, excused))
        is_taken_over = (2 * np.bincount(ours.labels, taken) > np.bincount(ours.labels, theirs.right)).any()
        is_ruined = 2 * excused.right.sum() < theirs.right.sum()
        if is_taken_over or is_ruined or 100 * unexcused.mean() > check.tolerance:
            paid = 0
        self.fields["follows_drift"] = follows_drift = paid == 100
        check.has_evidence |= follows_drift
        losses = [compare(f"The earlier labels, against {who}", excused.right, theirs.right)]
        if self._candidate.unmoved is not None and is_kept.any() and not self._candidate.fit.trees:
            losses.append(
                compare(f"The earlier check set, against {who}", excused.right[is_kept], theirs.right[is_kept])
            )
        for one in losses:
            if check.tolerance < -one.change <= paid:
                check.note(one)
                check.remarks.append("That loss is the cost of following the newest labels, which nothing disputes.")
            else:
                check.weigh(one)
        if (excused.right != ours.right).any():
            self.fields["lost_to_new_classes"] = 100 * (excused.right.mean() - ours.right.mean())
            check.note(
                compare(f"The earlier labels among the new classes too, against {who}", ours.right, theirs.right)
            )
        self.fields["classes"] = check.by_class(
            who, self._names, ours.labels, ours.right, theirs.right, not follows_drift
        )
        lost = np.flatnonzero(theirs.right & ~ours.right)
        lost = lost[np.argsort(~is_kept[lost], kind="stable")][:_REGRESSIONS_SHOWN]
        self.fields["regressions"] = self._shown(rows[lost], ours.labels[lost], ours.guesses[lost])

    @property
    def disputed(self) -> list[Regression]:
        return list(self._disputed.values())[:_REGRESSIONS_SHOWN]

    def _since(self, earlier: Iterable[Opened]) -> None:
        for one in earlier:
            rows, theirs = self._held_out_by(one)
            if len(rows):
                subject = f"Small losses have added up. The labels of version {one.version.number}, against it"
                ours = self._ours(rows, theirs.labels)
                loss = compare(subject, self._excusing_new_classes(ours, theirs, one, ours).right, theirs.right)
                if self._check.has_crept(loss):
                    return self._check.doubt(loss)

    def _of_young_classes(self, parent: Opened, old: Answers, new: Indices, after: Answers, is_familiar: Flags) -> None:
        """A class stays young until it has enough labels to stand by itself, if any other has."""
        counts = np.bincount(parent.index.labels[parent.index.labelled], minlength=len(self._names))
        young = np.intersect1d(after.labels, np.flatnonzero(counts < (_YOUNG if counts.max() >= 3 * _YOUNG else 1)))
        own = self._ours(np.flatnonzero(self._is_judgeable & np.isin(self._index.labels, young)))
        self._dispute(new, disputes.of_young_classes(old, own, after, is_familiar, young, self._names))

    def _excusing_new_classes(self, ours: Answers, theirs: Answers, since: Opened, old: Answers) -> Answers:
        """Our answers; but theirs, where ours is a class that has come since and is truly new."""
        new = np.setdiff1d(ours.guesses, known := since.head.classes)
        own = self._ours(np.flatnonzero(self._is_fair & np.isin(self._index.labels, new)))
        distinct = [label for label in new if disputes.separation([label], own, old, known).value >= disputes.DISTINCT]
        return Answers(ours.labels, np.where(np.isin(ours.guesses, distinct)[:, None], theirs.chances, ours.chances))

    def _dispute(self, rows: Indices, found: Iterable[Dispute]) -> None:
        for text, own, answers in found:
            self._check.objections.append(text)
            some = rows[own[:_REGRESSIONS_SHOWN]]
            self._disputed |= {one.number: one for one in self._shown(some, self._index.labels[some], answers)}

    def _shown(self, rows: Indices, labels: Indices, answers: Indices) -> list[Regression]:
        return [
            Regression(number=number, label=self._names[label], answer=self._names[answer])
            for number, label, answer in zip(self._index.numbers[rows].tolist(), labels, answers, strict=False)
        ]

    @cached_property
    def _is_judgeable(self) -> Flags:
        """An encoder that has trained on a label may know it by heart."""
        return self._is_fair & ~self._index.trained if self._candidate.has_trained_on_labels else self._is_fair

    def _ours(self, rows: Indices, labels: Indices | None = None) -> Answers:
        index, (head, held_out, _) = self._index, self._candidate.fit
        has_label, chances = index.labels[rows] != UNLABELLED, np.empty((len(rows), len(head.classes)), np.float32)
        chances[has_label] = held_out[np.searchsorted(index.labelled, rows[has_label])]
        chances[~has_label] = chances_in(head, index, rows[~has_label], self._candidate.description)
        return Answers.of(index.labels[rows] if labels is None else labels, chances, head.classes, len(self._names))

    def _held_out_by(self, other: Opened) -> tuple[Indices, Answers]:
        """The candidate's rows of another version's labels; and those labels as they were, with its answers."""
        theirs, head = other.index, other.head
        held_out = head.held_out or fit_head(theirs, other.version.description).head.held_out
        assert held_out
        rows = held_out.rows
        usable = can_be_right(theirs.labels[rows], theirs.families[rows]) & np.isin(
            theirs.numbers[rows], self._index.numbers
        )
        answers = Answers.of(theirs.labels[rows], held_out.chances(len(head.classes)), head.classes, len(self._names))
        return self._index.rows(theirs.numbers[rows[usable]]), answers.at(usable)

    def _new_rows(self, parent: Opened) -> Indices:
        """Those whose label is new or changed."""
        index, before = self._index, np.full(len(self._index), UNLABELLED)
        shared = np.isin(parent.index.numbers, index.numbers)
        before[index.rows(parent.index.numbers[shared])] = parent.index.labels[shared]
        return np.flatnonzero((index.labels != before) & (index.labels != UNLABELLED))

    def _answers_by(self, other: Opened, rows: Indices, parent: Opened) -> tuple[Answers, Flags]:
        """The answers for these rows of a version that has the parent's encoder, and which are familiar to it."""
        index, unmoved = self._index, self._candidate.unmoved
        vectors, is_its = index.vectors(rows), np.isin(index.numbers[rows], parent.index.numbers)
        if unmoved is not None:
            vectors[is_its] = parent.index.vectors(parent.index.rows(index.numbers[rows[is_its]]))
            vectors[~is_its] = unmoved[rows[~is_its] - (len(index) - len(unmoved))]
        chances, is_unfamiliar = other.head.answer(vectors, index.inputs(rows, other.version.description))
        return Answers.of(index.labels[rows], chances, other.head.classes, len(self._names)), ~is_unfamiliar


def _paid_by(gain: Comparison, live: Answers) -> float:
    """The points on earlier labels that a gain on the newest is worth: any number, if it is drift.

    After drift the live version still ranks the commonest label above chance. If not, answering it always is the gain.
    """
    commonest = np.array([np.bincount(live.labels).argmax()])
    if gain.low > 0 and class_rankings(live, commonest, critical(1, 0.05)).low > 0.5:
        return 100
    return min(_SMALL_LOSS, gain.change + 1) if gain.change > 0 else 0
