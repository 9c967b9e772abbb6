"""Turning what the trainer does into events, and into the result."""

import math
import time
from collections import deque
from importlib.metadata import version
from pathlib import Path
from platform import python_version

import numpy as np
import torch

from retentia.shared.errors import Diverged
from retentia.shared.results.events import (
    Emit,
    Event,
    EventPacker,
    Losses,
    MemoryChanged,
    Progress,
    RecordedEvent,
    Scored,
)
from retentia.shared.results.metrics import mean, summarise
from retentia.shared.results.result import LabelFree, Provenance, Result, StageSummary
from retentia.shared.storage.files import write_whole
from retentia.shared.storage.runs import RESULT
from retentia.worker.engine.evaluation.label_free import DRIFT, RANK, RETRIEVAL
from retentia.worker.engine.evaluation.scores import RocAuc
from retentia.worker.engine.hardware.device import device_name
from retentia.worker.engine.networks.compiler import CompiledPass
from retentia.worker.engine.running.findings import hardware_warnings, pairing_warnings, training_warnings
from retentia.worker.engine.running.gallery import show_candidates, show_generated, show_memory, slots_by_task
from retentia.worker.engine.running.record import Record
from retentia.worker.engine.running.run import Run
from retentia.worker.engine.sampling.randomness import Purpose, stream
from retentia.worker.engine.sampling.schedule import Stage

_LOSS_POINTS = 400  # However long the run, its curves stay light enough to open at once.
_FEWEST_STEPS_PER_POINT = 4


class Reporter:
    def __init__(self, record: Record, run: Run, warnings: list[str], folder: Path, emit: Emit) -> None:
        """`warnings` are those about the data. A resumed run's history is emitted again at once."""
        self._record, self._run, self._warnings, self._folder, self._emit = record, run, warnings, folder, emit
        self._total_steps = sum(stage.steps for stage in run.stages)
        self._steps_per_point = max(_FEWEST_STEPS_PER_POINT, math.ceil(self._total_steps / _LOSS_POINTS))
        self._unchecked: list[dict[str, torch.Tensor]] = []
        self._samples = 0
        self._readings: deque[tuple[float, int, int]] = deque(maxlen=20)  # The time, steps and samples.
        self._started = self._last_reading = time.monotonic()
        self._earlier_seconds = record.seconds
        self._packer = EventPacker()
        self._latest: Result | None = None
        for event in record.history(self._packer):
            self._send(event)

    def publish(self, event: RecordedEvent) -> None:
        """Numbers the event, adds it to the record, and emits it."""
        event.number = len(self._record.events) + 1
        self._record.events.append(self._packer.pack(event.model_dump(mode="json")))
        self._send(event)

    def copy_stage(self, parent: Record, stage: Stage, result: Result) -> None:
        """A stage that the parent trained, to that result. Its steps and its time count as this run's."""
        for event in parent.events:
            if event["type"] == "losses" and event["stage"] == stage.index:
                self.publish(Losses.model_validate(event))
        self._record.steps, self._earlier_seconds, self._started = result.steps, result.seconds, time.monotonic()
        self._readings.clear()

    def stepped(self, stage: Stage, losses: dict[str, torch.Tensor], samples: int, epoch: int) -> None:
        """The losses stay on the device until there is something to say, so that most steps do not wait for it."""
        record, now = self._record, time.monotonic()
        self._unchecked.append(losses)
        self._samples += samples
        if record.stage_step % self._steps_per_point == 0 or record.stage_step == stage.steps:
            self.flush()
            terms = {name: sum(values) / len(values) for name, values in record.unreported_losses.items()}
            record.unreported_losses = {}
            self.publish(Losses(stage=stage.index, step=record.steps, terms=terms))
        # A long run reports less often, so that its history stays short.
        if now - self._last_reading > min(max(0.5, (now - self._started) / 300), 15):
            self.flush()
            task = f"Task {stage.learned} of {len(self._run.samples.tasks)}" if len(stage.tasks) == 1 else "All tasks"
            self.progress(f"{task}, epoch {epoch + 1} of {stage.epochs}")

    def flush(self) -> None:
        """Brings the record up to date, and fails the run at the first step whose loss was not finite."""
        record = self._record
        record.seconds = self._earlier_seconds + time.monotonic() - self._started
        if not self._unchecked:
            return
        values = iter(torch.stack([term for losses in self._unchecked for term in losses.values()]).tolist())
        for step, losses in enumerate(self._unchecked, record.stage_step - len(self._unchecked) + 1):
            for name in losses:
                if not math.isfinite(value := next(values)):
                    raise Diverged(
                        f"The {name} loss became {'NaN' if math.isnan(value) else 'infinite'} in task "
                        f"{record.stage + 1} at step {step}. Lower train.learning_rate."
                    )
                record.unreported_losses.setdefault(name, []).append(value)
        self._unchecked.clear()

    def progress(self, activity: str) -> None:
        now, steps = time.monotonic(), self._record.steps
        event = Progress(activity=activity, step=steps, total_steps=self._total_steps)
        if self._readings and steps > self._readings[0][1]:
            then, steps_then, samples_then = self._readings[0]
            event.samples_per_second = (self._samples - samples_then) / (now - then)
            event.seconds_left = (self._total_steps - steps) * (now - then) / (steps - steps_then)
        self._readings.append((now, steps, self._samples))
        self._last_reading = now
        self._emit(event)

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
        self._emit(event)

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
        wrong = run.samples.mislabelled
        return Result(
            **dict(scores[spec.evaluation.protocol]),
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
            + training_warnings(scores["within-task"], record.health, learned, run, scores[spec.evaluation.protocol]),
            spec=spec,
            lineage=record.lineage,
            provenance=Provenance(
                versions={"python": python_version()}
                | {name: version(name) for name in ("retentia", "torch", "numpy")},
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
