"""`retentia migrate`."""

from argparse import Namespace

from alembic.util import CommandError
from sqlalchemy.exc import SQLAlchemyError

from retentia.backend.cli.startup import prepare
from retentia.migrations import upgrade
from retentia.shared.errors import RetentiaError
from retentia.shared.settings import Settings
from retentia.shared.store.database import Database


def migrate(settings: Settings) -> None:
    try:
        upgrade(database := Database(settings.database))
    except SQLAlchemyError as error:
        raise RetentiaError(f"cannot use the database: {str(error).splitlines()[0]}") from None
    except CommandError as error:
        raise RetentiaError(f"a newer Retentia wrote this database ({error}). Upgrade Retentia.") from None
    database.engine.dispose()


def run(options: Namespace) -> None:
    migrate(prepare(options))
    print("The database is up to date.")
