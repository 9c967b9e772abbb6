"""Turning what the trainer does into events, and into the result."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

import numpy as np
import torch

from retentia.shared.results.events import Emit, Event, Losses, MemoryChanged, Preview, Scored
from retentia.shared.results.metrics import mean, summarise
from retentia.shared.results.result import CLASS_IL, LabelFree, Provenance, Result, StageSummary, incremental
from retentia.shared.storage.files import write_whole
from retentia.shared.storage.runs import RESULT
from retentia.worker.engine.evaluation.label_free import DRIFT, RANK, RETRIEVAL
from retentia.worker.engine.evaluation.scores import RocAuc
from retentia.worker.engine.hardware.device import device_name
from retentia.worker.engine.networks.compiler import CompiledPass
from retentia.worker.engine.running.findings import hardware_warnings, pairing_warnings, training_warnings
from retentia.worker.engine.running.gallery import show_candidates, show_generated, show_memory, slots_by_task
from retentia.worker.engine.running.losses import LossReporter
from retentia.worker.engine.running.record import Record
from retentia.worker.engine.running.run import Run
from retentia.worker.engine.sampling.randomness import Purpose, stream
from retentia.worker.engine.sampling.schedule import Stage


class Reporter(LossReporter):
    """Adds a run's scores and memory to its losses, and writes its result."""

    def __init__(self, record: Record, run: Run, warnings: list[str], folder: Path, emit: Emit) -> None:
        """`warnings` are those about the data."""
        self._run, self._warnings, self._folder, self._listener = run, warnings, folder, emit
        self._latest: Result | None = None
        super().__init__(record, sum(stage.steps for stage in run.stages), self._send)

    def copy_steps(self, events: Iterable[dict[str, Any]], steps: int, seconds: float) -> None:
        """The losses and previews of steps that another run trained. Its steps and its time count as this run's."""
        for event in events:
            self.publish((Losses if event["type"] == "losses" else Preview).model_validate(event))
        self._record.steps = steps
        self.set_clock(seconds)

    def memory(self, stage: Stage, with_candidates: bool = False) -> None:
        method = self._run.method
        if not (method.memory.capacity or method.generates):
            return
        rng, wrong = stream(self._record.spec.seed, Purpose.PREVIEW, stage.index), self._run.samples.mislabelled
        tasks = show_memory(method, stage.learned, self._folder, wrong) if method.memory.capacity else []
        event = MemoryChanged(stage=stage.index, tasks=tasks, generated=show_generated(method, rng, self._folder))
        if with_candidates:
            event.candidates = show_candidates(self._run.samples, method.memory.indices, stage.index, rng, self._folder)
        self.publish(event)

    def scored(self) -> None:
        self.flush()
        self.publish(Scored(result=self._result()))

    def write_result(self) -> Result:
        assert self._latest
        write_whole(self._folder / RESULT, self._latest.model_dump_json(indent=1).encode())
        return self._latest

    def _send(self, event: Event) -> None:
        if isinstance(event, Scored):
            self._latest = event.result
        self._listener(event)

    def _result(self) -> Result:
        record, run, method, spec = self._record, self._run, self._run.method, self._record.spec
        learned = [stage.learned for stage in run.stages]
        scores = {
            name: summarise([rows[name] for rows in record.rows], learned, floors)
            for name, floors in record.floors.items()
        }
        label_free = None
        if retrieval := scores.pop(RETRIEVAL, None):
            drift, rank = ([rows[name] for rows in record.rows] for name in (DRIFT, RANK))
            label_free = LabelFree(retrieval=retrieval, drift=drift, effective_rank=rank)
        tasks, finished = run.samples.summaries, max(learned[: record.stage], default=0)
        stored = [method.memory.indices[slots] for slots in slots_by_task(method, finished)]
        wrong, own = run.samples.mislabelled, scores[spec.evaluation.protocol]
        return Result(
            **dict(own),
            **dict(incremental(scores.get(CLASS_IL), learned, tasks)),
            protocol=spec.evaluation.protocol,
            protocols={name: value for name, value in scores.items() if name != RocAuc.name},
            roc_auc=scores.get(RocAuc.name),
            label_free=label_free,
            scored_on="validation" if spec.data.validation else "test",
            needs_task_identity=method.needs_task_identity,
            tasks=tasks,
            stages=[StageSummary(learned=stage.learned, steps=stage.steps) for stage in run.stages],
            memory=[indices.tolist() for indices in stored],
            memory_ids=[method.samples.ids(indices) for indices in stored],
            memory_quality=record.memory_quality,
            memory_purity=None if wrong is None else mean(100 * np.isin(method.memory.indices, wrong, invert=True)),
            health=record.health,
            steps=record.steps,
            seconds=record.seconds,
            warnings=self._warnings
            + hardware_warnings(run)
            + pairing_warnings(run)
            + training_warnings(scores.get("within-task"), record.health, learned, run, own),
            spec=spec,
            lineage=record.lineage,
            provenance=Provenance(
                versions=_versions(),
                device=device_name(run.device),
                precision=run.precision,
                compiled=isinstance(method.forward_pass, CompiledPass) and not method.forward_pass.failure,
                threads=torch.get_num_threads(),
                data_hash=record.data_hash,
                class_order=list(dict.fromkeys(name for task in tasks for name in task.classes)),
                plugins=record.plugins,
                base=method.encoder.backbone.base,
            ),
        )


@cache
def _versions() -> dict[str, str]:
    return {"python": python_version()} | {name: version(name) for name in ("retentia", "torch", "numpy")}
