"""One archive from which a reviewer can check a table. It is an experiment's folder less its checkpoints."""

import hashlib
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path

from retentia.shared.errors import InputError
from retentia.shared.experiments.folder import ENDING, FILE, MANIFEST, PLAN, PLUGINS, ExperimentFolder
from retentia.shared.experiments.reports.of_folder import run_id, table_of, written
from retentia.shared.experiments.tuning import best_of, trial_number
from retentia.shared.results.metrics import Scores, summarise
from retentia.shared.results.result import Result
from retentia.shared.storage.files import replacing
from retentia.shared.storage.runs import RESULT

CONTENTS = "bundle.json"
_TABLES = {"table.tex": "latex", "table.csv": "csv"}


def write_bundle(experiment: ExperimentFolder, archive: Path, protocol: str | None, baseline: str | None) -> None:
    from retentia.shared.experiments.reports.figures import figures  # Matplotlib is slow to import.

    names, root = list(experiment.manifest.runs), experiment.path
    if left := [name for name in names if not experiment.is_done(name)]:
        raise InputError("folder", f"{len(left):,} of its runs have not ended. Finish them with retentia run.")
    table = table_of([experiment], protocol, baseline)
    results = {
        name: result for name in names if experiment.status(name) == "completed" and (result := experiment.result(name))
    }
    if not any(row.n for row in table.rows):
        raise InputError("folder", "every run has failed, so there is no table.")
    kept = [root / MANIFEST, root / FILE, *(root / PLUGINS).rglob("*.py")]
    kept += [experiment.folder(name) / file for name in names for file in (PLAN, RESULT, ENDING)]
    files = {path.relative_to(root).as_posix(): path.read_bytes() for path in kept if path.exists()}
    files |= {name: written(experiment, table, format).encode() for name, format in _TABLES.items()}
    by_id = {run_id(experiment, name): result for name, result in results.items()}
    files |= {f"figures/{name}": content for name, content in figures(table, by_id, experiment.parts)}
    contents = {
        "protocol": protocol,
        "baseline": baseline,
        "data_hashes": {name: result.provenance.data_hash for name, result in results.items()},
        "sha256": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    }
    with replacing(archive) as out, zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in (files | {CONTENTS: json.dumps(contents, indent=1).encode()}).items():
            packed.writestr(name, content)


def faults_of(experiment: ExperimentFolder) -> Iterator[str]:
    """Of an unpacked bundle. It runs none of its code."""
    root, contents = experiment.path, json.loads((experiment.path / CONTENTS).read_bytes())
    found = {path.relative_to(root).as_posix(): path for path in root.rglob("*") if path.is_file()}
    for name in sorted((found.keys() | contents["sha256"].keys()) - {CONTENTS}):
        if name not in found or hashlib.sha256(found[name].read_bytes()).hexdigest() != contents["sha256"].get(name):
            yield f"{name} is not as it was bundled."
    for name in experiment.manifest.runs:
        run = experiment.planned(name)
        if result := experiment.result(name):
            yield from (f"{name}: {fault}" for fault in _misstated(result))
            if result.spec != run.spec:
                yield f"{name}: its result is of other options than the experiment's."
            if trial_number(run.varied) and result.scored_on != "validation":
                yield f"{name}: this trial was scored on the test set."
        if experiment.tuning and not trial_number(run.varied):
            best, flat = best_of(list(map(experiment.trial, experiment.before(name)))), run.spec.flat()
            if any(flat[key] != value for key, value in (best.values if best else {}).items()):
                yield f"{name}: its values are not those of its best trial."
    table = table_of([experiment], contents["protocol"], contents["baseline"])
    if (root / "table.tex").read_bytes().decode() != written(experiment, table, "latex"):
        yield "table.tex is not the table that the results give."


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


def _misstated(result: Result) -> Iterator[str]:
    """So the table, which reads these figures, follows from the matrices alone."""
    learned = [stage.learned for stage in result.stages]
    for protocol, scores in result.measures.items():
        again = summarise(scores.accuracy, learned, scores)
        for figure in (name for name in Scores.model_fields if getattr(again, name) != getattr(scores, name)):
            yield f"{figure} under {protocol} does not follow from its matrix."
