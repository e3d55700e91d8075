"""What every request passes through: an id, the check for local use, a metric and a log line."""

from time import perf_counter

from fastapi import Request
from starlette.datastructures import MutableHeaders
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from zcor.app.api.access import require_local
from zcor.app.api.dependencies import Call
from zcor.app.api.problems import error_response, is_from_ehr
from zcor.app.api.service import Service
from zcor.app.database.audit import new_id
from zcor.app.logs import log

_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})


class RequestMiddleware:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service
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
        started, service = perf_counter(), self._service
        call = scope["zcor"] = Call(service, new_id(), Request(scope, receive))

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                call.status, headers = message["status"], MutableHeaders(scope=message)
                headers.setdefault("cache-control", "no-store")
                headers.raw.extend(
                    [(b"x-request-id", call.id.encode()), (b"x-content-type-options", b"nosniff")]
                )
            await send(message)

        try:
            await (self._with_cors if is_from_ehr(scope) else self._serve)(scope, receive, send_with_headers)
        finally:
            del scope["zcor"]  # The call holds the scope, so its body would be kept until a collection.
            service.held_bytes[call.caller.name] -= call.held_bytes
            seconds = perf_counter() - started
            method = scope["method"] if scope["method"] in _METHODS else "OTHER"
            route, status, caller, ms = call.route, call.status, call.caller.name, round(seconds * 1000, 3)
            service.metrics.count_request(route, method, status, seconds)
            log(
                "request", request_id=call.id, method=method, route=route, status=status, caller=caller, ms=ms
            )

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        call: Call = scope["zcor"]
        try:
            self._service.start()  # A mounted application's lifespan is never run.
            if not self._service.keys.in_use:
                require_local(scope, self._service.settings.cors_origins if is_from_ehr(scope) else ())
            await self._app(scope, receive, send)
        except Exception as error:
            # Left to the framework, it would reach the server's log, with a message that can quote the input.
            response = await error_response(call.request, error)
            if call.status:  # Too late for an error body: the server drops the connection instead.
                raise RuntimeError(f"request {call.id} failed after its answer had begun") from None
            await response(scope, receive, send)
