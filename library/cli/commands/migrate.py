"""`retentia migrate`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from alembic.util import CommandError
from sqlalchemy.exc import SQLAlchemyError

from retentia.backend.backups.moving import begin_in_store
from retentia.cli import flags
from retentia.cli.startup import prepare
from retentia.migrations import upgrade
from retentia.shared.db.database import Database
from retentia.shared.errors import RetentiaError
from retentia.shared.remote.storage import Storage
from retentia.shared.settings import Settings


@contextmanager
def database_errors() -> Iterator[None]:
    try:
        yield
    except SQLAlchemyError as error:
        raise RetentiaError(f"cannot use the database: {str(error).splitlines()[0]}") from None
    except CommandError as error:
        raise RetentiaError(f"a newer Retentia wrote this database ({error}). Upgrade Retentia.") from None


def migrate(settings: Settings) -> None:
    with database_errors():
        upgrade(database := Database(settings.database))
    database.engine.dispose()


def make_ready(settings: Settings) -> None:
    """Migrates, and refuses settings that do not lead to the database's files."""
    migrate(settings)
    with database_errors():
        begin_in_store(settings, database := Database(settings.database))
        with database.reading() as session:
            Storage(settings, database).check(session)
    database.engine.dispose()


def add_arguments(parser: ArgumentParser) -> None:
    flags.home(parser)


def run(options: Namespace) -> None:
    make_ready(prepare(options))
    print("The database is up to date.")
