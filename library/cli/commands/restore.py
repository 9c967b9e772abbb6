"""`retentia restore`."""

from argparse import Namespace

from retentia.backend.ops.backups import restore
from retentia.cli.commands.migrate import database_errors
from retentia.cli.startup import prepare


def run(options: Namespace) -> None:
    with database_errors():
        restore(settings := prepare(options), options.archive)
    print(f"Restored to {settings.home}. Unfinished runs go on when the server starts.")
