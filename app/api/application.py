"""Putting the service together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware

from zcor.app.api.gateway import Gateway
from zcor.app.api.openapi import describe
from zcor.app.api.routes import (
    audit,
    cds_hooks,
    fhir,
    history,
    jobs,
    models,
    next_diagnoses,
    notes,
    operations,
    page,
    records,
    score,
)
from zcor.app.api.service import Service
from zcor.app.settings import Settings

ROUTERS = [
    score.router,
    history.router,
    records.router,
    next_diagnoses.router,
    models.router,
    jobs.router,
    audit.router,
    fhir.router,
    fhir.metadata_router,
    cds_hooks.router,
    notes.router,
    operations.router,
    operations.metrics_router,
    page.router,
]


def create_app(settings: Settings) -> FastAPI:
    """The application, with every model loaded and warm."""
    service = Service(settings, [kind for router in ROUTERS for kind in router.kinds])
    for router in ROUTERS:
        if router.start is not None:
            router.start(service)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        service.start()
        yield
        await asyncio.to_thread(service.close)

    app = FastAPI(
        title="zcor",
        version=version("zcor"),
        description="Dementia risk, years ahead, from diagnosis codes. A screen, not a diagnosis.",
        routes=[route for router in ROUTERS for route in router.routes],
        lifespan=lifespan,
        openapi_url=None,
        redirect_slashes=False,
        # The framework's telemetry would export paths and exception messages.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.openapi = cache(lambda: describe(app, ROUTERS))  # type: ignore[method-assign]
    # The gateway does the work of the framework's own middleware, which would only add to every request.
    app.middleware_stack = Gateway(AsyncExitStackMiddleware(app.router), service, ROUTERS)
    return app
