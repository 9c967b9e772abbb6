"""One archive from which a reviewer can check a table. It is an experiment's folder less its checkpoints."""

import hashlib
import math
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel, ValidationError

from retentia.shared.errors import InputError
from retentia.shared.experiments.file import Source
from retentia.shared.experiments.folder import ENDING, FILE, MANIFEST, PLAN, PLUGINS, ExperimentFolder
from retentia.shared.experiments.reports.of_folder import run_id, table_of, written
from retentia.shared.experiments.reports.table import Table
from retentia.shared.experiments.request import ExperimentRequest
from retentia.shared.experiments.tuning import best_of, trial_number
from retentia.shared.results.checks import misstatements
from retentia.shared.results.result import Result
from retentia.shared.storage.files import replacing
from retentia.shared.storage.runs import RESULT

CONTENTS = "bundle.json"
_TABLES = {"table.tex": "latex", "table.csv": "csv"}
_DRAWING = ("matplotlib", "fonttools", "pillow")


class Contents(BaseModel):
    """bundle.json: how the table was asked for, and what the archive holds."""

    protocol: str | None
    baseline: str | None
    data_hashes: dict[str, str]
    sha256: dict[str, str]
    drawn_with: dict[str, str] = {}
    """The versions of the libraries that drew the figures. 0.1.0 gave only those that trained."""
    states_conditions: bool = False
    """Whether the caption gives the scores' conditions. That of 0.1.0 did not."""


@dataclass
class Verification:
    table: Table
    """The bundle's table, as its runs give it."""
    faults: list[str]
    unchecked: list[str]
    """Figures that differ from ours, where other libraries drew them. So nothing can be said of them."""
    drawn_with: list[str]
    """Those libraries, as pip takes them."""


def write_bundle(experiment: ExperimentFolder, archive: Path, protocol: str | None, baseline: str | None) -> None:
    if left := [name for name in experiment.manifest.runs if not experiment.is_done(name)]:
        raise InputError("folder", f"{len(left):,} of its runs have not ended. Finish them with retentia run.")
    for name in experiment.manifest.runs:
        experiment.check(name)
    kept = {path.relative_to(experiment.path).as_posix(): path for path in _sources(experiment) if path.exists()}
    files = {name: path.read_bytes() for name, path in kept.items()} | _derived(experiment, protocol, baseline)[1]
    contents = Contents(
        protocol=protocol,
        baseline=baseline,
        data_hashes=_data_hashes(experiment),
        sha256={name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        drawn_with={name: version(name) for name in _DRAWING},
        states_conditions=True,
    )
    with replacing(archive) as out, zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in (files | {CONTENTS: contents.model_dump_json(indent=1).encode()}).items():
            packed.writestr(name, content)


def verify(experiment: ExperimentFolder) -> Verification:
    """Makes anew all that an unpacked bundle shows, and compares. It runs none of the bundle's code."""
    from retentia.shared.experiments.reports.figures import drawing_of

    with experiment.blaming((root := experiment.path) / CONTENTS):
        contents = Contents.model_validate_json((root / CONTENTS).read_bytes())
    found = {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}
    faults = [
        f"{name} is not as it was bundled."
        for name in sorted((found.keys() | contents.sha256.keys()) - {CONTENTS})
        if name not in found or hashlib.sha256(found[name]).hexdigest() != contents.sha256.get(name)
    ]
    faults += _faults_of_runs(experiment)
    if contents.data_hashes != _data_hashes(experiment):
        faults.append(f"{CONTENTS} does not have the runs' own data hashes.")
    if FILE in found and not _asks_the_same(found[FILE], experiment):
        faults.append(f"{FILE} does not ask for the experiment that was run.")
    table, derived = _derived(experiment, contents.protocol, contents.baseline, contents.states_conditions)
    known = {CONTENTS, *derived, *(path.relative_to(root).as_posix() for path in _sources(experiment))}
    faults += [f"{name} is no part of a bundle, and follows from nothing." for name in sorted(found.keys() - known)]
    theirs = {name.lower(): one for name, one in (contents.drawn_with or experiment.manifest.versions).items()}
    others = [f"{name}=={theirs[name]}" for name in _DRAWING if theirs.get(name, version(name)) != version(name)]
    unchecked = []
    for name, ours in derived.items():
        is_figure, given = name not in _TABLES, found.get(name, b"")
        if drawing_of(given) == drawing_of(ours) if is_figure else _is_same_table(name, given, ours):
            continue
        if is_figure and given and others:
            unchecked.append(name)
        else:
            faults.append(f"{name} is not the {'figure' if is_figure else 'table'} that the results give.")
    return Verification(table, faults, unchecked, others)


def completed(experiment: ExperimentFolder) -> dict[str, Result]:
    """The completed runs' results, by name."""
    names = (name for name in experiment.manifest.runs if experiment.status(name) == "completed")
    return {name: result for name in names if (result := experiment.result(name))}


def differences(then: Result, now: Result) -> Iterator[str]:
    if then.provenance.data_hash != now.provenance.data_hash:
        yield f"other data: {now.provenance.data_hash}, where the bundle had {then.provenance.data_hash}"
    for protocol, old in then.measures.items():
        if (new := now.measures.get(protocol)) is None or len(new.accuracy) != len(old.accuracy):
            yield f"{protocol}: it has not been scored in the same way"
        elif new.accuracy != old.accuracy:
            gaps = [
                abs((a or 0) - (b or 0))
                for rows in zip(old.accuracy, new.accuracy, strict=True)
                for a, b in zip(*rows, strict=False)
            ]
            figures = f"Acc {new.acc or 0:.2f}, where the bundle had {old.acc or 0:.2f}"
            yield f"{protocol}: {figures}; a cell differs by up to {max(gaps):.2f}"


def _sources(experiment: ExperimentFolder) -> list[Path]:
    """The files that a bundle takes as they are, where they exist."""
    root, runs = experiment.path, map(experiment.folder, experiment.manifest.runs)
    of_runs = (folder / file for folder in runs for file in (PLAN, RESULT, ENDING))
    return [root / MANIFEST, root / FILE, *(root / PLUGINS).rglob("*.py"), *of_runs]


def _derived(
    experiment: ExperimentFolder,
    protocol: str | None,
    baseline: str | None,
    states_conditions: bool = True,
) -> tuple[Table, dict[str, bytes]]:
    """The table, and by name the files that are made from it."""
    from retentia.shared.experiments.reports.figures import figures  # Matplotlib is slow to import.

    with experiment.blaming(experiment.path / MANIFEST):
        table = table_of([experiment], protocol, baseline)
        if not any(row.n for row in table.rows):
            raise InputError("folder", "every run has failed, so there is no table.")
        for group in [] if states_conditions else table.groups:
            group.conditions = ""
        files = {name: written(experiment, table, format).encode() for name, format in _TABLES.items()}
        by_id = {run_id(experiment, name): result for name, result in completed(experiment).items()}
        return table, files | {f"figures/{name}": file for name, file in figures(table, by_id, experiment.parts)}


def _data_hashes(experiment: ExperimentFolder) -> dict[str, str]:
    return {name: result.provenance.data_hash for name, result in completed(experiment).items()}


def _faults_of_runs(experiment: ExperimentFolder) -> Iterator[str]:
    for name in experiment.manifest.runs:
        run = experiment.planned(name)
        if not experiment.is_done(name):
            yield f"{name}: it has not ended, and so the table leaves it out."
        if result := experiment.result(name):
            yield from (f"{name}: {fault}." for fault in misstatements(result, run.spec))
            if trial_number(run.varied) and result.scored_on != "validation":
                yield f"{name}: this trial was scored on the test set."
        if experiment.tuning and not trial_number(run.varied):
            best, flat = best_of(list(map(experiment.trial, experiment.before(name)))), run.spec.flat()
            if any(flat.get(key) != value for key, value in (best.values if best else {}).items()):
                yield f"{name}: its values are not those of its best trial."


def _asks_the_same(file: bytes, experiment: ExperimentFolder) -> bool:
    with suppress(InputError, ValidationError):
        return Source(FILE, file).read().request == ExperimentRequest.model_validate(experiment.manifest.request)
    return False


def _is_same_table(name: str, given: bytes, ours: bytes) -> bool:
    """The CSV is unrounded, and its last digits can differ between releases of SciPy."""
    if not name.endswith(".csv"):
        return given == ours
    theirs, own = (re.split(rb"(\d+\.\d+(?:e-?\d+)?)", text) for text in (given, ours))
    numbers = zip(theirs[1::2], own[1::2], strict=False)
    return theirs[::2] == own[::2] and all(math.isclose(float(a), float(b), rel_tol=1e-7) for a, b in numbers)
