"""Looking up audit records. A search is a POST, so that no patient id stands in a URL."""

import asyncio
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain, islice
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse
from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter
from typing_extensions import TypedDict

from zcor.app.api.dependencies import Body, KeyedCall
from zcor.app.api.problems import Problem
from zcor.app.api.schemas import json_body
from zcor.app.database import audit
from zcor.app.settings import MEGABYTE
from zcor.models.records.parsing import FEW_FIELDS, validated

router = APIRouter(tags=["audit"])

_EARLIEST, _LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)
Moment = Annotated[
    AwareDatetime, Field(strict=False), AfterValidator(lambda time: min(max(time, _EARLIEST), _LATEST))
]


# A record is sent as an object, with its result as JSON and not as text.
AuditRecord = TypedDict("AuditRecord", audit.Record.__annotations__ | {"result": Any})  # type: ignore[misc]


class AuditSearch(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    id: str | None = Field(None, description="An `X-Audit-Id`, or a job's id")
    patient_id: str | None = None
    caller: str | None = None
    since: Moment | None = None
    until: Moment | None = None
    after: int = Field(0, ge=0, le=2**53, description="The last `sequence` of the previous page")
    limit: int = Field(100, ge=1, le=10_000)


_SEARCH = TypeAdapter[AuditSearch](Annotated[AuditSearch, FEW_FIELDS])


def _search(body: bytes) -> AuditSearch:
    return validated(_SEARCH, body)


@router.post(
    "/v1/audit/search",
    response_model=list[AuditRecord],
    openapi_extra=json_body(AuditSearch, {"patient_id": "p1"}),
)
async def search_records(call: KeyedCall, body: Body) -> Response:
    """Records that match every field given, oldest first. Only an auditor sees other callers' records."""
    search = await call.compute(_search, body)
    found = audit.read_records(call.service.database, call.caller, **search.model_dump(exclude={"limit"}))
    return await asyncio.to_thread(_listed, islice(found, search.limit))


@router.get("/v1/audit/{audit_id}", response_model=list[AuditRecord])
def read_records(call: KeyedCall, audit_id: str) -> Response:
    """The records behind an `X-Audit-Id`: one for each patient of that request."""
    found = audit.read_records(call.service.database, call.caller, id=audit_id)
    if (first := next(found, None)) is None:
        raise Problem(404, "there is no such audit record")
    if audit.next_position(call.service.database, first.id) > call.service.settings.max_batch_patients:
        raise Problem(422, "this id has too many records for one answer: page through /v1/audit/search")
    return _listed(chain([first], found))


def _listed(records: Iterator[audit.Record]) -> Response:
    """A JSON list, sent in pieces, since results can be large. A failure in the first still gets a status."""
    pieces = _pieces(records)
    return StreamingResponse(chain([next(pieces)], pieces), media_type="application/json")


def _pieces(records: Iterator[audit.Record]) -> Iterator[bytes]:
    piece = bytearray(b"[")
    for place, record in enumerate(records):
        piece += b"," if place else b""
        piece += orjson.dumps(record._asdict() | {"result": orjson.Fragment(record.result)})
        if len(piece) > MEGABYTE:
            yield bytes(piece)
            piece.clear()
    yield bytes(piece + b"]")
