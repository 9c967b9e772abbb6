"""`retentia restore`."""

import signal
from argparse import ArgumentParser, Namespace
from pathlib import Path

from retentia.backend.backups.moving import check_is_free
from retentia.backend.backups.restoring import check, restore
from retentia.cli import flags
from retentia.cli.commands.migrate import database_errors
from retentia.cli.commands.move import move
from retentia.cli.startup import read_settings
from retentia.shared.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("archive", type=Path, metavar="FILE.tar")
    parser.add_argument("--check", action="store_true", help="only check that it is whole, and restore nothing")
    flags.home(parser)


def run(options: Namespace) -> None:
    settings, archive = read_settings(options), options.archive
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it clears up, as for Ctrl-C.
    if settings.storage_url and not options.check:
        check_is_free(settings.storage_url)
    try:
        with database_errors():
            contents = check(archive) if options.check else restore(settings, archive)
    except OSError as error:
        raise InputError("archive", f"cannot unpack {archive}: {error}. Nothing was changed.") from None
    if contents.has_manifest:
        print(f"{archive} is whole: {len(contents.hashes):,} files, each with its hash.")
    else:
        print(f"{archive} is from 0.1.0 and has no manifest. No damage shows, but not every file can be checked.")
    if contents.linked_data:
        print(f"It lacks the data root, which was a link to {contents.linked_data}. Link or copy that to HOME/data.")
    if not options.check:
        if settings.storage_url:
            move(settings, "store")
        print(f"Restored to {settings.storage_url or settings.home}. Unfinished runs go on when the server starts.")
