"""What the framework cannot tell of OpenAPI: bodies that routes validate themselves, and errors."""

from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter

from zcor.app.api.problems import FHIR_JSON, MEDIA_TYPE, ProblemDetails
from zcor.models.records.requests import PatientRecord

_components: dict[str, Any] = {}


def schema_of(annotation: Any) -> dict[str, Any]:
    schema = TypeAdapter(annotation).json_schema(ref_template="#/components/schemas/{model}")
    _components.update(schema.pop("$defs", {}))
    return schema


def add_schemas(app: FastAPI) -> None:
    """Extend the framework's document with what `schema_of` refers to."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        document["components"]["schemas"] |= _components
        return document

    app.openapi = openapi  # type: ignore[method-assign]


def json_body(body: Any, example: Any) -> dict[str, Any]:
    """A route's `openapi_extra`."""
    content = {"application/json": {"schema": schema_of(body), "example": example}}
    return {"requestBody": {"required": True, "content": content}}


def fhir_content(kind: str, **more: Any) -> dict[str, Any]:
    schema = {"type": "object", "required": ["resourceType"], "properties": {"resourceType": {"const": kind}}}
    return {"content": {FHIR_JSON: {"schema": schema, **more}}}


_components["ProblemDetails"] = schema_of(ProblemDetails)
PROBLEM = {"content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDetails"}}}}
OUTCOME = fhir_content("OperationOutcome")
ERRORS = {
    400: "The body cannot be decoded",
    401: "No valid credentials",
    403: "Not from this machine, while no key is set up",
    404: "No such model or resource",
    413: "Past a limit",
    415: "An encoding or type that is not read",
    422: "The input is invalid",
    429: "Too much work is waiting",
    503: "The database or a model is unavailable",
}


def errors(meanings: dict[int, str], form: dict[str, Any] = PROBLEM) -> dict[int | str, dict[str, Any]]:
    """A route's or a router's `responses`."""
    return {status: {"description": meaning, **form} for status, meaning in meanings.items()}


EXAMPLE_PATIENT = {
    "patient_id": "p1",
    "sex": "F",
    "birth_date": "1947-12-21",
    "as_of": "2021-01-01",
    "diagnoses": [
        {"date": "2014-06-07", "code": "401.9"},
        {"date": "2018-03-15", "code": "I10"},
        {"date": "2019-06-07", "code": "I10"},
        {"date": "2020-02-11", "code": "E11.9", "system": "icd10"},
        {"date": "2020-08-30", "code": "F32.9"},
        {"date": "2020-11-19", "code": "R26.81"},
    ],
}
PATIENT_BODY = json_body(PatientRecord, EXAMPLE_PATIENT)
