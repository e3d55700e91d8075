"""The one place where an exception gets its status, and its form: RFC 9457, or FHIR's for an EHR."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from http.client import responses
from typing import Any, NotRequired

import orjson
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Scope
from typing_extensions import TypedDict

from zcor.app.logs import log, trace
from zcor.app.outages import DATABASE_AWAY, DISK_FULL, is_database_away, is_disk_full
from zcor.models.errors import ArtifactError, LimitError, ModelNotFoundError, ZcorError
from zcor.models.records.parsing import BodyError

MEDIA_TYPE = "application/problem+json"
FHIR_JSON = "application/fhir+json"
MAX_FIELD_ERRORS = 20
_STATUSES = ((LimitError, 413), (ModelNotFoundError, 404), (ArtifactError, 503), (ZcorError, 422))
_RETRY = {"Retry-After": "1"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: _RETRY, 503: _RETRY}
_ISSUE_TYPES = {
    401: "login",
    403: "forbidden",
    404: "not-found",
    405: "not-supported",
    412: "incomplete",
    413: "too-long",
    415: "not-supported",
    429: "throttled",
    500: "exception",
    503: "transient",
    507: "no-store",
}


class FieldError(TypedDict):
    pointer: str
    """A JSON Pointer into the body, or `/query/NAME`."""
    detail: str


class ProblemDetails(TypedDict):
    type: str
    title: str
    status: int
    detail: str
    errors: NotRequired[list[FieldError]]


@dataclass(eq=False)
class Problem(ZcorError):
    status: int
    detail: str
    headers: Mapping[str, str] | None = None
    errors: Sequence[FieldError] = ()

    def __str__(self) -> str:
        return self.detail


def invalid_fields(errors: Iterable[Mapping[str, Any]]) -> Problem:
    """Pydantic's errors, without the values that it refused."""
    fields = [
        FieldError(pointer="".join(f"/{_escaped(part)}" for part in error["loc"]), detail=error["msg"])
        for error, _ in zip(errors, range(MAX_FIELD_ERRORS), strict=False)
    ]
    return Problem(422, f"{fields[0]['pointer'] or 'the body'}: {fields[0]['detail']}", errors=fields)


def _escaped(part: object) -> str:
    return str(part)[:40].replace("~", "~0").replace("/", "~1")


def as_problem(error: Exception) -> Problem:
    if isinstance(error, Problem):
        return error
    if isinstance(error, HTTPException):
        return Problem(error.status_code, error.detail, headers=error.headers)
    if isinstance(error, RequestValidationError):
        return invalid_fields(error.errors())
    if isinstance(error, BodyError):
        return invalid_fields({"loc": fault.location, "msg": fault.message} for fault in error.faults)
    for kind, status in _STATUSES:
        if isinstance(error, kind):
            return Problem(status, str(error))
    if isinstance(error, ClientDisconnect):
        return Problem(400, "the connection closed before the whole body arrived")
    if is_database_away(error):
        return Problem(503, DATABASE_AWAY)
    if is_disk_full(error):
        return Problem(507, DISK_FULL)
    return Problem(500, "an unexpected error; the log has its trace under this answer's X-Request-Id")


def is_from_ehr(scope: Scope) -> bool:
    path: str = scope["path"].removeprefix(scope.get("root_path", ""))
    return path.startswith(("/fhir", "/cds-services"))


async def error_response(request: Request, error: Exception) -> Response:
    problem = as_problem(error)
    status, headers = problem.status, {**_HEADERS.get(problem.status, {}), **(problem.headers or {})}
    if status >= 500 and problem is not error:
        log("request failed", "error", request_id=request.scope["zcor"].id, trace=trace(error))
    if is_from_ehr(request.scope):
        issue = {
            "severity": "error",
            "code": _ISSUE_TYPES.get(status, "invalid"),
            "diagnostics": problem.detail,
        }
        where = [each["pointer"] for each in problem.errors if each["pointer"]]
        outcome = {
            "resourceType": "OperationOutcome",
            "issue": [{**issue, "expression": where} if where else issue],
        }
        return Response(orjson.dumps(outcome), status, headers, FHIR_JSON)
    details = ProblemDetails(
        type="about:blank", title=responses.get(status, ""), status=status, detail=problem.detail
    )
    if problem.errors:
        details["errors"] = list(problem.errors)
    return Response(orjson.dumps(details), status, headers, MEDIA_TYPE)
