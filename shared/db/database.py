"""Connections and transactions, on SQLite or PostgreSQL."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic_core import from_json
from sqlalchemy import URL, Connection, Double, create_engine, event, make_url, text
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import Session, sessionmaker
from sqlalchemy.sql.functions import FunctionElement

_END_STALLED_WRITERS = text(
    """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND application_name = 'retentia'
    AND backend_xid IS NOT NULL AND wait_event = 'ClientRead'
    AND state_change < clock_timestamp() - make_interval(secs => :seconds)"""
)


class Now(FunctionElement[float]):
    """Seconds since 1970 on the database's clock, the only one that all machines share."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(Now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "CAST(extract(epoch FROM clock_timestamp()) AS double precision)"


class Database:
    def __init__(self, location: str | Path) -> None:
        url = URL.create("sqlite", database=str(location)) if isinstance(location, Path) else make_url(location)
        # An error is logged with its statement, whose values may be a webhook's secret.
        common: dict[str, Any] = {"json_deserializer": _from_json, "hide_parameters": True}
        if url.get_backend_name() == "sqlite":
            self.engine = create_engine(url, connect_args={"timeout": 30}, max_overflow=-1, **common)
            event.listen(self.engine, "connect", _configure_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)
            readers = self.engine
        else:
            url = url.set(drivername="postgresql+psycopg")
            arguments = {
                "connect_timeout": 5,
                "application_name": "retentia",
                "options": "-c idle_in_transaction_session_timeout=20s",
            }
            self.engine = create_engine(url, connect_args=arguments, pool_pre_ping=True, max_overflow=15, **common)
            readers = self.engine.execution_options(isolation_level="REPEATABLE READ")
        self.writers = self.engine.execution_options(writes=True)
        self._reading = sessionmaker(readers, expire_on_commit=False)
        self._writing = sessionmaker(self.writers, expire_on_commit=False)

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """All its queries see one moment."""
        with self._reading() as session:
            yield session

    def writing(self) -> AbstractContextManager[Session]:
        return self._writing.begin()

    def scrub(self) -> None:
        """Leaves nothing in SQLite's files of what has been overwritten. PostgreSQL's files are out of reach."""
        if self.engine.dialect.name == "sqlite":
            with closing(self.engine.raw_connection()) as connection:
                for statement in ("VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"):
                    connection.cursor().execute(statement)

    def end_stalled_writers(self, seconds: float) -> None:
        """Frees the rows of a process that froze while writing. SQLite has no way to.

        PostgreSQL's own timeout misses one that froze in the middle of a batch of statements, which is not "idle".
        """
        if self.engine.dialect.name == "postgresql":
            with self.engine.connect() as connection:
                connection.execute(_END_STALLED_WRITERS, {"seconds": seconds})


def _from_json(stored: str | bytes) -> Any:
    """An earlier release could store half a character, which no reply can hold. And no row may break a query."""
    with suppress(ValueError):
        return from_json(stored)  # Nearly three times as fast as `json`, which a table of many results shows.
    with suppress(ValueError, RecursionError):
        return json.loads(json.dumps(json.loads(stored), ensure_ascii=False).encode(errors="replace"))
    return None


def _configure_sqlite(connection: Any, _: Any) -> None:
    connection.isolation_level = None  # We say BEGIN ourselves.
    for pragma in ("journal_mode = WAL", "synchronous = NORMAL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: Connection) -> None:
    # A transaction that reads first and takes the write lock later fails under contention, where this one waits.
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")
