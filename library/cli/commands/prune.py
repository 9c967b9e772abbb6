"""`retentia prune`: keep only the last checkpoint of runs that were trained with no server."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from retentia.shared.errors import InputError
from retentia.shared.storage.checkpoints import CheckpointFiles
from retentia.shared.storage.runs import boundary_files, disk_bytes, exclusive


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="as given to train --out")


def run(options: Namespace) -> None:
    for folder in (folder for folder in options.folders if not boundary_files(folder)):
        raise InputError("DIR", f"{folder} holds no run. Name the folder that has result.json.")
    for folder in options.folders:
        with exclusive(folder, "DIR"):
            before = disk_bytes(folder)
            CheckpointFiles(folder).keep_last()
        print(f"{folder}: {before / 1e6:,.1f} MB, now {disk_bytes(folder) / 1e6:,.1f} MB")
    print("Scores stay. A fork must now start from the last task, and analyses show only that encoder.")
