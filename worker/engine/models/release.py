"""Judging a draft against the live version and the untouched encoder, and publishing it."""

from functools import cached_property

import numpy as np

from retentia.shared.data.dataset import UNLABELLED, Indices, listed
from retentia.shared.models.check import ENOUGH, Check, Flags, guessing
from retentia.shared.models.classifiers import Vectors, fit_ridge
from retentia.shared.models.head import Head
from retentia.shared.models.index import Index
from retentia.shared.models.lifecycle import report_of
from retentia.shared.models.lineage import unused
from retentia.shared.models.records import Regression, Report, Version
from retentia.shared.models.segments import positions
from retentia.worker.engine.learning.learner import Learner
from retentia.worker.engine.models.draft import Draft
from retentia.worker.engine.models.encoder import save_learner
from retentia.worker.engine.plugins.parts import plugin_hashes
from retentia.worker.engine.running.batch import embed_batch

_REGRESSIONS_SHOWN, _MOST_RETRIEVED = 100, 256


def publish(draft: Draft) -> Report:
    draft.progress("Fitting the head, and checking the version")
    folder, (head, held_out) = draft.folder, Head.fit(draft.index, draft.widen)
    draft.choose_to_label(head)
    if draft.parent and draft.description.encodes_unlike(draft.parent.description):
        draft.progress("Exporting the encoder")  # The graph has the encoding in it.
        draft.encoder = save_learner(folder, draft.learner(draft.encoder), draft.encoder.made_in, None)
    version = Version(
        number=draft.number,
        parent=draft.header.tip,
        job=draft.control.job,
        description=draft.description,
        encoder=draft.encoder,
        carrying=draft.alignment,
        includes=draft.includes,
        head=folder.write_arrays(**head.as_arrays()),
        check=draft.check,
        to_label=draft.to_label,
        report=(report := _Judge(draft, head, held_out).report()),
        **dict(draft.index.contents),
    )
    draft.index.cache_vectors()
    if lacking := [str(one) for one in unused(folder, draft.header, version)]:
        report.warnings.append(f"It lacks what was held or rolled back: {listed(lacking)}. You can still include that.")
    for number in version.kept_samples & draft.arrived.keys():
        folder.write_sample(number, draft.samples([number])[0])
    with folder.editing(draft.control.confirm) as header:
        if (header.live, header.tip) != (draft.header.live, draft.header.tip):
            report.reasons.append(f"Version {header.live} was promoted meanwhile, so this one waits for a person.")
        elif report.ship:
            header.tip, header.live = draft.number, header.live if header.policy.wait else draft.number
        report.live = header.live
        report.summary += " It waits for a person." if report.ship and header.live != draft.number else ""
        header.versions.append(folder.write_version(version))
        header.next_number, header.plugins = draft.next_number, plugin_hashes(draft.spec)
    return report_of(folder, version)


class _Judge:
    """Runs the release check on a draft. Every answer is by a head that has not seen that sample's label."""

    def __init__(self, draft: Draft, head: Head, held_out: Vectors) -> None:
        self._draft, self._classes, index = draft, head.linear.classes, draft.index
        self._live = live = draft.folder.version(draft.header) if draft.header.live else None
        self._live_index = Index(draft.folder, live)
        self._moved = draft.encoder.made_in != (live.encoder.made_in if live else 0)
        self._check = Check(draft.header.policy.tolerance, draft.description.classes, objections=draft.objections)
        self._numbers, self._truth = index.numbers[index.labelled], index.labels[index.labelled]
        # Only the check set's samples can be put through both encoders. With one encoder, every label serves.
        self._judged = np.isin(self._numbers, draft.check) if self._moved else np.ones(len(self._numbers), bool)
        self._answers = self._classes[held_out.argmax(axis=1)] if len(self._classes) else self._truth
        self._known = np.unique(self._live_index.labels[self._live_index.labelled])

    def report(self) -> Report:
        draft, check, judged, right = self._draft, self._check, self._judged, self._answers == self._truth
        fields, evidence = dict(draft.facts), int(judged.sum())
        if len(self._known) and len(self._classes):
            evidence = self._against_live(fields)
        elif self._live and self._moved:
            evidence = self._by_retrieval()
        self._new_labels()
        if draft.encoder.made_in and judged.any():
            base, scores = Head.fit(draft.index, draft.widen, of_base=True)
            pair = right[judged], (base.linear.classes[scores.argmax(axis=1)] == self._truth)[judged]
            check.overall("All classes, against the untouched encoder", *pair)
            fields["classes_to_base"] = check.by_class(
                "the untouched encoder", self._truth[judged], *pair, may_hold=False
            )
        if judged.any():
            batches = draft.index.batches(draft.index.labelled)
            fields["accuracy"] = 100 * right[judged].mean()
            fields["by_batch"] = {name: 100 * right[judged & (batches == name)].mean() for name in set(batches[judged])}
        verdict = check.verdict(evidence)
        ship = verdict == "ship" or (verdict == "unsure" and not (self._live and self._moved))
        if verdict == "unsure":
            check.remarks.insert(0, f"The check needs {ENOUGH} labelled samples to judge by, and has {evidence}.")
        return Report(
            version=draft.number,
            ship=ship,
            verdict=verdict,
            summary=self._summary(verdict, ship, fields.get("accuracy")),
            reasons=check.objections + check.remarks,
            against=self._live.number if self._live else None,
            comparisons=check.comparisons,
            **fields,
        )

    def _summary(self, verdict: str, ship: bool, accuracy: float | None) -> str:
        number, live = self._draft.number, self._live
        if verdict == "hold":
            return f"Hold version {number}. {self._check.objections[0]}"
        if verdict == "unsure":
            why = "it is the first" if not live else f"its encoder has {'' if self._moved else 'not '}moved"
            return (
                f"{'Ship' if ship else 'Hold'} version {number}, since {why}: there are too few labels to call it safe."
            )
        findings = [f"it gets {accuracy:.1f}% right"] if accuracy is not None else []
        findings += [f"no loss against version {live.number} shows"] if live else []
        return f"Ship version {number}: {', and '.join(findings)}."

    def _among(self, classes: Indices) -> Indices:
        """The answers, for samples of these classes, of a head that knows no others."""
        answers, own = np.full(len(self._truth), UNLABELLED), np.isin(self._truth, classes)
        if own.all():
            return self._answers
        if own.any():
            index, rows = self._draft.index, self._draft.index.labelled[own]
            head, scores = fit_ridge(index.vectors(rows), self._truth[own], self._draft.widen, index.families[rows])
            answers[own] = head.classes[scores.argmax(axis=1)]
        return answers

    @cached_property
    def _among_old(self) -> Indices:
        return self._among(self._known)

    def _against_live(self, fields: dict[str, object]) -> int:
        assert self._live
        check, against = self._check, f"version {self._live.number}"
        old = self._judged & np.isin(self._truth, self._known)
        truth, numbers, answers = self._truth[old], self._numbers[old], self._answers[old]
        theirs, ours = self._live_answers(numbers) == truth, self._among_old[old] == truth
        if grew := len(np.setdiff1d(self._classes, self._known)):
            check.overall(f"Old classes among themselves, against {against}", ours, theirs)
            check.by_class(f"{against}, to the new ones", truth, answers == truth, theirs, may_hold=False)
        subject = "Old classes among all" if grew else "All classes"  # New ones always take a few answers.
        check.overall(f"{subject}, against {against}", answers == truth, theirs, may_hold=not grew)
        fields["classes"] = check.by_class(against, truth, ours, theirs, may_hold=True)
        lost = np.flatnonzero(theirs & (answers != truth))
        lost = lost[np.argsort(~np.isin(numbers[lost], self._draft.check), kind="stable")][:_REGRESSIONS_SHOWN]
        fields["regressions"] = [
            Regression(number=numbers[at], label=check.names[truth[at]], answer=check.names[answers[at]]) for at in lost
        ]
        return len(truth)

    @cached_property
    def _live_head(self) -> tuple[Head, Indices]:
        head, held_out = Head.fit(self._live_index, self._draft.widen)
        return head, head.linear.classes[held_out.argmax(axis=1)]

    def _live_answers(self, numbers: Indices) -> Indices:
        assert self._live
        draft, index, (head, held_out) = self._draft, self._live_index, self._live_head
        is_its = np.isin(numbers, index.numbers)
        vectors = draft.index.vectors(draft.index.rows(numbers))
        vectors[is_its] = index.vectors(index.rows(numbers[is_its])) if is_its.any() else 0
        if self._moved and not is_its.all():
            x = draft.samples(numbers[~is_its].tolist())
            vectors[~is_its] = embed_batch(draft.learner(self._live.encoder), x, draft.control)
        answers, fitted = head.linear.predict(vectors), index.numbers[index.labelled]
        seen = np.isin(numbers, fitted)
        answers[seen] = held_out[positions(fitted, numbers[seen])]
        return answers

    def _by_retrieval(self) -> int:
        assert self._live
        draft = self._draft
        if not len(x := draft.samples(draft.check[:: len(draft.check) // _MOST_RETRIEVED + 1])):
            return 0

        def retrieves(learner: Learner) -> Flags:
            """Whether an augmented view of each sample is nearest to that sample."""
            views, originals = (embed_batch(learner, x, draft.control, augmented=flag) for flag in (True, False))
            return (views @ originals.T).argmax(axis=1) == np.arange(len(x))

        ours, theirs = (retrieves(draft.learner(files)) for files in (draft.encoder, self._live.encoder))
        self._check.overall(f"Views that find their original, against version {self._live.number}", ours, theirs)
        return len(x)

    def _new_labels(self) -> None:
        """Samples that the model asked about are hard by choice, and say nothing of their labels."""
        draft, truth, index = self._draft, self._truth, self._live_index
        before = dict(zip(index.numbers[index.labelled].tolist(), index.labels[index.labelled].tolist(), strict=True))
        is_new = np.array(
            [before.get(n) != label for n, label in zip(self._numbers.tolist(), truth, strict=True)], bool
        )
        usable = np.bincount(truth)[truth] > 1
        if draft.spec.objective.name == "supervised":  # It may have learned them by heart.
            usable &= ~draft.index.trained[draft.index.labelled]
        unasked = ~np.isin(self._numbers, draft.parent.to_label if draft.parent else [])
        of_new = usable & unasked & ~np.isin(truth, self._known)
        if len(new := np.unique(truth[of_new])) > 1:
            answers, subject = self._among(new)[of_new], f"The {len(new)} new classes among themselves"
            self._check.against_chance(subject, truth[of_new], answers, guessing(truth[of_new], answers))
        elif len(self._classes) > 1:
            self._check.against_chance("The new class", truth[of_new], self._answers[of_new], 1 / len(self._classes))
        of_old = usable & unasked & is_new & np.isin(truth, self._known)
        if len(np.unique(truth[of_old])) > 1:
            answers, usual = self._among_old[of_old], (self._live_head[1] == index.labels[index.labelled]).mean()
            chance = guessing(truth[of_old], answers)
            self._check.against_chance("New labels of old classes", truth[of_old], answers, chance, usual)
