"""Copying a database's rows, between SQLite and PostgreSQL and at any revision."""

from alembic import command
from alembic.migration import MigrationContext
from sqlalchemy import Connection, MetaData, Table, select

from retentia.migrations import configuration

_TRANSIENT = ("alembic_version", "workers", "store", "folders", "pushes", "server_files")
"""A backup has the files themselves, wherever they lay."""


def revision_of(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


def copy_rows(source: Connection, target: Connection) -> None:
    """Makes the tables too, at the source's revision, so that a newer Retentia can back up before it migrates."""
    command.upgrade(configuration(target), revision_of(source) or "base")
    theirs = _reflected(source).tables
    for table in (table for table in _reflected(target).sorted_tables if table.name not in _TRANSIENT):
        for rows in source.execute(select(theirs[table.name]).execution_options(yield_per=2000)).partitions():
            target.execute(table.insert(), [row._asdict() for row in rows])


def tables_of(connection: Connection) -> dict[str, Table]:
    """The tables by name. Since revision 0007, runs and models' jobs are among the jobs."""
    tables = dict(_reflected(connection).tables)
    return tables | dict.fromkeys(["runs", "model_jobs"], tables["jobs"]) if "jobs" in tables else tables


def _reflected(connection: Connection) -> MetaData:
    (found := MetaData()).reflect(connection)
    return found
