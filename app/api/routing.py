"""A group of routes, with how its callers prove who they are and how its errors look."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from zcor.app.api.access import api_key
from zcor.app.api.problems import MEDIA_TYPE, Problem, problem_json
from zcor.app.api.registry import ModelKind
from zcor.app.api.service import Service
from zcor.app.database.keys import Caller

_PROBLEM_SCHEMA = (MEDIA_TYPE, {"$ref": "#/components/schemas/ProblemDetails"})


class Router(APIRouter):
    def __init__(
        self,
        *,
        authenticate: Callable[[Request], Awaitable[Caller]] = api_key,
        render: Callable[[Problem], Response] = problem_json,
        problem_schema: tuple[str, dict[str, Any]] = _PROBLEM_SCHEMA,
        cors: bool = False,
        kinds: Sequence[ModelKind[Any]] = (),
        start: Callable[[Service], object] | None = None,
        **options: Any,
    ) -> None:
        """`kinds` are loaded and `start` is called before the service is ready."""
        super().__init__(**options)
        self.authenticate = authenticate
        self.render = render
        self.problem_schema = problem_schema
        self.cors = cors
        self.kinds = kinds
        self.start = start

    @property
    def api_routes(self) -> list[APIRoute]:
        return [route for route in self.routes if isinstance(route, APIRoute)]
