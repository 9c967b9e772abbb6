"""What the routes work with."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from retentia.backend.feed import Feed
from retentia.backend.reconciler import Reconciler
from retentia.shared.settings import Settings
from retentia.shared.spec.parts import Parts
from retentia.shared.store import parts
from retentia.shared.store.database import Database


@dataclass(frozen=True)
class Services:
    settings: Settings
    database: Database
    reconciler: Reconciler
    feed: Feed

    def parts(self) -> Parts:
        """The built-in ones, and the plug-ins' that have been announced."""
        with self.database.reading() as session:
            return parts.known(session)


async def _services(request: Request) -> Services:
    return request.app.state.services


Injected = Annotated[Services, Depends(_services)]
