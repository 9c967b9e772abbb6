"""A run's result: `result.json`, and `result` in the API. It is whole at every task's end."""

from collections.abc import Sequence
from html import escape
from typing import Any, Literal

from pydantic import BaseModel, Field, computed_field

from retentia.shared.results.conditions import conditions
from retentia.shared.results.heatmaps import heatmaps
from retentia.shared.results.metrics import Row, Scores, mean
from retentia.shared.spec import Spec
from retentia.shared.spec.rules import answers_by_head, is_pretrained

CLASS_IL, TASK_IL = OWN_ANSWERS = ("class-il", "task-il")


class TaskSummary(BaseModel):
    name: str
    classes: list[str]
    train: int
    test: int


class StageSummary(BaseModel):
    """The training that leads to one row of the matrices."""

    learned: int
    steps: int


class Incremental(BaseModel):
    """What class-incremental papers report, in percent. All is of class-il, and empty in a run without it."""

    last_acc: float | None = None
    """The accuracy over all test samples of the tasks learned, in the last row."""
    average_acc: float | None = None
    """The average incremental accuracy: the mean of `incremental_acc`."""
    incremental_acc: Row = []
    """For each row, the accuracy over all test samples of the tasks learned by then."""
    classes_seen: list[int] = []
    """For each row, how many classes those tasks have."""


def incremental(class_il: Scores | None, learned: Sequence[int], tasks: Sequence[TaskSummary]) -> Incremental:
    """Weighs each task by its test samples. `learned[i]` counts the tasks learned by row i."""
    by_row, seen = list[float | None](), []
    for row, count in zip(class_il.accuracy if class_il else [], learned, strict=False):
        scored = [(score, task.test) for score, task in zip(row, tasks[:count], strict=False) if score is not None]
        total = sum(size for _, size in scored)
        by_row.append(sum(score * size for score, size in scored) / total if total else None)
        seen.append(len({name for task in tasks[:count] for name in task.classes}))
    last = by_row[-1] if by_row else None
    return Incremental(last_acc=last, average_acc=mean(by_row), incremental_acc=by_row, classes_seen=seen)


class Health(BaseModel):
    """Signs of collapse, after one stage."""

    spread: float
    effective_rank: float


class MemoryQuality(BaseModel):
    """How diverse the samples selected from one task are, and how well they cover it."""

    log_determinant: float
    coverage: float


class LabelFree(BaseModel):
    """What can be measured with no labels. Each matrix has a row per task learned and a column per task."""

    retrieval: Scores
    """How often, in percent, an augmented view is nearest to its own original."""
    drift: list[Row]
    """How far the embeddings have turned since the row before, in degrees."""
    effective_rank: list[Row]


class Fork(BaseModel):
    """Where a run left its parent, and the options that it changed there."""

    after_task: int
    changes: dict[str, Any]


class BaseFacts(BaseModel):
    """The name and hash of the pretrained weights that an encoder started from."""

    name: str
    hash: str
    revision: str | None = None
    """The hub's commit."""


class Provenance(BaseModel):
    versions: dict[str, str]
    device: str
    precision: str
    threads: int
    compiled: bool | None = None
    """Whether its steps went through torch.compile. Earlier releases did not say."""
    data_hash: str
    class_order: list[str]
    plugins: dict[str, str] = {}
    """A hash of the code of each plug-in's part that the run uses, by KIND:NAME."""
    base: BaseFacts | None = None


class Result(Scores, Incremental):
    """The inherited `Scores` are those of `protocol`."""

    format: Literal[1] = 1
    protocol: str
    protocols: dict[str, Scores]
    roc_auc: Scores | None
    """For tables, from the within-task votes."""
    label_free: LabelFree | None
    """For data with no labels, where every accuracy is null."""
    scored_on: Literal["test", "validation"]
    needs_task_identity: bool
    tasks: list[TaskSummary]
    stages: list[StageSummary]
    memory: list[list[int]]
    """Per task learned, the stored samples' positions in the source, whose training samples come first."""
    memory_ids: list[list[str]] = Field([])
    """The same samples' ids: their paths in the source, or their rows' keys or numbers. Format 1 had none."""
    memory_quality: list[MemoryQuality]
    memory_purity: float | None = None
    """With `data.label_noise`: the share of the stored samples whose labels are true, in percent."""
    health: list[Health]
    steps: int
    seconds: float
    warnings: list[str]
    spec: Spec
    lineage: list[Fork]
    provenance: Provenance

    @computed_field  # type: ignore[prop-decorator]
    @property
    def pretrained(self) -> bool:
        """Whether the floor `untrained` is that of an untouched pretrained encoder."""
        return self.provenance.base is not None or is_pretrained(self.spec)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def conditions(self) -> dict[str, str]:
        """For each kind of score: its classifier, the labels a class, and any cap or noise."""
        return {measure: conditions(self.spec, measure) for measure in self.measures}

    @property
    def is_whole(self) -> bool:
        """Whether it has every row."""
        return len(self.accuracy) == len(self.stages)

    @property
    def measures(self) -> dict[str, Scores]:
        """Every kind of score that it holds, the headline first: `protocol`, unless no task has that score."""
        if self.label_free:
            return {"retrieval": self.label_free.retrieval}
        defined = [name for name, scores in self.protocols.items() if mean(scores.untrained) is not None]
        is_undefined = self.protocol == "within-task" and self.protocol not in defined  # Class-IL just has no floor.
        first = defined[0] if is_undefined and defined else self.protocol
        return {first: self.protocols[first]} | self.protocols | ({"roc-auc": self.roc_auc} if self.roc_auc else {})

    def is_class_il(self, measure: str) -> bool:
        """Whether that measure is class-IL, by this name or by that of the head which gives the answers."""
        if CLASS_IL not in self.protocols:
            return False
        return measure == CLASS_IL or (measure == self.protocol and answers_by_head(self.spec.flat()))

    def records(self) -> list[dict[str, Any]]:
        """A dict for each score of each task after each task learned, as `pandas.DataFrame` takes them."""
        return [
            {
                "method": self.spec.method.name,
                "seed": self.spec.seed,
                "protocol": protocol,
                "after_task": stage.learned,
                "task": number,
                "task_name": task.name,
                "score": score,
                "forgetting": forgotten,
                "untrained": untrained,
            }
            for protocol, scores in self.measures.items()
            for stage, row, drops in zip(self.stages, scores.accuracy, scores.forgetting, strict=False)
            for number, (task, score, forgotten, untrained) in enumerate(
                zip(self.tasks, row, drops, scores.untrained, strict=True), 1
            )
            if score is not None
        ]

    def __repr__(self) -> str:
        protocol, scores = next(iter(self.measures.items()))
        learned = self.stages[len(self.accuracy) - 1].learned if self.accuracy else 0
        acc, fgt = ("–" if value is None else f"{value:.2f}" for value in (scores.acc, scores.fgt))
        warnings = f", warnings: {len(self.warnings)}" if self.warnings else ""
        tasks = f"{learned} of {len(self.tasks)} tasks"
        return f"<Result {self.spec.method.name}: {tasks}, {protocol} {acc}, Fgt {fgt}{warnings}>"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        """What a notebook shows: the heatmaps, as tables that need no script."""
        protocol, scores = next(iter(self.measures.items()))
        warnings = "".join(f"<p>Warning: {escape(warning)}</p>" for warning in self.warnings)
        shown = heatmaps(scores, [task.name for task in self.tasks], [stage.learned for stage in self.stages], [scores])
        return f"<p>{escape(repr(self)[1:-1])}. {escape(self.conditions[protocol])}</p>{warnings}{shown}"


class Headline(BaseModel):
    """What a list shows of a result: its first measure, which is retrieval where there are no labels."""

    protocol: str
    scored_on: Literal["test", "validation"]
    acc: float | None
    fgt: float | None
    untrained: float | None
    """The mean over the tasks learned so far."""
    learned: int
    """How many of the `tasks` those are. A completed run that has fewer was stopped early."""
    tasks: int
    pretrained: bool = False
    warnings: int
    seconds: float

    @classmethod
    def of(cls, result: Result) -> "Headline":
        protocol, scores = next(iter(result.measures.items()))
        learned = result.stages[len(result.accuracy) - 1].learned if result.accuracy else 0
        return cls(
            protocol=protocol,
            scored_on=result.scored_on,
            acc=scores.acc,
            fgt=scores.fgt,
            untrained=mean(scores.untrained[: learned or None]),
            learned=learned,
            tasks=len(result.tasks),
            pretrained=result.pretrained,
            warnings=len(result.warnings),
            seconds=result.seconds,
        )
