"""The folder that `retentia run` fills.

experiment.json    what the file last asked for
experiment.yaml    that file, and under plugins/ the code of its plug-ins
runs/NAME/         a run's own folder. NAME has a hash of all that decides it, so a change redoes only what it must.
"""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, StringConstraints, TypeAdapter, ValidationError

from retentia.shared.errors import InputError
from retentia.shared.experiments.grid import PlannedRun
from retentia.shared.experiments.tuning import TUNED, Trial, filled, row_of, space_of, trial_number, trials_before
from retentia.shared.parts.catalog import BUILT_IN, PartInfo, Parts
from retentia.shared.results.events import EVENT, Event, EventPacker, Status
from retentia.shared.results.result import Result
from retentia.shared.spec.tuning import Tuning
from retentia.shared.storage.files import write_whole
from retentia.shared.storage.runs import RESULT

MANIFEST, FILE, PLUGINS = "experiment.json", "experiment.yaml", "plugins"
PLAN, EVENTS, ENDING = "plan.json", "events.jsonl", "ending.json"
_PLANNED = TypeAdapter(PlannedRun)


class Manifest(BaseModel):
    format: Literal[1] = 1
    id: Annotated[str, StringConstraints(pattern="^[0-9a-f]{12}$")]
    name: str
    request: dict[str, Any]
    runs: dict[Annotated[str, StringConstraints(pattern=r"^\w[\w-]*$")], PlannedRun]
    parts: list[PartInfo] = []
    """The plug-ins', so that the folder can be read without their code."""
    plugin_files: list[str] = []
    """Under plugins/."""
    versions: dict[str, str] = {}


class Ended(BaseModel):
    error: str | None = None
    is_final: bool = True
    """False for a failure that is tried again the next time."""


def name_of(run: PlannedRun, tuning: Tuning | None, parts: Parts) -> str:
    decided = [run.spec.flat(), parts.plugins_among(run.spec.part_names())]
    if tuning:
        decided += [run.varied[TUNED], tuning.model_dump(exclude={"trials", "ranges"}), space_of(run, tuning, parts)]
    digest = hashlib.sha256(json.dumps(decided, sort_keys=True, default=dict).encode()).hexdigest()[:10]
    number = trial_number(run.varied)
    return f"{run.spec.method.name}-{f'trial{number}' if number else f'seed{run.spec.seed}'}-{digest}"


class ExperimentFolder:
    def __init__(self, path: Path) -> None:
        try:
            self.manifest = Manifest.model_validate_json((path / MANIFEST).read_bytes())
            tune = self.manifest.request.get("tune")
            self.tuning = Tuning.model_validate(tune) if tune else None
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(
                "folder", f"{path.name} has no {MANIFEST}. Name a folder that retentia run has filled."
            ) from None
        except ValidationError as error:
            cause = "was written by a newer Retentia" if error.errors()[0]["loc"] == ("format",) else "is damaged"
            raise InputError("folder", f"its {MANIFEST} {cause}.") from None
        own = (part for part in self.manifest.parts if part.name not in BUILT_IN.of(part.kind))
        self.path, self.parts = path, Parts([*BUILT_IN, *own])
        self._trials: dict[str, dict[str, int]] = {}
        for name, run in self.manifest.runs.items():
            if number := trial_number(run.varied):
                self._trials.setdefault(row_of(run.spec.method.name, run.varied), {})[name] = number

    def continued_as(self, manifest: Manifest) -> Manifest:
        """A run keeps its folder, though options that are newer than it have changed what it would be named."""
        kept = {name_of(run, self.tuning, self.parts): name for name, run in self.manifest.runs.items()}
        runs = {kept.get(name, name): run for name, run in manifest.runs.items()}
        return manifest.model_copy(update={"id": self.manifest.id, "runs": runs})

    def folder(self, name: str) -> Path:
        return self.path / "runs" / name

    def planned(self, name: str) -> PlannedRun:
        """With the values that tuning gave it, once it has."""
        run = self.manifest.runs[name]
        if not (file := self.folder(name) / PLAN).exists():
            return run
        stored = _PLANNED.validate_json(file.read_bytes())  # What tells it from the others may have changed since.
        return replace(stored, varied=run.varied | {TUNED: stored.varied[TUNED]})

    def ended(self, name: str) -> Ended | None:
        return Ended.model_validate_json(file.read_bytes()) if (file := self.folder(name) / ENDING).exists() else None

    def is_done(self, name: str) -> bool:
        return bool((ended := self.ended(name)) and ended.is_final)

    def status(self, name: str) -> Status:
        return "queued" if not (ended := self.ended(name)) else "failed" if ended.error else "completed"

    def result(self, name: str) -> Result | None:
        return Result.model_validate_json(file.read_bytes()) if (file := self.folder(name) / RESULT).exists() else None

    def events(self, name: str) -> Iterator[Event]:
        file, packer = self.folder(name) / EVENTS, EventPacker()
        for line in file.read_bytes().splitlines(keepends=True) if file.exists() else []:
            if line.endswith(b"\n"):
                yield EVENT.validate_python(packer.unpack(json.loads(line)))

    def before(self, name: str) -> list[str]:
        """The trials that it waits for."""
        run = self.manifest.runs[name]
        trials = self._trials.get(row_of(run.spec.method.name, run.varied), {})
        return [trial for trial, number in trials.items() if number <= trials_before(run.varied)]

    def trial(self, name: str) -> Trial:
        values = self.planned(name).varied[TUNED].get("values", {})
        return Trial(values, self.result(name) if self.status(name) == "completed" else None)

    def ready(self, name: str) -> PlannedRun:
        """Gives it its values, if it has none yet. The trials `before` it must be done."""
        if self.tuning and not (file := self.folder(name) / PLAN).exists():
            run = filled(self.manifest.runs[name], list(map(self.trial, self.before(name))), self.tuning, self.parts)
            write_whole(file, _PLANNED.dump_json(run, indent=1))
        return self.planned(name)
