"""What every request passes through: its id, access control, errors, a metric and a log line."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from time import perf_counter
from typing import NamedTuple

from fastapi import Request, Response
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from zcor.app.api.access import public, refuse_foreigners
from zcor.app.api.calls import Call
from zcor.app.api.problems import Problem, as_problem
from zcor.app.api.routing import Router
from zcor.app.api.service import Service
from zcor.app.database.audit import new_id
from zcor.app.logs import log, trace

_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
_UNMATCHED = "(unmatched)"


class _Target(NamedTuple):
    router: Router
    template: str
    """The path as declared. The path as sent is never logged, since a caller can put anything in it."""
    parameters: frozenset[str] | None = None
    """The query parameters allowed, or None for any."""
    direct: Callable[[Request], Awaitable[Response]] | None = None
    """An endpoint that takes only the request, and so can skip the framework's costly argument solving."""


def _target(router: Router, route: APIRoute) -> _Target:
    declared = [field.alias for field in get_flat_params(route.dependant)]
    declared += [parameter["name"] for parameter in (route.openapi_extra or {}).get("parameters", [])]
    signature = inspect.signature(route.endpoint)
    direct = (
        inspect.iscoroutinefunction(route.endpoint)
        and list(signature.parameters) == ["request"]
        and signature.return_annotation is Response
        and not (route.param_convertors or route.dependencies)
    )
    strict = route.path.startswith("/v1/")
    return _Target(
        router, route.path, frozenset(declared) if strict else None, route.endpoint if direct else None
    )


class Gateway:
    def __init__(self, app: ASGIApp, service: Service, routers: Sequence[Router]) -> None:
        self._app = app
        self._service = service
        self._routes = [(route, _target(router, route)) for router in routers for route in router.api_routes]
        self._exact = {
            (method, route.path): target
            for route, target in self._routes
            for method in route.methods or ()
            if not route.param_convertors
        }
        self._prefixed = [router for router in routers if router.prefix]
        self._elsewhere = Router(authenticate=public)
        self._with_cors = CORSMiddleware(
            self._serve,
            allow_origins=service.settings.cors_origins,
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization", "Content-Type"],
            expose_headers=["X-Request-Id", "X-Audit-Id"],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = perf_counter()
        service, method = self._service, scope["method"] if scope["method"] in _METHODS else "OTHER"
        target = scope["zcor.target"] = self._exact.get((method, scope["path"])) or self._match(
            method, scope["path"]
        )
        call = scope["zcor"] = Call(service, new_id(), target.template, dict(scope["headers"]))

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                call.status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    (b"x-request-id", call.id.encode()),
                    (b"cache-control", b"no-store"),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        try:
            await (self._with_cors if target.router.cors else self._serve)(scope, receive, send_with_headers)
        finally:
            service.buffered_bytes -= call.buffered_bytes
            seconds = perf_counter() - started
            service.metrics.count_request(call.route, method, call.status, seconds)
            log(
                "request",
                request_id=call.id,
                method=method,
                route=call.route,
                status=call.status,
                caller=call.caller.name,
                ms=round(seconds * 1000, 3),
            )

    def _match(self, method: str, path: str) -> _Target:
        matches = [(route, target) for route, target in self._routes if route.path_regex.match(path)]
        for route, target in matches:
            if ("GET" if method == "HEAD" else method) in (route.methods or ()):
                return target
        if matches:
            return _Target(matches[0][1].router, matches[0][1].template)
        owners = (router for router in self._prefixed if path.startswith(router.prefix))
        return _Target(next(owners, self._elsewhere), _UNMATCHED)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        call: Call = scope["zcor"]
        router, template, parameters, direct = scope["zcor.target"]
        request = Request(scope, receive)
        try:
            if not self._service.keys.in_use:
                refuse_foreigners(call, self._service.settings.cors_origins if router.cors else ())
            if template == _UNMATCHED:
                raise Problem(404, "there is no such route; /docs lists them")
            call.caller = await router.authenticate(request)
            if scope["query_string"] and parameters is not None:
                _check_query(request, parameters)
            await (self._app if direct is None else await direct(request))(scope, receive, send)
        except Exception as error:
            problem = as_problem(error)
            if problem.status >= 500 and problem is not error:
                log("request failed", "error", request_id=call.id, trace=trace(error))
            if call.status:
                raise  # Too late for an error body: the server drops the connection, so the client notices.
            response = router.render(problem)
            response.headers.update(problem.headers)
            await response(scope, receive, send)


def _check_query(request: Request, allowed: frozenset[str]) -> None:
    """A misspelt `model` must not silently pick the default."""
    names = [name for name, _ in request.query_params.multi_items()]
    if not allowed.issuperset(names):
        raise Problem(
            422, f"unknown query parameter; this route takes {', '.join(sorted(allowed)) or 'none'}"
        )
    if len(set(names)) < len(names):
        raise Problem(422, "a query parameter is given twice")
