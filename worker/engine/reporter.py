"""Turning what the trainer does into events, and into the result."""

import math
import time
from collections import deque
from importlib.metadata import version
from pathlib import Path
from platform import python_version

import torch

from retentia.shared.data.split import TaskSequence
from retentia.shared.errors import RetentiaError
from retentia.shared.events import Emit, Losses, MemoryChanged, Progress, RecordedEvent, Scored
from retentia.shared.files import write_whole
from retentia.shared.metrics import summarise
from retentia.shared.result import LabelFree, Provenance, Result, StageSummary
from retentia.worker.engine.device import device_name
from retentia.worker.engine.evaluation.label_free import DRIFT, RANK, RETRIEVAL
from retentia.worker.engine.evaluation.scorer import ROC_AUC
from retentia.worker.engine.findings import training_warnings
from retentia.worker.engine.gallery import show_candidates, show_memory, slots_by_task
from retentia.worker.engine.methods.base import Method
from retentia.worker.engine.randomness import Purpose, stream
from retentia.worker.engine.record import Record
from retentia.worker.engine.schedule import Stage

_LOSS_POINTS = 400  # However long the run, its curves stay light enough to open at once.
_FEWEST_STEPS_PER_POINT = 4


class Reporter:
    def __init__(
        self, record: Record, method: Method, sequence: TaskSequence, stages: list[Stage], folder: Path, emit: Emit
    ) -> None:
        self._record, self._method, self._sequence = record, method, sequence
        self._stages, self._folder, self._emit = stages, folder, emit
        self._total_steps = sum(stage.steps for stage in stages)
        self._steps_per_point = max(_FEWEST_STEPS_PER_POINT, math.ceil(self._total_steps / _LOSS_POINTS))
        self._unchecked: list[dict[str, torch.Tensor]] = []
        self._samples = 0
        self._readings: deque[tuple[float, int, int]] = deque(maxlen=20)  # The time, steps and samples.
        self._started = self._last_reading = time.monotonic()
        self._earlier_seconds = record.seconds
        for event in record.events:
            emit(event)

    def tell(self, event: RecordedEvent) -> None:
        event.number = len(self._record.events) + 1
        self._record.events.append(event)
        self._emit(event)

    def retell(self, parent: Record, stage: Stage) -> None:
        """A stage that the parent trained. Its steps and its time count as this run's."""
        for event in parent.events:
            if isinstance(event, Losses) and event.stage == stage.index:
                self.tell(event.model_copy())
        self._record.steps, self._earlier_seconds, self._started = parent.steps, parent.seconds, time.monotonic()
        self._readings.clear()

    def stepped(self, stage: Stage, losses: dict[str, torch.Tensor], samples: int, epoch: int) -> None:
        """The losses stay on the device until there is something to say, so that most steps do not wait for it."""
        record, now = self._record, time.monotonic()
        self._unchecked.append(losses)
        self._samples += samples
        if record.stage_step % self._steps_per_point == 0 or record.stage_step == stage.steps:
            self.settle()
            terms = {name: sum(values) / len(values) for name, values in record.unreported_losses.items()}
            record.unreported_losses = {}
            self.tell(Losses(stage=stage.index, step=record.steps, terms=terms))
        # A long run reports less often, so that its history stays short.
        if now - self._last_reading > min(max(0.5, (now - self._started) / 300), 15):
            self.settle()
            task = f"Task {stage.learned} of {len(self._sequence.tasks)}" if len(stage.tasks) == 1 else "All tasks"
            self.progress(f"{task}, epoch {epoch + 1} of {stage.epochs}")

    def settle(self) -> None:
        """Brings the record up to date, and fails the run at the first step whose loss was not finite."""
        record = self._record
        record.seconds = self._earlier_seconds + time.monotonic() - self._started
        if not self._unchecked:
            return
        values = iter(torch.stack([term for losses in self._unchecked for term in losses.values()]).tolist())
        for step, losses in enumerate(self._unchecked, record.stage_step - len(self._unchecked) + 1):
            for name in losses:
                if not math.isfinite(value := next(values)):
                    raise RetentiaError(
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
        if not self._method.memory.capacity:
            return
        event = MemoryChanged(stage=stage.index, tasks=show_memory(self._method, stage.learned, self._folder))
        if with_candidates:
            rng = stream(self._record.spec.seed, Purpose.PREVIEW, stage.index)
            event.candidates = show_candidates(self._method, stage.index, rng, self._folder)
        self.tell(event)

    def scored(self, precision: str) -> None:
        self.settle()
        self.tell(Scored(result=self._result(precision)))

    def write_result(self) -> Result:
        result = next(event.result for event in reversed(self._record.events) if isinstance(event, Scored))
        write_whole(self._folder / "result.json", result.model_dump_json(indent=1).encode())
        return result

    def _result(self, precision: str) -> Result:
        record, method, spec = self._record, self._method, self._record.spec
        learned = [stage.learned for stage in self._stages]
        scores = {
            name: summarise([rows[name] for rows in record.rows], learned, floors)
            for name, floors in record.floors.items()
        }
        label_free = None
        if retrieval := scores.pop(RETRIEVAL, None):
            drift, rank = ([rows[name] for rows in record.rows] for name in (DRIFT, RANK))
            label_free = LabelFree(retrieval=retrieval, drift=drift, effective_rank=rank)
        tasks = self._sequence.summaries
        stored = slots_by_task(method, max(learned[: record.stage], default=0))
        return Result(
            **dict(scores[spec.evaluation.protocol]),
            protocol=spec.evaluation.protocol,
            protocols={name: value for name, value in scores.items() if name != ROC_AUC},
            roc_auc=scores.get(ROC_AUC),
            label_free=label_free,
            scored_on="validation" if spec.data.validation else "test",
            needs_task_identity=spec.method.needs_task_identity,
            tasks=tasks,
            stages=[StageSummary(learned=stage.learned, steps=stage.steps) for stage in self._stages],
            memory=[method.memory.indices[slots].tolist() for slots in stored],
            memory_quality=record.memory_quality,
            health=record.health,
            steps=record.steps,
            seconds=record.seconds,
            warnings=self._sequence.warnings + training_warnings(scores["within-task"], record.health, learned),
            spec=spec,
            lineage=record.lineage,
            provenance=Provenance(
                versions={"python": python_version()}
                | {name: version(name) for name in ("retentia", "torch", "numpy")},
                device=device_name(method.samples.device),
                precision=precision,
                threads=torch.get_num_threads(),
                data_hash=record.data_hash,
                class_order=list(dict.fromkeys(name for task in tasks for name in task.classes)),
            ),
        )
