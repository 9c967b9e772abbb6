"""Following the event log. However many streams are open, one query watches for news."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import Depends, Header, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import ServerSentEvent
from sqlalchemy.exc import SQLAlchemyError

from retentia.shared.store import events
from retentia.shared.store.database import Database

_POLL_SECONDS = 0.1


async def _start(
    last_event_id: Annotated[int, Header(ge=0, lt=2**31)] = 0,
    after: Annotated[int, Query(ge=0, lt=2**31, description="The same, for a browser, which cannot set it.")] = 0,
) -> int:
    return max(last_event_id, after)


After = Annotated[int, Depends(_start)]


class Feed:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._watched: Counter[str] = Counter()
        self._heads: dict[str, int | None] = {}
        self._polled = asyncio.Condition()
        self._closed = False

    def close(self) -> None:
        """Ends every stream; the server waits for them before it stops."""
        self._closed = True

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if watched := list(self._watched):
                with suppress(SQLAlchemyError):  # Streams stay open and quiet until the database is back.
                    heads = await run_in_threadpool(self._read_heads, watched)
                    self._heads = {experiment_id: heads.get(experiment_id) for experiment_id in watched}
                async with self._polled:
                    self._polled.notify_all()

    async def follow(self, experiment_id: str, run_id: str | None, after: int) -> AsyncIterator[ServerSentEvent]:
        self._watched[experiment_id] += 1
        try:
            while not self._closed:
                head = self._heads.get(experiment_id, -1)  # Taken before reading, so that nothing falls in between.
                try:
                    page = await run_in_threadpool(self._read, experiment_id, run_id, after)
                except SQLAlchemyError:
                    await asyncio.sleep(1)
                    continue
                for after, kind, json in page.events:
                    yield ServerSentEvent(id=str(after), event=kind, raw_data=json)
                if page.is_last:
                    return
                if len(page.events) < events.PAGE:
                    await self._news(experiment_id, head)
        finally:
            self._watched -= Counter([experiment_id])

    async def _news(self, experiment_id: str, head: int | None) -> None:
        async with self._polled:
            await self._polled.wait_for(lambda: self._closed or self._heads.get(experiment_id, -1) != head)

    def _read_heads(self, experiment_ids: list[str]) -> dict[str, int]:
        with self._database.reading() as session:
            return events.heads(session, experiment_ids)

    def _read(self, experiment_id: str, run_id: str | None, after: int) -> events.Page:
        with self._database.reading() as session:
            return events.read(session, experiment_id, run_id, after)
