"""`retentia fetch`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from retentia.cli import flags
from retentia.cli.commands.migrate import database_errors
from retentia.cli.startup import prepare
from retentia.shared.db.database import Database
from retentia.shared.errors import InputError
from retentia.shared.remote.storage import RemoteStorage
from retentia.shared.storage.staging import staging


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("key", metavar="KIND/ID", help="runs/ID, models/ID or datasets/ID")
    parser.add_argument("out", type=Path, metavar="DIR", help="a new folder")
    flags.home(parser)


def run(options: Namespace) -> None:
    settings, key, out = prepare(options), options.key.strip("/"), options.out.absolute()
    if not settings.storage_url:
        raise InputError("RETENTIA_STORAGE_URL", f"it is not set. With no store, copy {settings.home / key}.")
    if out.exists():
        raise InputError("DIR", f"{options.out} exists. Name a new folder.")
    store = RemoteStorage(settings, Database(settings.database)).store
    try:
        with database_errors():
            if not store.revision(key):
                raise InputError("KIND/ID", f"the store has no {key}. Write runs/ID, models/ID or datasets/ID.")
            with staging(out.parent) as aside:
                store.download_all(key, aside / out.name, print)
                (aside / out.name).rename(out)
    except OSError as error:
        raise InputError("DIR", f"cannot write {options.out}: {error.strerror}.") from None
    print(f"Wrote {options.out}. It is your own copy, which no deletion or erasure reaches.")
