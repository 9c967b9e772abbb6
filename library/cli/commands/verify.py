"""`retentia verify`. It exits with 1 if anything differs."""

import shlex
from argparse import ArgumentParser, Namespace
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from retentia.cli import flags
from retentia.shared.data.archive import unpack
from retentia.shared.errors import InputError
from retentia.shared.experiments.folder import ENDING, PLUGINS, ExperimentFolder
from retentia.shared.experiments.reports.bundle import completed, differences, verify
from retentia.shared.experiments.reports.of_folder import written
from retentia.shared.experiments.tuning import trial_number
from retentia.shared.paths import DataPaths
from retentia.shared.storage.runs import RESULT


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--rerun", action="store_true", help="train again too, which runs the bundle's own code")
    parser.add_argument("--data", type=Path, default=Path(), metavar="DIR", help="where its paths start from")
    flags.slots(parser)


def run(options: Namespace) -> int:
    with TemporaryDirectory() as scratch:
        try:
            unpack(options.bundle, root := Path(scratch) / "bundle")
            found = verify(experiment := ExperimentFolder(root))
        except InputError as error:
            raise InputError("bundle", error.problems[0].message) from None
        except OSError as error:
            raise InputError("bundle", f"{options.bundle} is no whole bundle: {str(error).splitlines()[0]}") from None
        print(written(experiment, found.table, "markdown"))
        print(*found.faults or ["The bundle is whole, and its table follows from its runs' matrices."], sep="\n")
        if found.unchecked:
            print(f"NOT CHECKED: {', '.join(found.unchecked)}. They were drawn with {shlex.join(found.drawn_with)}.")
        elif not found.faults:
            print("So do its figures.")
        return int(bool(found.faults)) or (_rerun(experiment, options) if options.rerun else 0)


def _rerun(experiment: ExperimentFolder, options: Namespace) -> int:
    """Trains the table's runs again, with the values that they had, and compares their matrices."""
    from retentia.cli.progress import run_here
    from retentia.worker.launchers.local import Runner

    manifest, code = experiment.manifest, experiment.path / PLUGINS
    files = [file for file in code.rglob("*.py") if file.relative_to(code).as_posix() in manifest.plugin_files]
    if files:
        names = ", ".join(file.name for file in files)
        print(f"--rerun now runs the bundle's own code, with all your rights: {names}", flush=True)
    for name in ("retentia", "torch", "numpy"):
        if manifest.versions.get(name) != version(name):
            print(f"The bundle had {name} {manifest.versions.get(name)}, and this is {version(name)}.", flush=True)
    then = {name: one for name, one in completed(experiment).items() if not trial_number(manifest.runs[name].varied)}
    for name in then:
        for file in (ENDING, RESULT):
            (experiment.folder(name) / file).unlink()
    threads = str(next(iter(then.values())).provenance.threads)  # The last digits go by their number.
    runner = Runner(experiment, DataPaths(options.data.absolute()), list(map(str, files)))
    if not run_here(runner, list(then), options.slots, OMP_NUM_THREADS=threads):
        return 130
    faults, now = [], completed(experiment)
    for name, old in then.items():
        new = now.get(name)
        faults += [f"{name}: {one}." for one in (differences(old, new) if new else ["it failed"])]
    print(*faults or [f"Trained again, all {len(then):,} runs give the same matrices."], sep="\n")
    return int(bool(faults))
