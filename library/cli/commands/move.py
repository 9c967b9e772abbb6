"""`retentia move`."""

import signal
from argparse import ArgumentParser, Namespace

from retentia.backend.backups import moving
from retentia.cli import flags
from retentia.cli.commands.migrate import database_errors, migrate
from retentia.cli.startup import prepare
from retentia.shared.errors import RetentiaError
from retentia.shared.remote.bucket import StoreError
from retentia.shared.settings import Settings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--to", required=True, choices=["store", "home"], help="the store is RETENTIA_STORAGE_URL")
    flags.home(parser)


def run(options: Namespace) -> None:
    migrate(settings := prepare(options))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it clears up, as for Ctrl-C.
    moved = move(settings, options.to)
    if options.to == "store":
        print(f"Moved {moved:,} folders. All are in {settings.storage_url}; keep RETENTIA_STORAGE_URL set.")
    else:
        print(f"Moved {moved:,} folders. All are in {settings.home}; unset RETENTIA_STORAGE_URL.")


def move(settings: Settings, to: str) -> int:
    resume = f"Nothing is lost. To go on, run: retentia move --to {to}"
    try:
        with database_errors():
            return (moving.to_store if to == "store" else moving.to_home)(settings, print)
    except StoreError as error:
        raise RetentiaError(f"{error} {resume}") from None
    except OSError as error:
        raise RetentiaError(f"cannot move a file: {error}. {resume}") from None
