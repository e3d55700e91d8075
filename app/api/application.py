"""Putting the service together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from zcor.app.api.dependencies import RISK
from zcor.app.api.ehr.screening import snomed_map
from zcor.app.api.middleware import RequestMiddleware
from zcor.app.api.problems import error_response
from zcor.app.api.routes import (
    audit,
    cds_hooks,
    example,
    fhir,
    history,
    jobs,
    models,
    next_diagnoses,
    notes,
    operations,
    page,
    panel,
    records,
    score,
)
from zcor.app.api.schemas import ERRORS, OUTCOME, add_schemas, errors
from zcor.app.api.service import Service
from zcor.app.jobs.dispatcher import Dispatcher
from zcor.app.settings import load_settings
from zcor.models.errors import ZcorError


def create_app(**settings: Any) -> FastAPI:
    """The service, with every model loaded and warm. A setting left out is read from its `ZCOR_` variable."""
    chosen = load_settings(**settings)
    service = Service(chosen, [RISK, next_diagnoses.NEXT_DIAGNOSES, notes.NOTES])
    Dispatcher(service)
    snomed_map(chosen.snomed_map)
    cds_hooks.check_settings(service)
    notes.warm_up(chosen)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        service.start()
        yield
        await asyncio.to_thread(service.close)

    app = FastAPI(
        title="zcor",
        version=version("zcor"),
        description="Risk of disease, years ahead, from the health record. A screen, not a diagnosis.",
        lifespan=lifespan,
        docs_url=None,  # The framework's pages load scripts from other sites.
        redoc_url=None,
        redirect_slashes=False,
        # The framework's telemetry would export paths and exception messages.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    score.add_score_route(app)
    for routes in (
        score,
        panel,
        history,
        records,
        next_diagnoses,
        models,
        jobs,
        audit,
        notes,
        operations,
        page,
    ):
        app.include_router(routes.router, responses=errors(ERRORS))
    for routes in (fhir, cds_hooks):
        app.include_router(routes.router, responses=errors(ERRORS, OUTCOME))
    app.include_router(example.router)
    if chosen.smart_issuers:  # Imported only now, since its cryptography slows the start.
        from zcor.app.api.ehr.smart import launch
        from zcor.app.api.routes import smart

        launch.check_settings(chosen)
        app.include_router(smart.router)
    for kind in (HTTPException, RequestValidationError, ZcorError):
        app.add_exception_handler(kind, error_response)
    app.add_middleware(RequestMiddleware, service=service)
    app.state.service = service
    add_schemas(app)
    return app
