"""`retentia bundle`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from retentia.cli import flags
from retentia.shared.errors import InputError
from retentia.shared.experiments.folder import ExperimentFolder
from retentia.shared.experiments.reports.bundle import write_bundle


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--out", type=Path, metavar="FILE.zip", help="default: DIR/bundle.zip")
    flags.comparison(parser)


def run(options: Namespace) -> None:
    archive = options.out or options.folder / "bundle.zip"
    try:
        write_bundle(ExperimentFolder(options.folder), archive, options.protocol, options.baseline)
    except OSError as error:
        raise InputError("--out", f"cannot write {archive}: {error.strerror}.") from None
    print(f"Wrote {archive}. To check it: retentia verify {archive}")
