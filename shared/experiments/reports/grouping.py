"""Which runs make one row of a table, and which rows can be compared."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import PurePath
from typing import Any

from pydantic_core import to_json

from retentia.shared.experiments.labels import label_of
from retentia.shared.experiments.reports.records import RunRecord
from retentia.shared.experiments.tuning import TUNED
from retentia.shared.parts.catalog import Parts
from retentia.shared.results.metrics import Scores
from retentia.shared.results.result import Result
from retentia.shared.spec import Spec

_DATA, _SCORING, _SHUFFLED = ("data.", "source."), "evaluation.neighbours", "data.shuffle_classes"


@dataclass(eq=False)
class Seeds:
    """Runs that differ only in their seed."""

    label: str
    spec: Spec
    """That of the first."""
    options: dict[str, Any]
    runs: list[RunRecord] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    tuned: tuple[str, ...] = ()
    """The options that any row of the table has had tuned."""

    @cached_property
    def method(self) -> str:
        return self.runs[0].method

    @property
    def is_fork(self) -> bool:
        return self.runs[0].forked_after is not None

    @property
    def is_purely_its_method(self) -> bool:
        """A fork may have taken some of its tasks, or all, from another method."""
        lineage = self.results[0].lineage if self.results else None
        return not self.is_fork or (lineage is not None and all("method.name" not in one.changes for one in lineage))

    @cached_property
    def setting(self) -> bytes:
        """What rows must share to differ only in their method. What was tuned belongs to the method."""
        return self._written(("method.", "selector.", "train.checkpoints", *self.tuned), wanted=False)

    @cached_property
    def data(self) -> bytes:
        return self._written(_DATA, wanted=True)

    def _written(self, starts: tuple[str, ...], wanted: bool) -> bytes:
        return to_json({key: self.options[key] for key in _sifted(tuple(self.options), starts, wanted)})

    def values(self, protocol: str, read: Callable[[Scores], float | None]) -> dict[object, float | None]:
        """By what makes two runs a pair."""
        return {
            (result.spec.seed, result.provenance.data_hash): read(scores)
            for result in self.results
            if (scores := result.measures.get(protocol))
        }


@lru_cache(256)
def _sifted(keys: tuple[str, ...], starts: tuple[str, ...], wanted: bool) -> list[str]:
    """Kept, since a thousand rows have the same hundred keys."""
    return [key for key in keys if key.startswith(starts) == wanted]


def by_seed(runs: Sequence[RunRecord], names: dict[str, str], parts: Parts) -> list[Seeds]:
    found: dict[str, Seeds] = {}
    taken: dict[str, set[int]] = defaultdict(set)
    firsts: dict[str, dict[str, str]] = {}
    tuned = tuple({key for run in runs for key in run.varied.get(TUNED, {}).get("values", {})})
    for run in runs:
        options = (spec := Spec.model_validate(run.spec)).flat()
        seed, varied = options.pop("seed"), {key: value for key, value in run.varied.items() if key != "seed"}
        label = label_of(run.method, varied, parts, spec) + (f" ({names[run.experiment_id]})" if len(names) > 1 else "")
        key = to_json([label, run.experiment_id, options]).decode()
        if run.result:  # Seeds between which a plug-in or the data was edited are no samples of one thing.
            origin = run.result["provenance"]
            code = "+".join(one[:6] for one in origin.get("plugins", {}).values())
            marks = {"code": code, "data": "" if options[_SHUFFLED] else origin["data_hash"][:6]}
            first = firsts.setdefault(key, marks)
            other = "".join(f" · {what} {mark}" for what, mark in marks.items() if mark != first[what])
            label, key = label + other, key + other
        while seed in taken[key]:  # A repeat of a seed is no further sample, so it gets a row of its own.
            key += "'"
        taken[key].add(seed)
        seeds = found.setdefault(key, Seeds(label, spec, options, tuned=tuned))
        seeds.runs.append(run)
        if run.status == "completed" and (result := Result.model_validate(run.result)).is_whole:
            seeds.results.append(result)
    return list(found.values())


def comparable_groups(everything: list[Seeds]) -> list[list[Seeds]]:
    """The data's hash covers the tasks too. A row with no result yet goes where its options would put it."""
    hashes = {one.data: one.results[0].provenance.data_hash for one in everything if one.results}
    groups = defaultdict(list)
    for one in everything:
        data = one.results[0].provenance.data_hash if one.results else hashes.get(one.data, one.data)
        data = one.data if one.options[_SHUFFLED] else data  # Each seed then has tasks, and so a hash, of its own.
        groups[data, one.options[_SCORING]].append(one)
    return list(groups.values())


def titles_of(groups: list[list[Seeds]], sources: dict[str, str]) -> list[str]:
    """The data and its tasks, and whatever else tells the groups of one source apart."""
    firsts, titles = [members[0].options for members in groups], []
    values = defaultdict(set)
    for options in firsts:
        for key, value in options.items():
            if key.startswith((*_DATA, _SCORING)) and key not in ("data.tasks", "data.append"):
                values[options["data.source"], key].add(to_json(value))
    for members, options in zip(groups, firsts, strict=True):
        source, appended, results = options["data.source"], len(options["data.append"]), members[0].results
        tasks = options["data.tasks"]
        words = [sources.get(source) or PurePath(source).name, f"{tasks} task{'s' * (tasks > 1)}"]
        if appended:
            names = [task.name for task in results[0].tasks[tasks:]] if results else []
            words.append(f"then {', '.join(names) or f'{appended} more'}")
        titles.append(
            ", ".join(words + [f"{key} {value}" for key, value in options.items() if len(values[source, key]) > 1])
        )
    return titles


def differing_options(everything: list[Seeds]) -> dict[Seeds, dict[str, Any]]:
    """Each row's options that some other row has otherwise."""
    first: dict[str, Any] = {}
    shown = set[str]().union(*(_unlike(seeds.options, first) for seeds in everything)) - {"method.name"}
    return {seeds: {key: value for key, value in seeds.options.items() if key in shown} for seeds in everything}


def _unlike(options: dict[str, Any], first: dict[str, Any]) -> set[str]:
    """The keys that had another value when first seen. `first` takes in those that are new."""
    return {key for key, value in options.items() if first.setdefault(key, value) != value}
