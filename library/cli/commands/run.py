"""`retentia run`: a whole experiment, with no server."""

import hashlib
import inspect
import shutil
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path
from platform import python_version

from retentia.cli import flags
from retentia.cli.progress import run_here
from retentia.shared.data.reading import locate
from retentia.shared.data.uploads import measure
from retentia.shared.db.tables import new_id
from retentia.shared.errors import InputError
from retentia.shared.experiments.file import ExperimentFile, Source
from retentia.shared.experiments.folder import FILE, MANIFEST, PLUGINS, ExperimentFolder, Manifest, inputs_of, name_of
from retentia.shared.experiments.planning import default_name, plan
from retentia.shared.experiments.reports.of_folder import table_of, written
from retentia.shared.parts.catalog import BUILT_IN, KNOWN
from retentia.shared.parts.discovery import resolved
from retentia.shared.paths import DataPaths
from retentia.shared.pretrained.lookup import path_of
from retentia.shared.results.result import Result
from retentia.shared.settings import Settings
from retentia.shared.spec import Spec
from retentia.shared.storage.files import write_whole
from retentia.shared.storage.runs import exclusive
from retentia.worker.engine.plugins.loading import load_plugins
from retentia.worker.launchers.local import Runner


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="EXPERIMENT.yaml")
    parser.add_argument("--out", type=Path, metavar="DIR", required=True)
    parser.add_argument("--slurm", action="store_true", help="submit it as job arrays")
    flags.plugins(parser)
    flags.slots(parser)


def run(options: Namespace) -> int:
    """Paths start from the file's own folder, so that it works wherever it is checked out."""
    source, beside, out = Source.at(options.file), options.file.absolute().parent, options.out.absolute()
    wanted, settings = source.read(), Settings()
    places = DataPaths(beside, datasets=settings.places.datasets)
    with source.blamed():
        own = (beside / Path(file).expanduser() for file in wanted.plugins)
        plugins = load_plugins(resolved([*own, *(options.plugins or []), *settings.plugins]))
        manifest = _planned(wanted, places)
    if not (out / MANIFEST).exists() and out.is_dir() and any(not path.name.startswith(".") for path in out.iterdir()):
        raise InputError("--out", f"{options.out} holds other files. Name a new folder.")
    with exclusive(out, "--out"):
        if (out / MANIFEST).exists():
            earlier = ExperimentFolder(out)
            manifest = earlier.continued_as(manifest, _trained_on(earlier, manifest.files or {}, places))
        manifest.plugin_files = _keep_code(manifest, out / PLUGINS)
        write_whole(out / FILE, source.content)
        write_whole(out / MANIFEST, manifest.model_dump_json(indent=1).encode())
        experiment = ExperimentFolder(out)
        runner = Runner(experiment, places, plugins, [*wanted.loggers, *settings.loggers])
        if options.slurm and not all(map(experiment.is_done, manifest.runs)):
            from retentia.worker.launchers.slurm import submit

            arrays = dict.fromkeys(job.job_id.partition("_")[0] for job in submit(runner, wanted.slurm))
            print(f"Submitted as {' and '.join(arrays)}. For the table so far: retentia table {options.out}")
            return 0
        if not run_here(runner, list(manifest.runs), options.slots):
            print("Stopped. Run the same command to go on from here.", file=sys.stderr)
            return 130
    print(written(experiment, table := table_of([experiment]), "markdown"), end="")
    return int(not all(map(experiment.is_done, manifest.runs)) or any(row.n < len(row.runs) for row in table.rows))


def _planned(wanted: ExperimentFile, places: DataPaths) -> Manifest:
    runs = plan(wanted.request, places)
    files = _hashes([run.spec for run in runs], places)
    used = {key for run in runs for key in run.plugins}
    return Manifest(
        id=new_id(),
        name=wanted.name or default_name(wanted.request, runs, places),
        request=wanted.request.model_dump(),
        runs={name_of(run, wanted.tune, KNOWN, files): run for run in runs},
        files=files,
        parts=[part for part in KNOWN if part.key in used],
        versions={"python": python_version()}
        | dict(sorted((one.name, one.version) for one in distributions() if one.name)),
    )


def _hashes(specs: list[Spec], places: DataPaths) -> dict[str, str]:
    """A hash of the files of each source and backbone that is a path, and of what each plug-in's source gives."""
    hashes = {}
    for spec in specs:
        *names, backbone = inputs_of(spec)
        for name, source in zip(names, spec.data.sources, strict=True):
            if name not in hashes and not BUILT_IN.find("source", source):
                hashes[name] = _hash_of_source(source, spec, places)
        if backbone not in hashes and (path := path_of(backbone, places)):
            hashes[backbone] = measure(path).content_hash
    return dict(sorted(hashes.items()))


def _hash_of_source(source: str, spec: Spec, places: DataPaths) -> str:
    if not KNOWN.find("source", source):
        return measure(locate(source, places)).content_hash
    from retentia.worker.engine.sources import read_source  # It imports torch.

    own = spec.source if source == spec.data.source else {}
    data = read_source(spec.data.model_copy(update={"source": source}), places, lambda activity: None, own)
    columns = [column.tolist() for column in (data.y, data.is_test, data.domain, data.group) if column is not None]
    digest = hashlib.sha256(repr([data.classes, columns]).encode())
    for start in range(0, len(data.y), 64):
        digest.update(data.x[start : start + 64].tobytes())
    return digest.hexdigest()


def _trained_on(experiment: ExperimentFolder, now: dict[str, str], places: DataPaths) -> dict[str, str]:
    """The hashes of a folder's files. One that it did not note is today's only if its runs' data is read as it was."""
    noted = experiment.manifest.files or {}
    unnoted = {name: digest for name, digest in now.items() if name not in noted}
    results = filter(None, map(experiment.result, experiment.manifest.runs)) if unnoted else []
    for sources, result in {tuple(inputs_of(result.spec)[:-1]): result for result in results}.items():
        if unnoted.keys() & set(sources) and not _is_read_as_it_was(result, places):
            unnoted = {name: digest for name, digest in unnoted.items() if name not in sources}
    return noted | unnoted


def _is_read_as_it_was(result: Result, places: DataPaths) -> bool:
    from retentia.worker.engine.sources import read_tasks  # It imports torch.

    with suppress(InputError):
        return read_tasks(result.spec, places, lambda activity: None).content_hash == result.provenance.data_hash
    return False


def _keep_code(manifest: Manifest, folder: Path) -> list[str]:
    """Copies the file of each plug-in's part, and those beside it that it has imported. Returns the former."""
    shutil.rmtree(folder, ignore_errors=True)
    if not manifest.parts:
        return []
    from retentia.worker.engine.plugins.parts import part_class

    files = dict.fromkeys(Path(inspect.getfile(part_class(part.kind, part.name))) for part in manifest.parts)
    imported = {
        name: Path(file) for name, module in list(sys.modules.items()) if (file := vars(module).get("__file__"))
    }
    for number, file in enumerate(files, 1):
        is_installed = file.parent.name in ("site-packages", "dist-packages")
        # A module that lies as deep under the plug-in's folder as its name has parts was imported from there.
        beside = [
            path for name, path in imported.items() if path.suffix == ".py" and _root_of(name, path) == file.parent
        ]
        for path in {file, *([] if is_installed else beside)}:
            write_whole(folder / str(number) / path.relative_to(file.parent), path.read_bytes())
    return [f"{number}/{file.name}" for number, file in enumerate(files, 1)]


def _root_of(module: str, file: Path) -> Path | None:
    depth = module.count(".") + (file.name == "__init__.py")
    return file.parents[depth] if depth < len(file.parents) else None
