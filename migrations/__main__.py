"""Drafts a migration from the change to the tables: python -m retentia.migrations 0002 "Add datasets" """

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from alembic import command

from retentia.migrations import configuration, upgrade
from retentia.shared.db.database import Database

scratch = TemporaryDirectory()
database = Database(Path(scratch.name) / "draft.db")
upgrade(database)
with database.engine.begin() as connection:
    command.revision(configuration(connection), message=sys.argv[2], rev_id=sys.argv[1], autogenerate=True)
