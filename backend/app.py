"""The FastAPI application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

from fastapi import Depends, FastAPI

from retentia.backend.accounts import routes as accounts
from retentia.backend.accounts.permissions import authorise
from retentia.backend.accounts.throttle import Throttle
from retentia.backend.catalog import routes as catalog
from retentia.backend.catalog.json_schema import with_choices
from retentia.backend.datasets import routes as datasets
from retentia.backend.experiments import reports
from retentia.backend.experiments import routes as experiments
from retentia.backend.following import routes as following
from retentia.backend.following.follower import Follower
from retentia.backend.http import assets
from retentia.backend.http.errors import ERROR_RESPONSES, install_error_handlers
from retentia.backend.http.guards import API, Guards
from retentia.backend.http.services import Services
from retentia.backend.http.streams import Feed
from retentia.backend.models import review, serving, watching
from retentia.backend.models import routes as models
from retentia.backend.models.service import take_in_folders
from retentia.backend.ops import routes as system
from retentia.backend.ops.errands import running
from retentia.backend.ops.metrics import Metrics
from retentia.backend.ops.reconciler import Reconciler
from retentia.backend.runs import analyses
from retentia.backend.runs import routes as runs
from retentia.backend.webhooks import routes as webhooks
from retentia.backend.webhooks.courier import Courier
from retentia.shared.data import isolation
from retentia.shared.db.database import Database
from retentia.shared.parts.catalog import BUILT_IN
from retentia.shared.parts.discovery import resolved
from retentia.shared.remote.storage import open_storage
from retentia.shared.remote.upkeep import upkeep
from retentia.shared.settings import Settings
from retentia.shared.storage.staging import sweep_home


def create_app(settings: Settings) -> FastAPI:
    """The database must be migrated already."""
    database, isolation.plugins[:] = Database(settings.database), resolved(settings.plugins)
    services = Services(settings, database, open_storage(settings, database), Feed(database))
    reconciler, metrics = Reconciler(settings, database, services.jobs_changed), Metrics(services)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        take_in_folders(services)
        sweep_home(settings.home)
        polling = asyncio.create_task(services.feed.watch())
        with (
            reconciler.running(),
            upkeep(services.storage, is_api=True),
            watching.counting(services),
            running(Courier(database), settings.renewal_seconds / 2),
            running(Follower(services), settings.renewal_seconds / 2),
        ):
            yield
        polling.cancel()
        database.engine.dispose()

    app = FastAPI(
        title="Retentia",
        summary="Interactive continual learning",
        version=system.VERSION,
        lifespan=lifespan,
        docs_url=None,  # FastAPI's own pages load from a CDN.
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    openapi = app.openapi
    app.openapi = cache(lambda: with_choices(openapi(), BUILT_IN, closed=False))  # type: ignore[method-assign]
    app.state.services, app.state.metrics, app.state.throttle = services, metrics, Throttle()
    app.add_middleware(Guards, services=services, request_seconds=metrics.requests)
    install_error_handlers(app)
    of_runs, of_models = (experiments, reports, runs, analyses), (models, serving, review, watching, following)
    for resource in (*of_runs, *of_models, datasets, catalog, accounts, webhooks, system):
        app.include_router(
            resource.router, prefix=API, responses=ERROR_RESPONSES, dependencies=[Depends(authorise, scope="function")]
        )
    app.include_router(assets.router)
    app.mount("/static", assets.PageFiles(directory=assets.FRONTEND))
    return app
