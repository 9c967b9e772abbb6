"""The floors and the first task's steps, which one of an experiment's runs works out for all that would find the same.

What it hands on is the state after the last step. Each run then ends the task in its own way, as if it had trained.
"""

import hashlib
import json
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel

from retentia.shared.data.reading import cache_of, locate
from retentia.shared.data.tasks.split import TaskSequence
from retentia.shared.experiments.sharing import first_task_of
from retentia.shared.parts.catalog import KNOWN
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import Progress
from retentia.shared.results.metrics import Floors
from retentia.shared.settings import Settings
from retentia.shared.storage.checkpoints import Arrays
from retentia.shared.storage.shared_work import SharedWork, keep_within
from retentia.worker.engine.control import Control, Stopped
from retentia.worker.engine.hardware.device import device_name
from retentia.worker.engine.networks.encoder import plain_pass
from retentia.worker.engine.plugins.parts import plugin_hashes
from retentia.worker.engine.running.checkpoint import as_arrays, as_tensors
from retentia.worker.engine.running.losses import steps_per_point
from retentia.worker.engine.running.record import Record
from retentia.worker.engine.running.run import Run

_FOLDER, _FINDINGS = "first-tasks", "findings"
_FLOORS, _STEPS = range(2)
_TRAINED = ("encoder.", "objective.", "carried_momentum.encoder-", "carried_momentum.objective-")
_HARMLESS_PLUGINS = ("method:", "selector:", "source:")  # Declared, not yet called, and hashed with the data.
_OWN_CODE = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py"))))).hexdigest()
"""In a clone, the engine can change with no new version."""


class Findings(BaseModel):
    seconds: float
    """Since the run began."""
    floors: dict[str, Floors]
    events: list[dict[str, Any]]
    """The losses and the previews."""


class FirstTask:
    """Until it has been told to `join` a run that may share, it finds nothing and keeps nothing."""

    def __init__(
        self, experiment: str | None = None, places: DataPaths | None = None, control: Control | None = None
    ) -> None:
        self._experiment, self._places, self._control = experiment, places or DataPaths(), control or Control()
        self._work: SharedWork | None = None

    def join(self, run: Run, sequence: TaskSequence) -> None:
        if not (self._experiment and _may_share(run) and (limit := Settings().first_tasks_mb * 1e6)):
            return
        source, places = run.spec.data.source, self._places
        # Among all that is made from its source, so that it goes when that is deleted or erased.
        home = cache_of(Path("/", source) if KNOWN.find("source", source) else locate(source, places), places)
        self._run, self._work = run, SharedWork(home / _FOLDER / _key(self._experiment, run, sequence))
        self._tidy = lambda: keep_within(limit, home.parent.glob(f"*/{_FOLDER}/*"))

    def take_floors(self) -> Findings | None:
        """Like `take_steps`, it waits for a run that is at work on them. None means that this run is to do that."""
        found = self._take(_FLOORS, "Waiting for the floors, which another run scores for both")
        if found:
            self._run.scorer.mark()
        return _findings(found) if found else None

    def take_steps(self) -> Findings | None:
        """If they are found, the run is as its first task's last step leaves it."""
        if not (found := self._take(_STEPS, "Waiting for task 1, which another run trains for both")):
            return None
        run, findings = self._run, _findings(found)
        run.begin(run.stages[0])
        run.load(as_tensors(found), [], strict=False)
        run.show(run.task_of(run.stages[0]))
        return findings

    def go_on_with_steps(self) -> None:
        """For a run that resumes within its first task."""
        if self._work:
            with suppress(OSError, NotImplementedError):
                self._work.lead()

    def give_floors(self, record: Record) -> None:
        if self._work:
            self._work.give(_FLOORS, _as_arrays(record))
            self._tidy()

    def give_steps(self, record: Record) -> None:
        if self._work:
            state = {key: one for key, one in self._run.method.saved_state().items() if key.startswith(_TRAINED)}
            self._work.give(_STEPS, _as_arrays(record) | as_arrays(state))
            self.close()
            self._tidy()

    def close(self) -> None:
        if self._work:
            self._work.leave()

    def _take(self, part: int, activity: str) -> Arrays | None:
        announce = lru_cache(1)(lambda: self._control.emit(Progress(activity=activity)))

        def on_wait() -> None:
            if self._control.should_stop():
                raise Stopped
            announce()

        return self._work.take(part, on_wait) if self._work else None


def _may_share(run: Run) -> bool:
    """A plug-in's objective, backbone, score or views could hold or do anything, and none of them can declare."""
    is_known = all(key.startswith(_HARMLESS_PLUGINS) for key in plugin_hashes(run.spec))
    is_plain = run.method.declaration("shares_first_task") and not run.method.generates
    return is_plain and is_known and not run.samples.views.code_hash()


def _key(experiment: str, run: Run, sequence: TaskSequence) -> str:
    """A hash of all that the bits depend on. With the plug-ins' code in it, none can spoil a run that lacks it."""
    method, stages = run.method, run.stages
    options = first_task_of(run.spec.model_dump(mode="json"), KNOWN), repr(run.plans[0]), stages[0].steps
    data = sequence.content_hash, sequence.copies.tolist(), run.description.model_dump_json(exclude={"base": {"files"}})
    code = _OWN_CODE, plugin_hashes(run.spec), version("retentia"), torch.__version__, np.__version__
    machine = device_name(run.device), _processor(), torch.get_num_threads(), run.precision
    others = repr(method.encoder.backbone.base), method.forward_pass is plain_pass, run.scorer.measures
    facts = experiment, options, data, code, machine, others, steps_per_point(sum(stage.steps for stage in stages))
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]


def _processor() -> str:
    """Older versions of torch tell only the instructions that they use."""
    return repr(getattr(torch.cpu, "get_capabilities", torch.backends.cpu.get_cpu_capability)())


def _as_arrays(record: Record) -> Arrays:
    events = [event for event in record.events if event["type"] in ("losses", "preview")]
    findings = Findings(seconds=record.seconds, floors=record.floors, events=events)
    return {_FINDINGS: np.frombuffer(findings.model_dump_json().encode(), np.uint8)}


def _findings(arrays: Arrays) -> Findings:
    """Takes them out of the arrays."""
    return Findings.model_validate_json(arrays.pop(_FINDINGS).tobytes())
