"""A run's result: `result.json`, and `result` in the API. It is whole at every task's end."""

from typing import Any, Literal

from pydantic import BaseModel

from retentia.shared.metrics import Row, Scores, mean
from retentia.shared.spec import Spec


class TaskSummary(BaseModel):
    name: str
    classes: list[str]
    train: int
    test: int


class StageSummary(BaseModel):
    """The training that leads to one row of the matrices."""

    learned: int
    steps: int


class Health(BaseModel):
    """Signs of collapse, after one stage."""

    spread: float
    effective_rank: float


class MemoryQuality(BaseModel):
    """Of the samples selected from one task."""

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
    """Up to this task, the run is its parent."""

    after_task: int
    changes: dict[str, Any]


class Provenance(BaseModel):
    versions: dict[str, str]
    device: str
    precision: str
    threads: int
    data_hash: str
    class_order: list[str]


class Result(Scores):
    """The inherited scores are those of `protocol`."""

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
    memory_quality: list[MemoryQuality]
    health: list[Health]
    steps: int
    seconds: float
    warnings: list[str]
    spec: Spec
    lineage: list[Fork]
    provenance: Provenance

    @property
    def measures(self) -> dict[str, Scores]:
        """Every kind of score that it holds, the headline first."""
        if self.label_free:
            return {"retrieval": self.label_free.retrieval}
        return (
            {self.protocol: self.protocols[self.protocol]}
            | self.protocols
            | ({"roc-auc": self.roc_auc} if self.roc_auc else {})
        )


class Headline(BaseModel):
    """What a list shows of a result."""

    protocol: str
    acc: float | None
    fgt: float | None
    untrained: float | None
    """The mean over the tasks learned so far."""
    warnings: int
    seconds: float

    @classmethod
    def of(cls, result: Result) -> "Headline":
        learned = result.stages[len(result.accuracy) - 1].learned if result.accuracy else None
        floor = mean(result.untrained[:learned])
        return cls(
            protocol=result.protocol,
            acc=result.acc,
            fgt=result.fgt,
            untrained=floor,
            warnings=len(result.warnings),
            seconds=result.seconds,
        )
