"""The results table: a row for each set of runs that differ only in their seed.

Rows are ranked and compared only within a group: those that were scored on the same data and tasks, in the same way.
"""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic import Field

from retentia.shared.errors import InputError
from retentia.shared.experiments.reports.grouping import Seeds, by_seed, comparable_groups, differing_options, titles_of
from retentia.shared.experiments.reports.published import Published, published_for
from retentia.shared.experiments.reports.records import RunRecord
from retentia.shared.experiments.reports.statistics import Difference, correct, mean_and_std, paired
from retentia.shared.experiments.reports.trials import TrialRow, budget_of, trial_rows
from retentia.shared.experiments.reports.verdict import Finding, judge, sentence
from retentia.shared.experiments.tuning import trial_number
from retentia.shared.parts.catalog import KNOWN, Parts
from retentia.shared.results.conditions import WITHOUT_COPIES, conditions
from retentia.shared.results.metrics import Scores, mean
from retentia.shared.results.result import CLASS_IL, OWN_ANSWERS, TASK_IL
from retentia.shared.schemas import Schema
from retentia.shared.spec.rules import trains_nothing


class TableRow(Schema):
    id: str
    """That of its first run. Give it as `baseline`."""
    label: str
    method: str
    group: int
    """Its place in `groups`."""
    options: dict[str, Any]
    """Those in which the table's rows differ."""
    runs: list[str]
    seeds: list[int]
    """Those of its runs."""
    n: int
    """The runs that were completed. Only they count."""
    acc_mean: float | None
    acc_std: float | None
    fgt_mean: float | None
    fgt_std: float | None
    last_acc_mean: float | None
    """This and the next five are given where the table's protocol is class-IL, or a head that answers for the row."""
    last_acc_std: float | None
    average_acc_mean: float | None
    average_acc_std: float | None
    task_il_mean: float | None
    task_il_std: float | None
    seconds_mean: float | None
    untrained: float | None
    pretrained: bool
    """Whether that floor is an untouched pretrained encoder's."""
    raw: float | None
    majority: float | None
    difference: Difference | None
    """Of Acc, to its group's baseline."""
    why_no_difference: str | None
    findings: list[Finding]
    published: list[Published]


class Group(Schema):
    """Rows that share their data, tasks and scoring."""

    title: str
    conditions: str
    """The classifier, the labels a class, and any cap or noise."""
    baseline: str
    verdict: str | None
    """On the row with the best Acc. References, and rows of one seed, count only where there is no other."""


class Table(Schema):
    protocol: str
    protocols: list[str]
    scored_on: list[str]
    baseline: str | None
    verdict: str | None
    """That of the first group, or of the one whose baseline was asked for."""
    groups: list[Group]
    rows: list[TableRow]
    trials: list[TrialRow] = Field([])
    budget: str | None = None
    """What tuning the rows had."""
    missing: list[str] = Field([])
    """With `skip_missing`, the ids that were passed over."""


_REFERENCES = ("multitask", "frozen")
_NOT_TRAINED = "A frozen encoder is not trained."


def build_table(
    runs: Sequence[RunRecord],
    names: dict[str, str],
    protocol: str | None,
    baseline: str | None,
    parts: Parts = KNOWN,
    sources: dict[str, str] | None = None,
    skip_missing: bool = False,
) -> Table:
    """`names` are the experiments', by id, and `sources` the datasets'.

    `skip_missing` passes over a protocol or a baseline that the runs lack.
    """
    trials = trial_rows(runs, parts)
    everything = by_seed([run for run in runs if not trial_number(run.varied)] or runs, names, parts)
    results = [result for seeds in everything for result in seeds.results]
    protocols = list(dict.fromkeys(name for result in results for name in result.measures))
    if protocol and protocols and protocol not in protocols:
        if not skip_missing:
            raise InputError("protocol", f"these runs have {', '.join(protocols)}.")
        protocol = None
    # Where only some runs are supervised, only the other protocols can compare them all.
    shared = [name for name in protocols if all(name in one.measures for one in results) or name not in OWN_ANSWERS]
    protocol = protocol or next(iter(shared or protocols), everything[0].options["evaluation.protocol"])
    asked, differing = _asked_for(everything, baseline), differing_options(everything)
    if baseline and not (asked or skip_missing):
        raise InputError("baseline", "give a row's id, its label, or a method of this table.")
    comparable = comparable_groups(everything)
    groups, rows = [], []
    for place, (members, title) in enumerate(zip(comparable, titles_of(comparable, sources or {}), strict=True)):
        base = asked if asked and asked in members else min(members, key=_unlike_finetune)
        purest = sorted((seeds for seeds in members if seeds.is_purely_its_method), key=lambda seeds: seeds.is_fork)
        alike = {(seeds.method, seeds.setting): seeds for seeds in reversed(purest)}
        own = [_row(seeds, alike, base, protocol, place, differing[seeds], parts) for seeds in members]
        correct(row.difference for row in own)
        for family in zip(*(row.findings for row in own), strict=True):
            correct(finding.difference for finding in family)
        for row in own:
            row.findings = [judge(one.against, one.difference, one.why_not) for one in row.findings]
        scored = (row for row in own if row.acc_mean is not None)
        best = max(scored, key=lambda row: (row.method not in _REFERENCES, row.n > 1, row.acc_mean), default=None)
        stated = _conditions(members, own, protocol, parts)
        groups.append(Group(title=title, conditions=stated, baseline=base.runs[0].id, verdict=best and _verdict(best)))
        rows += own
    main = next((group for group, members in zip(groups, comparable, strict=True) if asked in members), groups[0])
    return Table(
        protocol=protocol,
        protocols=protocols,
        scored_on=list(dict.fromkeys(result.scored_on for result in results)),
        baseline=main.baseline,
        verdict=main.verdict,
        groups=groups,
        rows=rows,
        trials=trials,
        budget=budget_of(runs, trials, parts),
    )


def _conditions(members: list[Seeds], rows: list[TableRow], protocol: str, parts: Parts) -> str:
    """A group's conditions, and each row's score without the test samples that have a copy in training."""
    stated = dict.fromkeys(conditions(one.spec, protocol, parts) for one in members)
    clean = (mean(one.values(protocol + WITHOUT_COPIES, lambda scores: scores.acc).values()) for one in members)
    beside = [f"{row.label} {acc:.2f}" for row, acc in zip(rows, clean, strict=True) if acc is not None]
    note = f" Without the test samples that have a copy in training: {', '.join(beside)}." if beside else ""
    return " Or: ".join(stated) + note


def _verdict(best: TableRow) -> str | None:
    if best.pretrained and all(finding.why_not == _NOT_TRAINED for finding in best.findings):
        return f"{best.label} is the untouched pretrained encoder, and scores {best.acc_mean:.2f} with no training."
    return sentence(best.label, best.findings)


def _unlike_finetune(seeds: Seeds) -> tuple[bool, bool, bool]:
    return not seeds.is_purely_its_method, seeds.method != "finetune", seeds.is_fork


def _asked_for(everything: list[Seeds], wanted: str | None) -> Seeds | None:
    for seeds in everything:
        if wanted in (seeds.label, *(run.id for run in seeds.runs)):
            return seeds
    return next((seeds for seeds in everything if seeds.method == wanted), None)


def _row(
    seeds: Seeds,
    alike: dict[tuple[str, bytes], Seeds],
    base: Seeds,
    protocol: str,
    group: int,
    options: dict[str, Any],
    parts: Parts,
) -> TableRow:
    """`alike` has the group's rows by their method and setting."""

    def figures(read: Callable[[Scores], float | None], of: Seeds | None = seeds) -> dict[object, float | None]:
        return of.values(protocol, read) if of else {}

    def acc_of(scores: Scores) -> float | None:
        return scores.acc

    def after_first_task(scores: Scores) -> float | None:
        """Where the first row scores every task, it is what Frozen would end on."""
        return mean(scores.accuracy[0]) if len(scores.accuracy) > 1 and None not in scores.accuracy[0] else None

    def why_not(other: Seeds | None, lacking: str) -> str:
        if not acc:
            return f"This row has no {protocol} score." if seeds.results else "No run of this row is completed."
        return "This is that row." if other is seeds else "The two share no completed seed." if other else lacking

    acc, untrained = figures(acc_of), figures(lambda scores: mean(scores.untrained))
    frozen, finetune = (alike.get((method, seeds.setting)) for method in ("frozen", "finetune"))
    pretrained = any(result.pretrained for result in seeds.results)
    encoder = f"the {'untouched pretrained' if pretrained else 'untrained'} encoder"
    findings = [judge(encoder, paired(acc, untrained), why_not(None, f"{encoder.capitalize()} has no such score."))]
    for against, other, theirs, title in (
        ("stopping after task 1", frozen, figures(acc_of, frozen) or figures(after_first_task), "Frozen"),
        ("Finetune", finetune, figures(acc_of, finetune), "Finetune"),
    ):
        lacking = f"No {title} row has the same data, network and training options."
        findings.append(judge(against, None if other is seeds else paired(acc, theirs), why_not(other, lacking)))
    if trains_nothing(seeds.options, parts):
        findings = [judge(finding.against, None, _NOT_TRAINED) for finding in findings]
    acc_mean, acc_std = mean_and_std(acc.values())
    fgt_mean, fgt_std = mean_and_std(figures(lambda scores: scores.fgt).values())
    difference = None if seeds is base else paired(acc, figures(acc_of, base))
    answered = [result for result in seeds.results if result.is_class_il(protocol)]
    last_mean, last_std = mean_and_std(result.last_acc for result in answered)
    average_mean, average_std = mean_and_std(result.average_acc for result in answered)
    task_il_mean, task_il_std = mean_and_std(seeds.values(TASK_IL, acc_of).values() if answered else [])
    return TableRow(
        id=seeds.runs[0].id,
        label=seeds.label,
        method=seeds.method,
        group=group,
        options=options,
        runs=[run.id for run in seeds.runs],
        seeds=[run.spec["seed"] for run in seeds.runs],
        n=len(acc),
        acc_mean=acc_mean,
        acc_std=acc_std,
        fgt_mean=fgt_mean,
        fgt_std=fgt_std,
        last_acc_mean=last_mean,
        last_acc_std=last_std,
        average_acc_mean=average_mean,
        average_acc_std=average_std,
        task_il_mean=task_il_mean,
        task_il_std=task_il_std,
        seconds_mean=mean(result.seconds for result in seeds.results),
        untrained=mean(untrained.values()),
        pretrained=pretrained,
        raw=mean(figures(lambda scores: mean(scores.raw)).values()),
        majority=mean(figures(lambda scores: mean(scores.majority)).values()),
        difference=difference,
        why_no_difference=None if difference else why_not(base, ""),
        findings=findings,
        published=published_for(seeds.results[0], CLASS_IL if answered else protocol) if seeds.results else [],
    )
