"""Alembic's migrations."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection, text

from retentia.shared.db.database import Database


def configuration(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def upgrade(database: Database, revision: str = "head") -> None:
    with database.writers.begin() as connection:
        if connection.dialect.name == "postgresql":  # Servers that start together take turns, as on SQLite.
            connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('retentia migrations'))"))
        command.upgrade(configuration(connection), revision)
