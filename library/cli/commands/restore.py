"""`retentia restore`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from retentia.backend.ops.backups import restore
from retentia.cli import flags
from retentia.cli.commands.migrate import database_errors
from retentia.cli.startup import prepare


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("archive", type=Path, metavar="FILE.tar")
    flags.home(parser)


def run(options: Namespace) -> None:
    with database_errors():
        restore(settings := prepare(options), options.archive)
    print(f"Restored to {settings.home}. Unfinished runs go on when the server starts.")
