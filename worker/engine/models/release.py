"""Fitting a draft's head, putting it through the release check, and publishing it."""

from collections.abc import Iterator

import numpy as np

from retentia.shared.data.dataset import UNLABELLED, listed
from retentia.shared.models.check import Check
from retentia.shared.models.check.judge import Candidate, Judge
from retentia.shared.models.check.statistics import Flags, compare
from retentia.shared.models.head.fitting import Fit, Opened, fit_head
from retentia.shared.models.lifecycle import report_of
from retentia.shared.models.lineage import unused
from retentia.shared.models.records import EncoderFiles, Report, Version
from retentia.worker.engine.models.draft import Draft
from retentia.worker.engine.models.encoder import save_learner
from retentia.worker.engine.models.pinning import Scored
from retentia.worker.engine.models.showing import to_be_shown
from retentia.worker.engine.plugins.parts import part_class, plugin_hashes
from retentia.worker.engine.running.batch import embed_batch

_MOST_RETRIEVED = 256


def publish(draft: Draft) -> Report:
    draft.progress("Fitting the head, and checking the version")
    folder, fit = draft.folder, fit_head(draft.index, draft.description, draft.opened)
    if draft.parent and draft.description.encodes_unlike(draft.parent.description):
        draft.progress("Exporting the encoder")  # The graph has the encoding in it.
        draft.encoder = save_learner(folder, draft.learner(draft.encoder), draft.encoder.made_in, None)
    pinned = [Scored(draft, pin) for pin in draft.header.pins]
    report = _checked(draft, fit, pinned)
    to_label, to_review = to_be_shown(draft, fit.head, report)
    version = Version(
        number=draft.number,
        parent=draft.builds_on,
        job=draft.control.job,
        description=draft.description,
        encoder=draft.encoder,
        carrying=draft.alignment,
        includes=draft.includes,
        head=folder.write_arrays(**fit.head.as_arrays()),
        check=draft.check,
        to_label=to_label,
        to_review=to_review,
        report=report,
        **dict(draft.index.contents),
    )
    draft.index.cache_vectors()
    if not report.decision and (lacking := [str(one) for one in unused(folder, draft.header, version)]):
        report.warnings.append(f"It lacks what was held or rolled back: {listed(lacking)}. You can still include that.")
    if aside := _newly_aside(draft):
        report.warnings.append(f"{aside:,} of its labels are of a retired class, so their samples are kept aside.")
    for number in version.kept_samples & draft.arrived.keys():
        folder.write_sample(number, draft.samples([number])[0])
    in_use = draft.live.version.encoder if draft.live and not report.ship else draft.encoder
    pins = {pin.samples: pin for pin in (one.pin_for(in_use) for one in pinned)}
    with folder.editing(draft.control.confirm) as header:
        if (header.live, header.tip) != (draft.header.live, draft.header.tip):
            report.reasons.append(f"Version {header.live} was promoted meanwhile, so this one waits for a person.")
        elif report.decision:
            header.live, header.tip = (draft.number if n == draft.builds_on else n for n in (header.live, header.tip))
        elif report.ship:
            header.tip, header.live = draft.number, header.live if header.policy.wait else draft.number
        if draft.renamed and (threshold := header.policy.thresholds.get(draft.renamed[0])):
            header.policy.thresholds[draft.renamed[1]] = threshold
        report.live = header.live
        report.summary += " It waits for a person." if report.ship and header.live != draft.number else ""
        header.versions.append(folder.write_version(version))
        header.pins = [pins.get(pin.samples, pin) for pin in header.pins]
        header.next_number, header.plugins = draft.next_number, plugin_hashes(draft.spec)
    return report_of(folder, version)


def _newly_aside(draft: Draft) -> int:
    if not draft.opened or "decision" in draft.facts:
        return 0
    now, before = (
        int((one.given != UNLABELLED).sum()) - len(one.labelled) for one in (draft.index, draft.opened.index)
    )
    return max(0, now - before)


def _checked(draft: Draft, fit: Fit, pinned: list[Scored]) -> Report:
    check, parent = Check(draft.header.policy.tolerance, objections=draft.objections), draft.opened
    has_moved = bool(parent and draft.encoder.made_in != parent.version.encoder.made_in)
    uses_labels = part_class("objective", draft.spec.objective.name).uses_labels
    unmoved = draft.unmoved if has_moved else None
    judge = Judge(check, Candidate(draft.index, draft.description, fit, draft.check, unmoved, uses_labels))
    had_labels, is_decided = bool(parent and len(parent.head.classes)), "decision" in draft.facts
    if parent and had_labels and not is_decided:
        judge.against(parent, _earlier(draft))
        if draft.facts.get("batch") and not draft.was_asked_for:
            live = (
                draft.live
                if draft.live and draft.live.version.encoder.made_in == parent.version.encoder.made_in
                else parent
            )
            judge.score_batch(live, parent)
    if parent and has_moved and not (check.has_evidence or fit.trees):
        _by_retrieval(draft, check, parent.version)
    judge.on_its_own(is_first=not had_labels, has_trained=bool(draft.encoder.made_in))
    for one in pinned:
        one.judge(check, fit.head, [version.number for version in _since_a_loss(draft, past_drift=True)])
    if is_decided:  # What it costs is said, but is the owner's to judge.
        findings = check.objections + check.doubts + check.remarks
        check = Check(check.tolerance, remarks=findings, comparisons=check.comparisons, has_evidence=True)
    report = Report(
        version=draft.number,
        ship=check.may_go_live,
        verdict=check.verdict,
        summary="",
        reasons=check.objections + check.doubts + check.remarks,
        against=draft.builds_on,
        comparisons=check.comparisons,
        disputed=judge.disputed,
        **draft.facts,
        **judge.fields,
    )
    report.summary = _verdict(report) + (f" {report.before}" if report.before else "")
    return report


def _verdict(report: Report) -> str:
    number = report.version
    if not report.ship:
        verdict = "Hold" if report.verdict == "hold" else "Unsure of"
        waits = "" if report.verdict == "hold" else " A drop shows and may be large, so it waits for a person."
        return f"{verdict} version {number}.{waits} {report.reasons[0]}"
    if report.decision:
        finding = report.decision
    elif report.verdict == "unsure":
        finding = "nothing shows harm, but there are too few labels to call it safe"
    elif report.follows_drift:
        finding = f"it gains on the newest labels against version {report.against}"
    elif report.classes or report.accuracy is None:
        finding = f"it has no large loss against version {report.against}"
    else:
        finding = f"it gets {report.accuracy:.1f}% of held-out labels right"
    if report.lost_to_new_classes >= 1:
        finding += f", apart from {report.lost_to_new_classes:.1f} points of the earlier labels that new classes take"
    return f"Ship version {number}{', unproven' * (report.verdict == 'unsure')}: {finding}."


def _since_a_loss(draft: Draft, past_drift: bool = False) -> Iterator[Version]:
    """The draft's ancestors, back to the last whose loss was accepted: by a person, or as the cost of drift."""
    version = draft.parent
    while version:
        yield version
        is_last = (
            not version.report.ship or version.report.decision or (version.report.follows_drift and not past_drift)
        )
        version = None if is_last or not version.parent else draft.versions[version.parent - 1]


def _earlier(draft: Draft) -> Iterator[Opened]:
    """Ever fewer of the parent's ancestors, the further back they are; but always the oldest, and the live one."""
    versions = [one for one in list(_since_a_loss(draft))[1:] if one.number not in draft.header.dropped]
    for place, version in enumerate(versions, 1):
        is_chosen = place.bit_count() == 1 or place == len(versions) or version.number == draft.header.live
        if is_chosen and (opened := Opened.of(draft.folder, version)).head.held_out:
            yield opened


def _by_retrieval(draft: Draft, check: Check, parent: Version) -> None:
    """Where the labels are too few to judge an encoder that has moved."""
    if not len(x := draft.samples(draft.check[:: len(draft.check) // _MOST_RETRIEVED + 1])):
        return

    def retrieves(files: EncoderFiles) -> Flags:
        """Whether an augmented view of each sample is nearest to that sample."""
        learner = draft.learner(files)
        views, originals = (embed_batch(learner, x, draft.control, augmented=flag) for flag in (True, False))
        return (views @ originals.T).argmax(axis=1) == np.arange(len(x))

    subject = f"Views that find their original, against version {parent.number}"
    one = compare(subject, retrieves(draft.encoder), retrieves(parent.encoder))
    check.weigh(one, may_doubt=not len(draft.index.labelled))
