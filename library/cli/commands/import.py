"""`retentia import`: an experiment's folder, onto a server."""

import sys
import tarfile
from argparse import ArgumentParser, Namespace
from pathlib import Path
from tempfile import TemporaryFile

from retentia.cli import flags
from retentia.client import Client
from retentia.shared.experiments.folder import MANIFEST, ExperimentFolder


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")
    flags.url(parser)


def run(options: Namespace) -> None:
    experiment, client = ExperimentFolder(options.folder), Client(options.url)
    done = list(filter(experiment.is_done, experiment.manifest.runs))
    with TemporaryFile() as archive:
        with tarfile.open(fileobj=archive, mode="w", dereference=True) as packed:
            packed.add(experiment.path / MANIFEST, MANIFEST)
            for name in done:
                for path in sorted(experiment.folder(name).iterdir()):
                    if path.name != "wandb":  # Its logs are links to files on the machine that trained.
                        with experiment.blaming(path):
                            packed.add(path, f"runs/{name}/{path.name}")
        archive.seek(0)
        imported = client.request("POST", "/experiments/import", content=archive).json()
    left = len(experiment.manifest.runs) - len(done)
    print(f"{len(imported['runs']):,} runs: {client.url}/#/experiments/{imported['id']}", file=sys.stderr)
    if left:
        print(f"{left:,} more have not ended. Import it again once they have.", file=sys.stderr)
    print(imported["id"])
