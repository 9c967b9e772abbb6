"""The settings, database, files and event feed, as a dependency of routes."""

import threading
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request

from retentia.backend.http import peers
from retentia.backend.http.lanes import Lanes
from retentia.backend.http.streams import Feed
from retentia.shared.db import parts
from retentia.shared.db.database import Database
from retentia.shared.local_token import new_token
from retentia.shared.models.watch.counting import Ledger
from retentia.shared.parts.catalog import Parts
from retentia.shared.remote.storage import Storage
from retentia.shared.settings import Settings


@dataclass(frozen=True)
class Services:
    settings: Settings
    database: Database
    storage: Storage
    feed: Feed
    local_token: str = field(default_factory=new_token)
    """Admits the user who started the server, while it has no login, where their connection cannot vouch for them."""
    can_tell_users_apart: bool = field(default_factory=peers.can_tell_users_apart)
    jobs_changed: threading.Event = field(default_factory=threading.Event)
    """Set it to have the reconciler look now. A request never waits for the broker itself."""
    answering: Lanes = field(default_factory=Lanes)
    ledger: Ledger = field(default_factory=Ledger)
    """What the models have answered, until it is written down."""

    def parts(self) -> Parts:
        """The built-in parts, and those that plug-ins have announced."""
        with self.database.reading() as session:
            return parts.known(session)


async def _services(request: Request) -> Services:
    return request.app.state.services


Injected = Annotated[Services, Depends(_services)]
