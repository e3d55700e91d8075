"""Errors as RFC 9457 problem details, and the one place where an exception gets its status."""

from collections.abc import Iterable, Mapping, Sequence
from http import HTTPStatus
from typing import Any, NotRequired

import orjson
from fastapi import Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from typing_extensions import TypedDict

from zcor.app.outages import DATABASE_AWAY, DISK_FULL, is_database_away, is_disk_full
from zcor.models.errors import ArtifactError, LimitError, ModelNotFoundError, ZcorError
from zcor.models.records.parsing import BodyError

MEDIA_TYPE = "application/problem+json"
MAX_FIELD_ERRORS = 20
_STATUSES = ((LimitError, 413), (ModelNotFoundError, 404), (ArtifactError, 503), (ZcorError, 422))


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


class Problem(Exception):
    def __init__(
        self,
        status: int,
        detail: str,
        *,
        headers: Mapping[str, str] | None = None,
        errors: Sequence[FieldError] = (),
    ) -> None:
        super().__init__(detail)
        self.status = status
        self.detail = detail
        self.errors = list(errors)
        self.headers = {**({"Retry-After": "1"} if status in (429, 503) else {}), **(headers or {})}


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


def problem_json(problem: Problem) -> Response:
    details = ProblemDetails(
        type="about:blank",
        title=HTTPStatus(problem.status).phrase,
        status=problem.status,
        detail=problem.detail,
    )
    if problem.errors:
        details["errors"] = problem.errors
    return Response(orjson.dumps(details), problem.status, media_type=MEDIA_TYPE)
