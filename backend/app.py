"""The FastAPI application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

from fastapi import Depends, FastAPI

from retentia.backend import assets
from retentia.backend.accounts.permissions import authorise
from retentia.backend.catalog import with_choices
from retentia.backend.datasets import sweep_uploads
from retentia.backend.errors import ERROR_RESPONSES, install_error_handlers
from retentia.backend.feed import Feed
from retentia.backend.guards import API, Guards
from retentia.backend.models.keeping import take_in_folders
from retentia.backend.reconciler import Reconciler
from retentia.backend.routes import (
    accounts,
    analyses,
    catalog,
    datasets,
    experiments,
    models,
    reports,
    runs,
    serving,
    system,
)
from retentia.backend.services import Services
from retentia.shared.settings import Settings
from retentia.shared.spec.parts import BUILT_IN
from retentia.shared.store.database import Database


def create_app(settings: Settings) -> FastAPI:
    """The database must be migrated already."""
    database = Database(settings.database)
    services = Services(settings, database, Reconciler(settings, database), Feed(database))

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        take_in_folders(services)
        sweep_uploads(services)
        watching = asyncio.create_task(services.feed.watch())
        with services.reconciler.running():
            yield
        watching.cancel()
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
    app.state.services = services
    app.add_middleware(Guards, settings=settings)
    install_error_handlers(app)
    for resource in (experiments, reports, runs, analyses, models, serving, datasets, catalog, accounts, system):
        app.include_router(
            resource.router, prefix=API, responses=ERROR_RESPONSES, dependencies=[Depends(authorise, scope="function")]
        )
    app.include_router(assets.router)
    app.mount("/static", assets.PageFiles(directory=assets.FRONTEND))
    return app
