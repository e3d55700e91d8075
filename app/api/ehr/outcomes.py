"""Errors as a FHIR OperationOutcome, which is what an EHR expects."""

from fastapi import Response

from zcor.app.api.answers import encode
from zcor.app.api.problems import Problem

FHIR_JSON = "application/fhir+json"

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


def resource_schema(kind: str) -> dict[str, object]:
    return {"type": "object", "required": ["resourceType"], "properties": {"resourceType": {"const": kind}}}


OUTCOME_SCHEMA = (FHIR_JSON, resource_schema("OperationOutcome"))


def operation_outcome(problem: Problem) -> Response:
    issue: dict[str, object] = {
        "severity": "error",
        "code": _ISSUE_TYPES.get(problem.status, "invalid"),
        "diagnostics": problem.detail,
    }
    if problem.errors:
        issue["expression"] = [error["pointer"] for error in problem.errors]
    outcome = {"resourceType": "OperationOutcome", "issue": [issue]}
    return Response(encode(outcome), problem.status, media_type=FHIR_JSON)
