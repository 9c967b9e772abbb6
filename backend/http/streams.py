"""Server-sent events from the event log. One watcher polls it for all the streams that have caught up."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import Depends, Header, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import ServerSentEvent
from sqlalchemy.exc import SQLAlchemyError

from retentia.shared.db import accounts, events
from retentia.shared.db.database import Database
from retentia.shared.db.events import Position

_POLL_SECONDS, _RECHECK_SECONDS = 0.1, 2


async def _start(
    last_event_id: Annotated[int, Header(ge=0, lt=2**31)] = 0,
    after: Annotated[int, Query(ge=0, lt=2**31, description="The same, for a browser, which cannot set it.")] = 0,
) -> int:
    return max(last_event_id, after)


After = Annotated[int, Depends(_start)]


class Feed:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: Counter[Position] = Counter()
        self._new_pages: dict[Position, events.Page] = {}
        self._credentials: Counter[str | None] = Counter()
        self._lapsed: set[str] = set()
        self._polled = asyncio.Condition()
        self._closed = False

    def close(self) -> None:
        """Ends every stream; the server waits for them before it stops."""
        self._closed = True

    async def watch(self) -> None:
        next_check = 0.0
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            with suppress(SQLAlchemyError):  # Streams stay open and quiet until the database is back.
                if time.monotonic() >= next_check:
                    next_check, open_with = time.monotonic() + _RECHECK_SECONDS, set(filter(None, self._credentials))
                    self._lapsed = await run_in_threadpool(self._read_lapsed, open_with) if open_with else set()
                if waiting := list(self._waiting):
                    self._new_pages = await run_in_threadpool(self._read_pages, waiting)
            async with self._polled:
                self._polled.notify_all()

    async def follow(
        self, experiment_id: str, run_id: str | None, after: int, credential: str | None = None
    ) -> AsyncIterator[ServerSentEvent]:
        """A run's or an experiment's events after number `after`, until all have ended or `credential` lapses."""
        caught_up = False
        self._credentials[credential] += 1
        try:
            while not self._has_ended(credential):
                position = Position(experiment_id, run_id, after)
                try:
                    page = await (
                        self._wait(position, credential) if caught_up else run_in_threadpool(self._read, position)
                    )
                except SQLAlchemyError:
                    await asyncio.sleep(1)
                    continue
                for after, kind, json in page.events:
                    yield ServerSentEvent(id=str(after), event=kind, raw_data=json)
                if page.is_last:
                    return
                caught_up = len(page.events) < events.PAGE
        finally:
            self._credentials -= Counter([credential])

    def _has_ended(self, credential: str | None) -> bool:
        return self._closed or credential in self._lapsed

    async def _wait(self, position: Position, credential: str | None) -> events.Page:
        self._waiting[position] += 1
        try:
            async with self._polled:
                await self._polled.wait_for(lambda: position in self._new_pages or self._has_ended(credential))
                return events.Page([], is_last=True) if self._has_ended(credential) else self._new_pages[position]
        finally:
            self._waiting -= Counter([position])

    def _read_lapsed(self, credentials: set[str]) -> set[str]:
        with self._database.reading() as session:
            return accounts.lapsed(session, credentials)

    def _read_pages(self, positions: list[Position]) -> dict[Position, events.Page]:
        with self._database.reading() as session:
            pages = {position: events.read(session, *position) for position in events.behind(session, positions)}
        # A deleted run takes one of its experiment's numbers, so a reader can be behind with nothing to read.
        return {position: page for position, page in pages.items() if page.events or page.is_last}

    def _read(self, position: Position) -> events.Page:
        with self._database.reading() as session:
            return events.read(session, *position)
