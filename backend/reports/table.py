"""The results table: a row for each set of runs that differ only in their seed."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from retentia.backend.reports.published import Published, published_for
from retentia.backend.reports.statistics import Difference, mean_and_std, paired
from retentia.backend.reports.verdict import Finding, judge, sentence
from retentia.backend.schemas import Schema
from retentia.backend.views import label_of
from retentia.shared.errors import InputError
from retentia.shared.metrics import Scores, mean
from retentia.shared.result import Result
from retentia.shared.spec import Spec
from retentia.shared.spec.parts import KNOWN, Parts
from retentia.shared.store.tables import RunRow


class TableRow(Schema):
    id: str
    """That of its first run. Give it as `baseline`."""
    label: str
    method: str
    options: dict[str, Any]
    """Those in which the table's rows differ."""
    runs: list[str]
    n: int
    """The runs that were completed. Only they count."""
    acc_mean: float | None
    acc_std: float | None
    fgt_mean: float | None
    fgt_std: float | None
    seconds_mean: float | None
    untrained: float | None
    raw: float | None
    majority: float | None
    difference: Difference | None
    """Of Acc, to the baseline."""
    findings: list[Finding]
    published: list[Published]


class Table(Schema):
    protocol: str
    protocols: list[str]
    scored_on: list[str]
    baseline: str | None
    verdict: str | None
    """On the row with the best Acc, the references aside."""
    rows: list[TableRow]


@dataclass
class _Group:
    """Runs that differ only in their seed."""

    label: str
    options: dict[str, Any]
    runs: list[RunRow] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)

    @property
    def method(self) -> str:
        return self.runs[0].method

    @property
    def setting(self) -> dict[str, Any]:
        return {
            key: value
            for key, value in self.options.items()
            if not key.startswith(("method.", "selector.", "train.checkpoints"))
        }

    def values(self, protocol: str, read: Callable[[Scores], float | None]) -> dict[object, float | None]:
        """By what makes two runs a pair."""
        return {
            (result.spec.seed, result.provenance.data_hash): read(result.measures[protocol])
            for result in self.results
            if protocol in result.measures
        }


def build_table(
    runs: Sequence[RunRow], names: dict[str, str], protocol: str | None, baseline: str | None, parts: Parts = KNOWN
) -> Table:
    """`names` are the experiments', by id."""
    groups = _grouped(runs, names, parts)
    results = [result for group in groups for result in group.results]
    protocols = list(dict.fromkeys(name for result in results for name in result.measures))
    if protocol and protocols and protocol not in protocols:
        raise InputError("protocol", f"these runs have {', '.join(protocols)}.")
    protocol = protocol or next(iter(protocols), groups[0].options["evaluation.protocol"])
    base = _baseline(groups, baseline)
    rows = [_row(group, groups, base, protocol) for group in groups]
    scored = [row for row in rows if row.acc_mean is not None]
    best = max(scored, key=lambda row: (row.method not in ("multitask", "frozen"), row.acc_mean), default=None)
    return Table(
        protocol=protocol,
        protocols=protocols,
        scored_on=list(dict.fromkeys(result.scored_on for result in results)),
        baseline=base.runs[0].id,
        verdict=best and sentence(best.label, best.findings),
        rows=rows,
    )


def _grouped(runs: Sequence[RunRow], names: dict[str, str], parts: Parts) -> list[_Group]:
    groups: dict[str, _Group] = {}
    seeds: dict[str, set[int]] = defaultdict(set)
    codes: dict[str, dict[str, str]] = {}
    for run in runs:
        options = Spec.model_validate(run.spec).flat()
        seed, varied = options.pop("seed"), {key: value for key, value in run.varied.items() if key != "seed"}
        label = label_of(run.method, varied, parts) + (f" ({names[run.experiment_id]})" if len(names) > 1 else "")
        key = json.dumps([label, run.experiment_id, options])
        # Seeds of a plug-in that was edited in between are no samples of one method.
        if run.result and codes.setdefault(key, code := run.result["provenance"].get("plugins")) != code:
            label, key = f"{label} · code {'+'.join(one[:6] for one in code.values())}", f"{key}{code}"
        while seed in seeds[key]:  # A repeat of a seed is no further sample, so it gets a row of its own.
            key += "'"
        seeds[key].add(seed)
        group = groups.setdefault(key, _Group(label, options))
        group.runs.append(run)
        if run.status == "completed":
            group.results.append(Result.model_validate(run.result))
    return list(groups.values())


def _baseline(groups: list[_Group], wanted: str | None) -> _Group:
    if wanted is None:
        return next((group for group in groups if group.method == "finetune"), groups[0])
    for group in groups:
        if wanted in (group.label, *(run.id for run in group.runs)):
            return group
    if group_of_method := next((group for group in groups if group.method == wanted), None):
        return group_of_method
    raise InputError("baseline", "give a row's id, its label, or a method of this table.")


def _row(group: _Group, groups: list[_Group], base: _Group, protocol: str) -> TableRow:
    def figures(read: Callable[[Scores], float | None], of: _Group | None = group) -> dict[object, float | None]:
        return of.values(protocol, read) if of else {}

    def counterpart(method: str) -> _Group | None:
        alike = (other for other in groups if other.method == method and other.setting == group.setting)
        return next((other for other in alike if other.runs[0].forked_after is None), None)

    def acc_of(scores: Scores) -> float | None:
        return scores.acc

    def after_first_task(scores: Scores) -> float | None:
        """Where the first row scores every task, it is what Frozen would end on."""
        return mean(scores.accuracy[0]) if len(scores.accuracy) > 1 and None not in scores.accuracy[0] else None

    acc, untrained = figures(acc_of), figures(lambda scores: mean(scores.untrained))
    frozen = figures(acc_of, counterpart("frozen")) or figures(after_first_task)
    findings = [judge("the untrained encoder", paired(acc, untrained))]
    for against, method, theirs in (
        ("stopping after task 1", "frozen", frozen),
        ("Finetune", "finetune", figures(acc_of, counterpart("finetune"))),
    ):
        findings.append(judge(against, None if counterpart(method) is group else paired(acc, theirs)))
    (acc_mean, acc_std), (fgt_mean, fgt_std) = (
        mean_and_std(acc.values()),
        mean_and_std(figures(lambda scores: scores.fgt).values()),
    )
    return TableRow(
        id=group.runs[0].id,
        label=group.label,
        method=group.method,
        options=_distinguishing(group, groups),
        runs=[run.id for run in group.runs],
        n=len(acc),
        acc_mean=acc_mean,
        acc_std=acc_std,
        fgt_mean=fgt_mean,
        fgt_std=fgt_std,
        seconds_mean=mean(result.seconds for result in group.results),
        untrained=mean(untrained.values()),
        raw=mean(figures(lambda scores: mean(scores.raw)).values()),
        majority=mean(figures(lambda scores: mean(scores.majority)).values()),
        difference=None if group is base else paired(acc, figures(acc_of, base)),
        findings=findings,
        published=published_for(group.results[0]) if group.results and protocol == "within-task" else [],
    )


def _distinguishing(group: _Group, groups: list[_Group]) -> dict[str, Any]:
    """A method's own options are compared within that method, where they mean the same."""
    same_method = [other for other in groups if other.method == group.method]
    return {
        key: value
        for key, value in group.options.items()
        if key != "method.name"
        and any(
            other.options.get(key, value) != value
            for other in (same_method if key.startswith("method.") and key != "method.memory" else groups)
        )
    }
