"""`retentia run`: a whole experiment, with no server."""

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
from retentia.shared.experiments.folder import FILE, MANIFEST, PLUGINS, ExperimentFolder, Manifest, name_of
from retentia.shared.experiments.planning import default_name, plan
from retentia.shared.experiments.reports.of_folder import table_of, written
from retentia.shared.parts.catalog import KNOWN
from retentia.shared.parts.discovery import resolved
from retentia.shared.paths import DataPaths
from retentia.shared.pretrained.lookup import path_of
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
    """A hash of the files of each source and backbone that is a path."""
    sources = {source for spec in specs for source in spec.data.sources if not KNOWN.find("source", source)}
    paths = {source: locate(source, places) for source in sources}
    paths |= {name: path for name in {spec.model.backbone for spec in specs} if (path := path_of(name, places))}
    return {name: measure(path).content_hash for name, path in sorted(paths.items())}


def _trained_on(experiment: ExperimentFolder, now: dict[str, str], places: DataPaths) -> dict[str, str]:
    """The hashes of a folder's files. If it noted none, they are today's only if its runs' data is read as it was."""
    if experiment.manifest.files is not None or not now:
        return experiment.manifest.files or {}
    from retentia.worker.engine.sources import read_tasks  # It imports torch.

    results = filter(None, map(experiment.result, experiment.manifest.runs))
    for result in {tuple(result.spec.data.sources): result for result in results}.values():
        if now.keys() & set(result.spec.data.sources):
            with suppress(InputError):
                if read_tasks(result.spec, places, lambda activity: None).content_hash == result.provenance.data_hash:
                    continue
            now = {name: digest for name, digest in now.items() if name not in result.spec.data.sources}
    return now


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
