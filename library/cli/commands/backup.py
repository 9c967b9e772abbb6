"""`retentia backup`."""

import signal
from argparse import ArgumentParser, Namespace
from pathlib import Path

from retentia.backend.backups.snapshot import back_up
from retentia.cli import flags
from retentia.cli.commands.migrate import database_errors
from retentia.cli.startup import read_settings
from retentia.shared.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("archive", type=Path, metavar="FILE.tar")
    flags.home(parser)


def run(options: Namespace) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it clears up, as for Ctrl-C.
    try:
        with database_errors():
            back_up(read_settings(options), options.archive)
    except OSError as error:
        raise InputError("archive", f"cannot write {options.archive}: {error}.") from None
    print(f"Wrote {options.archive}, of {options.archive.stat().st_size / 1e6:,.1f} MB.")
