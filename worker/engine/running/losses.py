"""Reporting the losses and the progress of training, for a run and for a single batch alike."""

import math
import time
from collections import deque

import torch

from retentia.shared.errors import Diverged
from retentia.shared.results.events import Emit, EventPacker, Losses, Progress, RecordedEvent
from retentia.worker.engine.running.record import Record
from retentia.worker.engine.sampling.schedule import Draw, Stage

_LOSS_POINTS = 400  # However long the training, its curves stay light enough to open at once.
_FEWEST_STEPS_PER_POINT = 4


def steps_per_point(total_steps: int) -> int:
    return max(_FEWEST_STEPS_PER_POINT, math.ceil(total_steps / _LOSS_POINTS))


class LossReporter:
    """Counts steps into a record, and emits their losses. The events that the record has are emitted again at once."""

    def __init__(self, record: Record, total_steps: int, emit: Emit) -> None:
        self._record, self._total_steps, self._emit = record, total_steps, emit
        self._steps_per_point = steps_per_point(total_steps)
        self._unchecked: list[dict[str, torch.Tensor]] = []
        self._samples = 0
        self._readings: deque[tuple[float, int, int]] = deque(maxlen=20)  # The time, steps and samples.
        self._started = self._last_reading = time.monotonic()
        self._earlier_seconds, self._packer = record.seconds, EventPacker()
        for event in record.history(self._packer):
            emit(event)

    def publish(self, event: RecordedEvent) -> None:
        """Numbers the event, adds it to the record, and emits it."""
        event.number = len(self._record.events) + 1
        self._record.events.append(self._packer.pack(event.model_dump(mode="json")))
        self._emit(event)

    def set_clock(self, seconds: float) -> None:
        """The run has taken so long by now, whoever did the work and however long it has waited."""
        self._earlier_seconds, self._started = seconds, time.monotonic()
        self._readings.clear()

    def stepped(self, stage: Stage, draw: Draw, losses: dict[str, torch.Tensor], title: str) -> None:
        """The losses stay on the device until there is something to say, so that most steps do not wait for it."""
        record, now = self._record, time.monotonic()
        record.stage_step += 1
        record.steps += 1
        self._unchecked.append(losses)
        self._samples += len(draw.indices)
        if record.stage_step % self._steps_per_point == 0 or record.stage_step == stage.steps:
            self.flush()
            terms = {name: sum(values) / len(values) for name, values in record.unreported_losses.items()}
            record.unreported_losses = {}
            self.publish(Losses(stage=stage.index, step=record.steps, terms=terms))
        # Long training reports less often, so that its history stays short.
        if now - self._last_reading > min(max(0.5, (now - self._started) / 300), 15):
            self.flush()
            self.progress(f"{title}, epoch {draw.epoch + 1} of {stage.epochs}")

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
