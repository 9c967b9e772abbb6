"""A run from start to end: what it learns, when it is scored, and when it is saved."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import numpy as np
from torch.optim import Optimizer

from retentia.shared.data.dataset import Dataset
from retentia.shared.data.tasks.split import TaskSequence
from retentia.shared.errors import InputError
from retentia.shared.paths import DataPaths
from retentia.shared.pretrained.base import Base
from retentia.shared.pretrained.lookup import with_size
from retentia.shared.results.events import Emit, Preview, Progress
from retentia.shared.results.result import MemoryQuality, Result
from retentia.shared.spec import Spec
from retentia.shared.spec.formats import as_made
from retentia.shared.spec.overrides import checked_spec, with_values
from retentia.worker.engine.control import Control, Stopped
from retentia.worker.engine.hardware.device import kernels, pick_device
from retentia.worker.engine.learning.learner import ResumeState, learn
from retentia.worker.engine.methods.base import Losses
from retentia.worker.engine.methods.selection import quality_of
from retentia.worker.engine.networks.compiler import choose_pass
from retentia.worker.engine.plugins.parts import check_same_code, plugin_hashes
from retentia.worker.engine.running.bases import fetch_base
from retentia.worker.engine.running.checkpoint import Checkpoint, Checkpoints, CheckpointTimer
from retentia.worker.engine.running.data import check_same_data, latest_record, read_run
from retentia.worker.engine.running.first_task import FirstTask
from retentia.worker.engine.running.inheritance import Inheritance
from retentia.worker.engine.running.record import Record
from retentia.worker.engine.running.reporter import Reporter
from retentia.worker.engine.running.run import Run
from retentia.worker.engine.sampling.randomness import Purpose, own_generators, stream
from retentia.worker.engine.sampling.schedule import Draw, Stage

_MAY_CHANGE = ("train.device", "train.checkpoints", "data.source", "data.encoding")


class AwaitsCuration(Stopped):
    """The run has stopped for its memory to be edited. It goes on once `method.edits` has this task."""

    def __init__(self, after_task: int) -> None:
        self.after_task = after_task

    def as_advice(self) -> InputError:
        """The error to show where there is no page to curate on."""
        entry = f'{{"after_task": {self.after_task}, "remove": [], "pin": []}}'
        return InputError("method.edits", f"add {entry} to this list, then run again to go on.")


def train(
    spec: Spec,
    folder: Path,
    emit: Emit = lambda event: None,
    *,
    places: DataPaths | None = None,
    should_stop: Callable[[], bool] = lambda: False,
    token: int = 0,
    given: Mapping[str, Dataset] | None = None,
    is_new_request: bool = False,
    experiment: str | None = None,
) -> Result:
    """Trains in `folder`, from its newest checkpoint if it has one. Raises `Stopped` once `should_stop` says so.

    `emit` gets each event. `token` is a worker's fencing token, and `given` holds sources that are in memory, by name.
    A user's new request is not answered with a finished run whose source has grown since. Runs that name the same
    `experiment` train their first task once, where it would come out the same.
    """
    spec, folder, places = checked_spec(spec), Path(folder), places or DataPaths()
    report = Control(emit, should_stop).progress()
    begun = latest_record(folder)
    spec = as_made(spec, begun.spec if begun else None)
    base = fetch_base(spec, folder, places, report, begun.base if begun else None)
    spec = with_size(spec, base)
    report("Reading the data")
    sequence, known = read_run(spec, folder, places, report, given)
    if spec.data.tasks is None:
        spec = with_values(spec, {"data.tasks": len(sequence.tasks) - sequence.appended})
    first_task = FirstTask(experiment, places, Control(emit, should_stop))
    with own_generators(), kernels(spec.train.deterministic), closing(first_task):
        trainer = Trainer(spec, sequence, folder, emit, should_stop, token, places.cache, base, first_task)
        if is_new_request and trainer.record.stage == len(trainer.stages):
            known.check_none_unused(folder)
        known.save(folder)
        return trainer.run()


class Trainer(Run):
    def __init__(
        self,
        spec: Spec,
        sequence: TaskSequence,
        folder: Path,
        emit: Emit = lambda event: None,
        should_stop: Callable[[], bool] = lambda: False,
        token: int = 0,
        cache: Path | None = None,
        base: Base | None = None,
        first_task: FirstTask | None = None,
    ) -> None:
        super().__init__(spec, sequence, pick_device(spec.train.device), base)
        if cache:
            self.scorer.keep_features_in(cache, Control(emit, should_stop).progress())
        steps = sum(stage.steps for stage in self.stages)
        self.method.forward_pass = choose_pass(spec.train.compile, self.device, steps, spec.train.batch_size)
        self._should_stop, self.checkpoints = should_stop, Checkpoints(folder, token)
        self._inheritance = Inheritance(self.checkpoints, self, sequence) if Inheritance.is_waiting_in(folder) else None
        self._first_task = first_task or FirstTask()
        if not self._inheritance:
            self._first_task.join(self, sequence)
        self._resume_state: ResumeState | None = None
        if checkpoint := self.checkpoints.newest():
            _check_same_run(checkpoint.record, spec, sequence, folder)
            self.record = self._resume(checkpoint)
        else:
            emit(Progress(activity=f"Scoring the {'pretrained' if base else 'untrained'} encoder"))
            self.record = self._first_record(sequence, cache)
        self.record.spec, self.record.description = spec, self.description
        for stage, steps in zip(self.stages, self.record.inherited_steps, strict=False):
            stage.steps = steps
        warnings = sequence.warnings + self.samples.views.warnings(sequence.data.x)
        self.reporter = Reporter(self.record, self, warnings, folder, emit)

    def run(self) -> Result:
        if not self.record.events:
            self.reporter.scored()
            self._save(None)
        for stage in self.stages[self.record.stage :]:
            if self._is_hopeless(self.reporter.write_result()):
                break
            if self._should_stop():
                raise Stopped
            inheritance = self._inheritance if stage.index < len(self.record.inherited_steps) else None
            if not self.record.stage_step:
                self._curate(stage.index, may_wait=not inheritance)
            if inheritance:
                self._inherit(stage, inheritance)
            else:
                self._note(self._learn(stage) if stage.index else self._learn_first(stage))
                self._score(stage)
            self.record.stage, self.record.stage_step = stage.index + 1, 0
            self.reporter.memory(stage, with_candidates=self._awaits_curation(stage.index + 1))
            self.reporter.scored()
            if not inheritance or inheritance.has_checkpoint(stage.index + 1):
                self._save(None)
        if self._inheritance:
            self.checkpoints.files.forget_parent()
        self._prune()
        self.reporter.progress("Finished")
        return self.reporter.write_result()

    def _is_hopeless(self, result: Result) -> bool:
        pairs = zip(next(iter(result.measures.values())).acc_by_row, self.spec.evaluation.stop_below, strict=False)
        return any(score is not None and score < bar for score, bar in pairs)

    def _learn_first(self, stage: Stage) -> MemoryQuality | None:
        with closing(self._first_task):
            if self._resume_state:
                self._first_task.go_on_with_steps()
            elif found := self._first_task.take_steps():
                self.reporter.copy_steps(found.events, stage.steps, found.seconds)
                return self.end(stage)
            self.reporter.set_clock(self.record.seconds)
            return self._learn(stage)

    def _learn(self, stage: Stage) -> MemoryQuality | None:
        record, parts = self.record, self.spec.evaluation.previews + 1
        previews = {stage.steps * part // parts for part in range(1, parts)}
        title = f"Task {stage.learned} of {len(self.samples.tasks)}" if len(stage.tasks) == 1 else "All tasks"
        timer = CheckpointTimer(self._should_stop)

        def on_step(draw: Draw, losses: Losses, optimizer: Optimizer) -> None:
            self.reporter.stepped(stage, draw, losses, title)
            if record.stage_step in previews:
                self.reporter.flush()
                rows = self.scorer.preview(stage.learned, stream(self.spec.seed, Purpose.PREVIEW))
                self.reporter.publish(Preview(stage=stage.index, step=record.steps, rows=rows))
                if self.method.generates:
                    self.reporter.memory(stage)
            if not stage.index and record.stage_step == stage.steps:
                self._first_task.give_steps(record)
            timer.after_step(lambda: self._save(optimizer))

        resume_state, self._resume_state = self._resume_state, None
        return learn(self, stage, self.task_of(stage), on_step, resume_state)

    def _score(self, stage: Stage) -> None:
        self.reporter.progress(f"Scoring after task {stage.learned}")
        self.record.rows.append(self.scorer.rows(stage.learned, bool(stage.steps)))
        self.record.health.append(self.scorer.health(stage.learned - 1, stream(self.spec.seed, Purpose.PREVIEW)))

    def _note(self, quality: MemoryQuality | None) -> None:
        if isinstance(quality, MemoryQuality):
            self.record.memory_quality.append(quality)

    def _resume(self, checkpoint: Checkpoint) -> Record:
        self.restore(checkpoint.start or checkpoint)
        self.scorer.mark()
        if checkpoint.start:
            self.restore(checkpoint)
            self._resume_state = ResumeState(checkpoint.record.stage_step, checkpoint.optimizer_state)
        return checkpoint.record

    def _first_record(self, sequence: TaskSequence, cache: Path | None) -> Record:
        record = Record(spec=self.spec, plugins=plugin_hashes(self.spec), data_hash=sequence.content_hash)
        if found := self._first_task.take_floors():
            record.floors, record.seconds = found.floors, found.seconds
            return record
        started = time.monotonic()
        raw_cache = cache and cache / "raw-scores" / f"{version('retentia')}-{sequence.content_hash}"
        record.floors = (self._inheritance and self._inheritance.adopt_untrained()) or self.scorer.floors(raw_cache)
        record.seconds = time.monotonic() - started
        self._first_task.give_floors(record)
        if self._inheritance:
            self._inheritance.describe(record)
        return record

    def _inherit(self, stage: Stage, inheritance: Inheritance) -> None:
        self.begin(stage)
        result = inheritance.results[stage.index + 1]
        losses = [one for one in inheritance.parent.events if one["type"] == "losses" and one["stage"] == stage.index]
        self.reporter.copy_steps(losses, result.steps, result.seconds)
        if inheritance.adopt(stage):
            self.record.memory_quality = list(result.memory_quality)
            self.show()
        else:
            self._note(self.end(stage))
        if rows := inheritance.rows(stage):
            self.record.rows.append(rows)
            self.record.health.append(result.health[-1])
            self.scorer.mark()
        else:
            self._score(stage)

    def _awaits_curation(self, after_task: int) -> bool:
        options = self.method.options
        if not (getattr(options, "curate", False) and 0 < after_task < len(self.stages)):
            return False
        return all(edit.after_task != after_task for edit in options.edits)

    def _curate(self, after_task: int, may_wait: bool) -> None:
        """Edits apply after their task's checkpoint, so that a fork from there can try others."""
        if may_wait and self._awaits_curation(after_task):
            self.reporter.progress("Waiting for edits to the memory")
            raise AwaitsCuration(after_task)
        for edit in getattr(self.method.options, "edits", []):
            if edit.after_task == after_task and (edit.remove or edit.pin):
                self.show(self.task_of(self.stages[after_task - 1]))
                self.method.curate(edit)
                self._measure_anew([*edit.remove, *edit.pin])
                self.show()
                self.reporter.memory(self.stages[after_task - 1])

    def _measure_anew(self, edited: list[int]) -> None:
        """The quality of what is stored of these samples' tasks, by the encoder as it is now."""
        for number, task in enumerate(self.samples.tasks[: len(self.record.memory_quality)]):
            if np.isin(edited, task.train).any():
                self.show(self.task_of(self.stages[number]))
                picks = np.flatnonzero(np.isin(task.train, self.method.memory.indices))
                self.record.memory_quality[number] = quality_of(self.method.embed(task.train), picks)

    def _save(self, optimizer: Optimizer | None) -> None:
        self.reporter.flush()
        self.checkpoints.save(self.record, self.method, optimizer)
        self._prune()

    def _prune(self) -> None:
        if self.spec.train.checkpoints == "last":
            self.checkpoints.files.keep_last()


def _check_same_run(record: Record, spec: Spec, sequence: TaskSequence, folder: Path) -> None:
    """A run may move to another device, or its data to another path; anything else would be another experiment."""
    check_same_code(record.plugins, spec, f"the run in {folder}")
    then, now = record.spec.flat(), spec.flat()
    applied = record.stage + bool(record.stage_step)  # Edits for tasks before this have had their effect.
    for values in (then, now):
        values["method.edits"] = [edit for edit in values.get("method.edits", []) if edit["after_task"] < applied]
    for key in (key for key in then if key not in _MAY_CHANGE and then[key] != now.get(key)):
        raise InputError(key, f"{folder} holds a run with {then[key]!r}, not {now.get(key)!r}. Use another folder.")
    check_same_data(record, sequence, f"the run in {folder.name}")
