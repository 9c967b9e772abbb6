"""The one training loop."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch.optim import Optimizer

from retentia.shared.data.dataset import Places
from retentia.shared.data.reading import check_against
from retentia.shared.data.split import TaskSequence, split
from retentia.shared.errors import InputError
from retentia.shared.events import Emit, Preview, Progress
from retentia.shared.result import Result
from retentia.shared.spec import Spec
from retentia.worker.engine.checkpoint import Checkpoint, Checkpoints
from retentia.worker.engine.compiler import choose_pass
from retentia.worker.engine.device import pick_device, pick_precision
from retentia.worker.engine.evaluation.scorer import Scorer
from retentia.worker.engine.methods import METHODS
from retentia.worker.engine.methods.base import Losses, Step
from retentia.worker.engine.networks.encoder import plain_pass
from retentia.worker.engine.optimizers import build_optimizer, set_learning_rate
from retentia.worker.engine.randomness import Purpose, seed_torch, stream
from retentia.worker.engine.record import Record
from retentia.worker.engine.reporter import Reporter
from retentia.worker.engine.samples import Samples
from retentia.worker.engine.schedule import Draw, Lesson, Stage
from retentia.worker.engine.sources import read_source

CHECKPOINT_SECONDS = 60


class Stopped(Exception):
    """The run was asked to stop, and can be resumed."""


def train(
    spec: Spec,
    folder: Path,
    emit: Emit = lambda event: None,
    *,
    places: Places | None = None,
    should_stop: Callable[[], bool] = lambda: False,
    token: int = 0,
) -> Result:
    """Trains in `folder`, from its newest checkpoint if it has one. Raises `Stopped` once `should_stop` says so."""
    last_report = 0.0

    def report(activity: str) -> None:
        nonlocal last_report
        if should_stop():
            raise Stopped
        if time.monotonic() - last_report > 0.5:
            last_report = time.monotonic()
            emit(Progress(activity=activity))

    report("Reading the data")
    data = read_source(spec.data, places or Places(), report)
    check_against(spec, data.outline)
    with torch.random.fork_rng(devices=[]):  # The caller's own random numbers are left as they were.
        return Trainer(spec, split(data, spec.data), Path(folder), emit, should_stop, token).run()


class Trainer:
    def __init__(
        self,
        spec: Spec,
        sequence: TaskSequence,
        folder: Path,
        emit: Emit = lambda event: None,
        should_stop: Callable[[], bool] = lambda: False,
        token: int = 0,
    ) -> None:
        self.spec, self._should_stop = spec, should_stop
        self.device = pick_device(spec.train.device)
        self.precision = pick_precision(spec.train.precision, self.device)
        torch.backends.cudnn.benchmark = True  # Every step has the same shapes.
        self.samples = Samples(sequence, spec.augment, self.device)
        seed_torch(stream(spec.seed, Purpose.WEIGHTS))
        self.method = METHODS[spec.method.name](spec, self.samples)
        self._place_method()
        self.stages = [self._plan(*numbered) for numbered in enumerate(self.method.lessons(len(sequence.tasks)))]
        self.method.run = choose_pass(spec.train.compile, self.device, sum(stage.steps for stage in self.stages))
        self.scorer = Scorer(self.method)
        self.checkpoints = Checkpoints(folder, token)
        self._resumed = self.checkpoints.newest()
        if self._resumed:
            self.record = self._resumed.record
            _check_same_run(self.record, spec, sequence, folder)
            self._restore(self._resumed)
        else:
            emit(Progress(activity="Scoring the untrained encoder"))
            started = time.monotonic()
            self.record = Record(spec=spec, data_hash=sequence.content_hash, floors=self.scorer.floors())
            self.record.seconds = time.monotonic() - started
        self.reporter = Reporter(self.record, self.method, sequence, self.stages, folder, emit)
        self._saved_at = time.monotonic()

    def run(self) -> Result:
        if not self.record.events:
            self.reporter.scored(self.precision)
            self._save(None)
        for stage in self.stages[self.record.stage :]:
            self.reporter.write_result()
            self._learn(stage)
            self._close(stage)
        self.reporter.progress("Finished")
        return self.reporter.write_result()

    def _learn(self, stage: Stage) -> None:
        record, options = self.record, self.spec.train
        if self._should_stop():
            raise Stopped
        if not record.stage_step:
            self._begin(stage)
        optimizer = build_optimizer(self.method.trainable(), options)
        if self._resumed and record.stage_step:
            self._resumed.restore_optimizer(optimizer)
        self._resumed = None
        parts = self.spec.evaluation.previews + 1
        previews = {stage.steps * part // parts for part in range(1, parts)}

        for draw in stage.draws(record.stage_step):
            set_learning_rate(optimizer, options, record.stage_step / stage.steps)
            losses = self._step(draw, optimizer, position=(stage.index, record.stage_step))
            record.stage_step += 1
            record.steps += 1
            self.reporter.stepped(stage, losses, len(draw.indices), draw.epoch)
            if record.stage_step in previews:
                self.reporter.settle()
                rows = self.scorer.preview(stage.learned, stream(self.spec.seed, Purpose.PREVIEW))
                self.reporter.tell(Preview(stage=stage.index, step=record.steps, rows=rows))
            stop = self._should_stop()
            if stop or time.monotonic() - self._saved_at > CHECKPOINT_SECONDS:
                self._save(optimizer)
            if stop:
                raise Stopped

    def _step(self, draw: Draw, optimizer: Optimizer, position: tuple[int, int]) -> Losses:
        method, views = self.method, stream(self.spec.seed, Purpose.VIEWS, *position)
        seed_torch(views)
        if method.run is not plain_pass:
            torch.compiler.cudagraph_mark_step_begin()
        step = Step(draw, method.view(draw.indices, views), stream(self.spec.seed, Purpose.METHOD, *position))
        step.inputs = method.inputs(step)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bfloat16"):
            step.outputs = {name: method.encode(batch) for name, batch in step.inputs.items()}
            losses = method.losses(step)
        torch.stack(list(losses.values())).sum().backward()
        method.adjust_gradients(step)
        optimizer.step()
        optimizer.zero_grad()
        method.after_step(step)
        return {name: loss.detach() for name, loss in losses.items()}

    def _close(self, stage: Stage) -> None:
        record, seed = self.record, self.spec.seed
        self.reporter.progress(f"Scoring after task {stage.learned}")
        record.rows.append(self.scorer.rows(stage.learned))
        record.health.append(self.scorer.health(stage.learned - 1, stream(seed, Purpose.PREVIEW)))
        if quality := self.method.end_task(stage, stream(seed, Purpose.SELECTION, stage.index)):
            record.memory_quality.append(quality)
        record.stage, record.stage_step = stage.index + 1, 0
        self.reporter.memory(stage)
        self.reporter.scored(self.precision)
        self._save(None)

    def _plan(self, index: int, lesson: Lesson) -> Stage:
        groups = [self.samples.tasks[task].train for task in lesson.tasks]
        if groups and len(self.samples.data.tables) < 2:
            groups = [np.concatenate(groups)]
        return Stage(index, lesson, groups, self.spec.train, self.spec.seed)

    def _begin(self, stage: Stage) -> None:
        seed_torch(stream(self.spec.seed, Purpose.WEIGHTS, stage.index))
        self.method.begin_task(stage)
        self._place_method()

    def _place_method(self) -> None:
        self.method.to(self.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]

    def _restore(self, checkpoint: Checkpoint) -> None:
        for stage in self.stages[: self.record.stage + bool(self.record.stage_step)]:
            self._begin(stage)
        checkpoint.restore_method(self.method)

    def _save(self, optimizer: Optimizer | None) -> None:
        self.reporter.settle()
        self.checkpoints.save(self.record, self.method, optimizer)
        self._saved_at = time.monotonic()


def _check_same_run(record: Record, spec: Spec, sequence: TaskSequence, folder: Path) -> None:
    """A run may move to another device, or its data to another path; anything else would be another experiment."""
    then, now = record.spec.flat(), spec.flat()
    for key in (key for key in then if key not in ("train.device", "data.source") and then[key] != now.get(key)):
        raise InputError(key, f"{folder} holds a run with {then[key]!r}, not {now.get(key)!r}. Use another folder.")
    if record.data_hash != sequence.content_hash:
        raise InputError("data.source", f"the run in {folder} began on other data. Restore that, or start a new run.")
