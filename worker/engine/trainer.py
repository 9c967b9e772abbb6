"""The one training loop."""

import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import torch
from torch.optim import Optimizer

from retentia.shared.data.dataset import Places
from retentia.shared.data.split import TaskSequence
from retentia.shared.errors import InputError
from retentia.shared.events import Emit, Preview, Progress
from retentia.shared.result import Result
from retentia.shared.spec import Spec
from retentia.shared.spec.methods import SelectionOptions
from retentia.worker.engine.checkpoint import Checkpoints
from retentia.worker.engine.compiler import choose_pass
from retentia.worker.engine.device import pick_device, pick_precision
from retentia.worker.engine.inheritance import Inheritance
from retentia.worker.engine.learner import Learner
from retentia.worker.engine.methods.base import Losses, Step
from retentia.worker.engine.networks.encoder import plain_pass
from retentia.worker.engine.optimizers import build_optimizer, set_learning_rate
from retentia.worker.engine.randomness import Purpose, seed_torch, stream
from retentia.worker.engine.record import Record
from retentia.worker.engine.reporter import Reporter
from retentia.worker.engine.schedule import Draw, Stage
from retentia.worker.engine.sources import read_tasks

CHECKPOINT_SECONDS = 60


class Stopped(Exception):
    """The run was asked to stop, and can be resumed."""


class AwaitsCuration(Stopped):
    """It goes on once `method.edits` has an entry for this task, even an empty one."""

    def __init__(self, after_task: int) -> None:
        self.after_task = after_task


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
    sequence = read_tasks(spec, places := places or Places(), report)
    with torch.random.fork_rng(devices=[]):  # The caller's own random numbers are left as they were.
        return Trainer(spec, sequence, Path(folder), emit, should_stop, token, places.cache).run()


class Trainer(Learner):
    def __init__(
        self,
        spec: Spec,
        sequence: TaskSequence,
        folder: Path,
        emit: Emit = lambda event: None,
        should_stop: Callable[[], bool] = lambda: False,
        token: int = 0,
        cache: Path | None = None,
    ) -> None:
        torch.backends.cudnn.benchmark = True  # Every step has the same shapes.
        super().__init__(spec, sequence, pick_device(spec.train.device))
        self._should_stop, self.precision = should_stop, pick_precision(spec.train.precision, self.device)
        self.method.run = choose_pass(spec.train.compile, self.device, sum(stage.steps for stage in self.stages))
        self.checkpoints = Checkpoints(folder, token)
        self._inheritance = Inheritance(folder, self, sequence) if Inheritance.is_waiting_in(folder) else None
        self._resumed = self.checkpoints.newest()
        if self._resumed:
            self.record = self._resumed.record
            _check_same_run(self.record, spec, sequence, folder)
            self.record.spec = spec
            self.restore(self._resumed)
        else:
            emit(Progress(activity="Scoring the untrained encoder"))
            self.record = self._first_record(sequence, cache)
        for stage, steps in zip(self.stages, self.record.inherited_steps, strict=False):
            stage.steps = steps
        self.reporter = Reporter(self.record, self.method, sequence, self.stages, folder, emit)
        self._saved_at = time.monotonic()

    def run(self) -> Result:
        if not self.record.events:
            self.reporter.scored(self.precision)
            self._save(None)
        for stage in self.stages[self.record.stage :]:
            self.reporter.write_result()
            if self._should_stop():
                raise Stopped
            inheritance = self._inheritance if stage.index < len(self.record.inherited_steps) else None
            if not self.record.stage_step:
                self._curate(stage.index, may_wait=not inheritance)
                self.begin(stage)
            if inheritance:
                self._inherit(stage, inheritance)
            else:
                self._learn(stage)
                self._score(stage)
                self._end_task(stage)
            self._close(stage)
        if self._inheritance:
            self._inheritance.discard()
        self.reporter.progress("Finished")
        return self.reporter.write_result()

    def _learn(self, stage: Stage) -> None:
        record, options = self.record, self.spec.train
        optimizer = build_optimizer(self.method.trainable(), options)
        if self._resumed and record.stage_step:
            self._resumed.restore_optimizer(optimizer)
        self._resumed = None
        parts = self.spec.evaluation.previews + 1
        previews = {stage.steps * part // parts for part in range(1, parts)}

        for draw in stage.draws(record.stage_step):
            set_learning_rate(optimizer, options, record.stage_step / stage.steps)
            losses = self.step(draw, optimizer, position=(stage.index, record.stage_step))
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

    def step(self, draw: Draw, optimizer: Optimizer, position: tuple[int, int]) -> Losses:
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

    def _score(self, stage: Stage) -> None:
        self.reporter.progress(f"Scoring after task {stage.learned}")
        self.record.rows.append(self.scorer.rows(stage.learned))
        self.record.health.append(self.scorer.health(stage.learned - 1, stream(self.spec.seed, Purpose.PREVIEW)))

    def _end_task(self, stage: Stage) -> None:
        if quality := self.method.end_task(stage, stream(self.spec.seed, Purpose.SELECTION, stage.index)):
            self.record.memory_quality.append(quality)

    def _close(self, stage: Stage) -> None:
        self.record.stage, self.record.stage_step = stage.index + 1, 0
        self.reporter.memory(stage, with_candidates=self._awaits_curation(stage.index + 1))
        self.reporter.scored(self.precision)
        self._save(None)

    def _first_record(self, sequence: TaskSequence, cache: Path | None) -> Record:
        started = time.monotonic()
        raw_cache = cache and cache / "raw-scores" / f"{version('retentia')}-{sequence.content_hash}"
        floors = (self._inheritance and self._inheritance.adopt_untrained()) or self.scorer.floors(raw_cache)
        record = Record(spec=self.spec, data_hash=sequence.content_hash, floors=floors)
        record.seconds = time.monotonic() - started
        if self._inheritance:
            self._inheritance.describe(record)
        return record

    def _inherit(self, stage: Stage, inheritance: Inheritance) -> None:
        parent, is_closed = inheritance.adopt(stage)
        self.reporter.retell(parent, stage)
        if inheritance.keeps_scores:
            self.record.rows.append(parent.rows[-1])
            self.record.health.append(parent.health[-1])
        else:
            self._score(stage)
        if is_closed:
            self.record.memory_quality = parent.memory_quality
        else:
            self._end_task(stage)

    def _awaits_curation(self, after_task: int) -> bool:
        options = self.spec.method
        if not (isinstance(options, SelectionOptions) and options.curate and 0 < after_task < len(self.stages)):
            return False
        return all(edit.after_task != after_task for edit in options.edits)

    def _curate(self, after_task: int, may_wait: bool) -> None:
        """Edits apply after their task's checkpoint, so that a fork from there can try others."""
        if may_wait and self._awaits_curation(after_task):
            self.reporter.progress("Waiting for edits to the memory")
            raise AwaitsCuration(after_task)
        for edit in getattr(self.spec.method, "edits", []):
            if edit.after_task == after_task and (edit.remove or edit.pin):
                self.method.curate(edit)
                self.reporter.memory(self.stages[after_task - 1])

    def _save(self, optimizer: Optimizer | None) -> None:
        self.reporter.settle()
        self.checkpoints.save(self.record, self.method, optimizer)
        self._saved_at = time.monotonic()


def _check_same_run(record: Record, spec: Spec, sequence: TaskSequence, folder: Path) -> None:
    """A run may move to another device, or its data to another path; anything else would be another experiment."""
    then, now = record.spec.flat(), spec.flat()
    applied = record.stage + bool(record.stage_step)  # Edits for tasks before this have had their effect.
    for values in (then, now):
        values["method.edits"] = [edit for edit in values.get("method.edits", []) if edit["after_task"] < applied]
    for key in (key for key in then if key not in ("train.device", "data.source") and then[key] != now.get(key)):
        raise InputError(key, f"{folder} holds a run with {then[key]!r}, not {now.get(key)!r}. Use another folder.")
    if record.data_hash != sequence.content_hash:
        raise InputError("data.source", f"the run in {folder} began on other data. Restore that, or start a new run.")
