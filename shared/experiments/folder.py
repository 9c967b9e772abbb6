"""The folder that `retentia run` fills.

experiment.json    what the file last asked for
experiment.yaml    that file, and under plugins/ the code of its plug-ins
runs/NAME/         a run's own folder. NAME has a hash of all that decides it, so a change redoes only what it must.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StringConstraints, TypeAdapter, ValidationError

from retentia.shared.errors import InputError
from retentia.shared.experiments.grid import MAX_RUNS, PlannedRun
from retentia.shared.experiments.tuning import TUNED, Trial, filled, row_of, space_of, trial_number, trials_before
from retentia.shared.parts.catalog import BUILT_IN, PartInfo, Parts
from retentia.shared.results.checks import check_shape, misstatements
from retentia.shared.results.events import EVENT, Event, EventPacker, Status
from retentia.shared.results.result import Result
from retentia.shared.schemas import T, storable
from retentia.shared.spec import Spec
from retentia.shared.spec.formats import as_made
from retentia.shared.spec.overrides import merge
from retentia.shared.spec.tuning import Tuning
from retentia.shared.storage.files import write_whole
from retentia.shared.storage.runs import RESULT

MANIFEST, FILE, PLUGINS = "experiment.json", "experiment.yaml", "plugins"
PLAN, EVENTS, ENDING = "plan.json", "events.jsonl", "ending.json"
_SETTLED = ("fit", "enlarge", "tasks")
"""The data's options that a plan settles, by the backbone or by the data."""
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
    files: dict[str, str] | None = None
    """A hash of the content of each source and each set of local weights, by its name. The earliest have none."""


class Ended(BaseModel):
    error: str | None = None
    is_final: bool = True
    """False for a failure that is tried again the next time."""


class _Tuned(BaseModel, strict=True):
    """The shape of a run's `varied[TUNED]`."""

    trial: int = Field(1, ge=1, le=MAX_RUNS)
    trials: int = Field(1, ge=1, le=MAX_RUNS)
    validation: float = 0
    values: dict[str, Any] = {}


def inputs_of(spec: Spec) -> list[str]:
    """The names in `Manifest.files` of a run's sources, the first with its own options, and then of its weights."""
    own = f" {json.dumps(spec.source, sort_keys=True)}" if spec.source else ""
    return [spec.data.source + own, *spec.data.sources[1:], spec.model.backbone]


def name_of(run: PlannedRun, tuning: Tuning | None, parts: Parts, files: Mapping[str, str]) -> str:
    """The name of a run's folder, which changes with its options, its plug-ins' code and its `files`' hashes."""
    decided: list[Any] = [run.spec.flat(), parts.plugins_among(run.spec.part_names())]
    decided += [files[name] for name in inputs_of(run.spec) if name in files]
    if tuning:
        decided += [run.varied[TUNED], tuning.model_dump(exclude={"trials", "ranges"}), space_of(run, tuning, parts)]
    digest = hashlib.sha256(json.dumps(decided, sort_keys=True, default=dict).encode()).hexdigest()[:10]
    number = trial_number(run.varied)
    return f"{run.spec.method.name}-{f'trial{number}' if number else f'seed{run.spec.seed}'}-{digest}"


class ExperimentFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        if not (path / MANIFEST).exists():
            raise InputError("folder", f"{path.name} has no {MANIFEST}. Name a folder that retentia run has filled.")
        self._trials: dict[str, dict[str, int]] = {}
        with self.blaming(path / MANIFEST):
            self.manifest = _read(path / MANIFEST, Manifest.model_validate_json)
            tune = self.manifest.request.get("tune")
            self.tuning = Tuning.model_validate(tune) if tune else None
            own = (part for part in self.manifest.parts if part.name not in BUILT_IN.of(part.kind))
            self.parts = Parts([*BUILT_IN, *own])
            for name, run in self.manifest.runs.items():
                if number := trial_number(self._checked(run).varied):
                    self._trials.setdefault(row_of(run.spec.method.name, run.varied), {})[name] = number

    @contextmanager
    def blaming(self, file: Path) -> Iterator[None]:
        """Turns a failure to read or to make sense of this file into an `InputError` that names it."""
        name = file.relative_to(self.path).as_posix()
        try:
            yield
        except FileNotFoundError:
            raise InputError("folder", f"{name} is missing.") from None
        except ValidationError as error:
            first = error.errors()[0]
            problem = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
            cause = "was written by a newer Retentia" if first["loc"] == ("format",) else f"is damaged ({problem})"
            raise InputError("folder", f"{name} {cause}.") from None
        except (OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
            raise InputError("folder", f"{name} is damaged ({' '.join(str(error).split()):.200}).") from None

    def continued_as(self, manifest: Manifest, files: Mapping[str, str]) -> Manifest:
        """The new manifest, in which a run that is here keeps its folder and its spec, whatever defaults have changed.

        `files` are the hashes of what the runs here were trained on.
        """
        kept = {name_of(run, self.tuning, self.parts, files): name for name, run in self.manifest.runs.items()}
        earlier = (run.spec for run in self.manifest.runs.values() if run.spec.format < 3)
        former = {spec.model_dump_json(include={"data", "evaluation", "score"}): spec for spec in earlier}
        tuning = Tuning.model_validate(tune) if (tune := manifest.request.get("tune")) else None
        parts = Parts([*BUILT_IN, *manifest.parts])

        def continued(name: str, run: PlannedRun) -> tuple[str, PlannedRun]:
            requested = merge(manifest.request["preset"], run.values, parts)
            unset = {name: requested[f"data.{name}"] for name in _SETTLED}
            asked = run.spec.model_copy(update={"data": run.spec.data.model_copy(update=unset)})
            as_then = (as_made(asked if stored.format == 1 else run.spec, stored) for stored in former.values())
            for spec in (run.spec, *as_then):
                if old := kept.get(name_of(replace(run, spec=spec), tuning, parts, manifest.files or {})):
                    return old, replace(run, spec=self.manifest.runs[old].spec)
            return name, run

        runs = dict(continued(*named) for named in manifest.runs.items())
        return manifest.model_copy(update={"id": self.manifest.id, "runs": runs})

    def folder(self, name: str) -> Path:
        return self.path / "runs" / name

    def planned(self, name: str) -> PlannedRun:
        """With the values that tuning gave it, once it has."""
        run = self.manifest.runs[name]
        if not (file := self.folder(name) / PLAN).exists():
            return run
        with self.blaming(file):
            stored = _read(file, _PLANNED.validate_json)  # What tells it from the others may have changed since.
            return self._checked(replace(stored, varied=run.varied | {TUNED: stored.varied[TUNED]}))

    def ended(self, name: str) -> Ended | None:
        with self.blaming(file := self.folder(name) / ENDING):
            return _read(file, Ended.model_validate_json) if file.exists() else None

    def is_done(self, name: str) -> bool:
        return bool((ended := self.ended(name)) and ended.is_final)

    def status(self, name: str) -> Status:
        return "queued" if not (ended := self.ended(name)) else "failed" if ended.error else "completed"

    def result(self, name: str) -> Result | None:
        """A run's result so far. One that is completed must have it."""
        with self.blaming(file := self.folder(name) / RESULT):
            if not file.exists() and self.status(name) != "completed":
                return None
            check_shape(result := _read(file, Result.model_validate_json))
            return result

    def events(self, name: str) -> Iterator[Event]:
        """A run's history. Its last line may be cut only if it has not ended."""
        file, packer = self.folder(name) / EVENTS, EventPacker()
        with self.blaming(file):
            for line in file.read_bytes().splitlines(keepends=True) if file.exists() else []:
                if line.endswith(b"\n") or self.is_done(name):
                    yield EVENT.validate_python(packer.unpack(storable(json.loads(line))))

    def check(self, name: str) -> None:
        """Raises `InputError`, naming the file, unless the run's plan, ending and result agree with each other."""
        run, result = self.planned(name), self.result(name)
        with self.blaming(self.folder(name) / RESULT):
            if result and (fault := next(misstatements(result, run.spec), None)):
                raise ValueError(fault)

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

    def _checked(self, run: PlannedRun) -> PlannedRun:
        if (TUNED in run.varied) != bool(self.tuning):
            raise ValueError("a run is not tuned as the experiment is")
        if self.tuning and not _Tuned.model_validate(run.varied[TUNED]).values.keys() <= run.spec.flat().keys():
            raise ValueError("a run has tuned values for options that it lacks")
        return run


def _read(file: Path, parse: Callable[[bytes], T]) -> T:
    if b"\\u0000" in (content := file.read_bytes()):
        storable(json.loads(content))
    return parse(content)
