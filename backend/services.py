"""What the routes work with."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

from anyio import CapacityLimiter
from fastapi import Depends, Request

from retentia.backend.accounts.throttle import Throttle
from retentia.backend.feed import Feed
from retentia.backend.metrics import Metrics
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
    throttle: Throttle = field(default_factory=Throttle)
    answering: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(4))
    """The threads that answer for models. So few bound the memory, and leave the others to the rest of the API."""

    @cached_property
    def metrics(self) -> Metrics:
        return Metrics(self.settings, self.database)

    def parts(self) -> Parts:
        """The built-in ones, and the plug-ins' that have been announced."""
        with self.database.reading() as session:
            return parts.known(session)


async def _services(request: Request) -> Services:
    return request.app.state.services


Injected = Annotated[Services, Depends(_services)]
