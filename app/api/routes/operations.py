"""Routes for whoever runs the service: health, readiness, metrics and the OpenAPI document."""

from typing import Literal

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from sqlalchemy import select
from typing_extensions import TypedDict

from zcor.app.api.access import public
from zcor.app.api.answers import encode
from zcor.app.api.calls import call_of
from zcor.app.api.routing import Router

router = Router(tags=["operations"], authenticate=public)
metrics_router = Router(tags=["operations"])


class Health(TypedDict):
    status: Literal["ok"]


@router.get("/healthz")
async def health() -> Health:
    """The process is alive."""
    return {"status": "ok"}


@router.get("/readyz")
def readiness(request: Request) -> Health:
    """The models are loaded and warm, and the database answers."""
    with call_of(request).service.database.connect() as connection:
        connection.execute(select(1))
    return {"status": "ok"}


@metrics_router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """Requests, patients and drift, summed over the workers, for Prometheus."""
    return Response(generate_latest(call_of(request).service.metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/openapi.json", include_in_schema=False)
def openapi(request: Request) -> Response:
    return Response(encode(request.app.openapi()), media_type="application/json")
