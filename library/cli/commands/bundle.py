"""`retentia bundle`."""

from argparse import Namespace

from retentia.shared.errors import InputError
from retentia.shared.experiments.folder import ExperimentFolder
from retentia.shared.experiments.reports.bundle import write_bundle


def run(options: Namespace) -> None:
    archive = options.out or options.folder / "bundle.zip"
    try:
        write_bundle(ExperimentFolder(options.folder), archive, options.protocol, options.baseline)
    except OSError as error:
        raise InputError("--out", f"cannot write {archive}: {error.strerror}.") from None
    print(f"Wrote {archive}. To check it: retentia verify {archive}")
