"""Routes for whoever runs the service: health, readiness and metrics."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from typing_extensions import TypedDict

from zcor.app.api.dependencies import KeyedCall, PublicCall
from zcor.app.api.problems import Problem
from zcor.app.api.service import Service
from zcor.app.database.engine import PATIENCE_SECONDS
from zcor.app.outages import DATABASE_AWAY, DISK_FULL
from zcor.models.errors import InputError

router = APIRouter(tags=["operations"])

_PROBES = ThreadPoolExecutor(1, "readiness")
"""So that a database which hangs ties up one thread, and not one for each probe."""


class Health(TypedDict):
    status: Literal["ok"]


@router.get("/healthz")
async def health() -> Health:
    """The process is alive."""
    return {"status": "ok"}


@router.get("/readyz")
async def readiness(call: PublicCall) -> Health:
    """A request that names no model would be answered and audited."""
    probe = asyncio.get_running_loop().run_in_executor(_PROBES, _fault, call.service)
    try:
        fault = await asyncio.wait_for(probe, PATIENCE_SECONDS)
    except TimeoutError:
        fault = DATABASE_AWAY
    if fault:
        raise Problem(503, fault)
    return {"status": "ok"}


def _fault(service: Service) -> str | None:
    try:
        service.state_folder.check()
    except OSError:
        return DISK_FULL
    except InputError as error:
        return str(error)
    # The reason can name models and files, and this route needs no key.
    return (
        service.models.fault() and "no default model can answer: set ZCOR_MODEL, or see `zcor serve --check`"
    )


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(call: KeyedCall) -> Response:
    """Requests, patients and drift, summed over the workers, for Prometheus."""
    return Response(generate_latest(call.service.metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)
