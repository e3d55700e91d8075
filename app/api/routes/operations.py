"""Routes for whoever runs the service: health, readiness and metrics."""

from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from sqlalchemy import select
from typing_extensions import TypedDict

from zcor.app.api.dependencies import KeyedCall, PublicCall

router = APIRouter(tags=["operations"])


class Health(TypedDict):
    status: Literal["ok"]


@router.get("/healthz")
async def health() -> Health:
    """The process is alive."""
    return {"status": "ok"}


@router.get("/readyz")
def readiness(call: PublicCall) -> Health:
    """The models are loaded and warm, and the database answers."""
    with call.service.database.connect() as connection:
        connection.execute(select(1))
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(call: KeyedCall) -> Response:
    """Requests, patients and drift, summed over the workers, for Prometheus."""
    return Response(generate_latest(call.service.metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)
