"""The OpenAPI document. Routes read their own bodies, so they describe them through `openapi_extra`."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import TypeAdapter

from zcor.app.api.access import public
from zcor.app.api.problems import ProblemDetails
from zcor.app.api.routing import Router

_REFERENCE = "#/components/schemas/{model}"
_ALWAYS = {
    403: "A foreign Host or Origin, while no key is set up",
    503: "The database or a model is unavailable",
}
_WITH_KEY = {401: "No valid credentials"}
_WITH_INPUT = {404: "No such model or resource", 422: "The input is invalid", 429: "Too much work is waiting"}
_WITH_BODY = {
    400: "The body cannot be decoded",
    413: "Past a limit",
    415: "An encoding or type that is not read",
}


def query_parameter(name: str, description: str, **schema: Any) -> dict[str, Any]:
    return {"name": name, "in": "query", "description": description, "schema": {"type": "string", **schema}}


MODEL_PARAMETER = query_parameter("model", "`NAME` or `NAME@VERSION`; the default model if left out")


def json_body(body: Any, example: Any, parameters: Sequence[dict[str, Any]] = ()) -> dict[str, Any]:
    content = {"application/json": {"schema": _schema(body), "example": example}}
    return {"requestBody": {"required": True, "content": content}, "parameters": list(parameters)}


def _schema(annotation: Any) -> dict[str, Any]:
    return TypeAdapter(annotation).json_schema(ref_template=_REFERENCE)


def describe(app: FastAPI, routers: Sequence[Router]) -> dict[str, Any]:
    document = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes
    )
    components = document.setdefault("components", {})
    components["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}}
    schemas = components.setdefault("schemas", {})
    for framework_error in ("HTTPValidationError", "ValidationError"):
        schemas.pop(framework_error, None)
    schemas["ProblemDetails"] = _schema(ProblemDetails)
    schemas.update(schemas["ProblemDetails"].pop("$defs"))
    for router in routers:
        for route in router.api_routes:
            for method in route.methods or () if route.include_in_schema else ():
                operation = document["paths"][route.path_format][method.lower()]
                _add_problems(operation, router)
                if body := (route.openapi_extra or {}).get("requestBody"):
                    operation["requestBody"] = deepcopy(body)  # The framework drops an example's nulls.
                    for content in operation["requestBody"]["content"].values():
                        schemas.update(content["schema"].pop("$defs", {}))
    return document


def _add_problems(operation: dict[str, Any], router: Router) -> None:
    problems = dict(_ALWAYS)
    if router.authenticate is not public:
        problems |= _WITH_KEY | _WITH_INPUT
        operation["security"] = [{"bearer": []}]
    if "parameters" in operation:
        problems |= _WITH_INPUT
    if "requestBody" in operation:
        problems |= _WITH_INPUT | _WITH_BODY
    responses = operation["responses"]
    responses |= {str(status): {"description": meaning} for status, meaning in problems.items()}
    media_type, schema = router.problem_schema
    for status, response in responses.items():
        if status >= "400":
            response.setdefault("content", {media_type: {"schema": schema}})
    operation["responses"] = dict(sorted(responses.items()))
