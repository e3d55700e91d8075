"""What a route asks for: the call, the body and a model. The call runs its work and gives its answer."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from typing import Annotated, Any, NamedTuple, TypeVar, TypeVarTuple

import orjson
from fastapi import Depends, Query, Request, Response, params
from fastapi.dependencies.utils import get_flat_params
from fastapi.responses import StreamingResponse
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer

from zcor.app.api.access import key_holder
from zcor.app.api.bodies import stream_body
from zcor.app.api.drift import Tally
from zcor.app.api.lanes import while_connected
from zcor.app.api.problems import Problem
from zcor.app.api.registry import Loaded, Model, ModelKind, Registry
from zcor.app.api.service import Service
from zcor.app.database.audit import Entry
from zcor.app.database.keys import Caller
from zcor.app.settings import MEGABYTE
from zcor.models.records.requests import split_batch
from zcor.models.risk.scorer import Scorer
from zcor.models.store.artifact import Artifact

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

BUFFERED_BODIES = 8
"""A worker holds bodies and answers worth this many of the largest body, and one more for each caller."""
BYTES_PER_VALUE = 10
"""Real records take more. A body of `[[],[],...]` takes less, and dozens of times its size once parsed."""
_ANONYMOUS = Caller("(public)")


def encode(answer: Any) -> bytes:
    """A copy, since orjson's own bytes keep a buffer up to ten times their length."""
    return bytes(memoryview(orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY)))


class Reply(NamedTuple):
    """What is sent, what the audit keeps of each patient, and what the metrics count."""

    content: bytes | list[bytes]
    """A large answer comes in parts, which are never joined."""
    patient_ids: Sequence[str | None] = ()
    results: Sequence[bytes] = ()
    tally: Tally | None = None


def reply(answer: Any, patient_id: str | None, recorded: Any = None, tally: Tally | None = None) -> Reply:
    """About one patient. The audit keeps `recorded`, if given, in place of the answer."""
    content = encode(answer)
    return Reply(content, [patient_id], [content if recorded is None else encode(recorded)], tally)


@dataclass(slots=True)
class Call:
    """One request. The middleware makes it."""

    service: Service
    id: str
    request: Request
    caller: Caller = _ANONYMOUS
    body: bytes = b""
    held_bytes: int = 0
    status: int = 0

    @property
    def route(self) -> str:
        """The path as declared. The path as sent is never logged, since a caller can put anything in it."""
        return getattr(self.request.scope.get("route"), "path", "(unmatched)")

    def link(self, path: str) -> str:
        """One of the service's paths, under the prefix at which it is mounted."""
        return f"{self.request.scope.get('root_path', '').rstrip('/')}{path}"

    def hold(self, size: int) -> None:
        """Count memory that the request keeps. Only a caller that already holds much is refused."""
        held, limit = self.service.held_bytes, self.service.settings.max_body_bytes
        held[self.caller.name] += size
        self.held_bytes += size
        full = self.held_bytes > limit // 100 and held.total() > BUFFERED_BODIES * limit
        if full and held[self.caller.name] > max(limit, self.held_bytes):
            raise Problem(429, "too many large requests are under way: try again shortly")

    async def compute(self, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """Do `work` in its turn, unless the client hangs up. It and its result may be pickled."""
        queued = self.service.lanes.run(self.caller.name, len(self.body), partial(work, *arguments))
        return await (while_connected(self.request.receive, queued) if self.body else queued)

    async def respond(
        self, reply: Reply, model: Loaded[Any] | None = None, media_type: str = "application/json"
    ) -> Response:
        """The one way that an answer about a patient leaves: after its audit records are committed."""
        service, reference, headers = self.service, model.artifact.reference if model else None, {}
        parts = [reply.content] if isinstance(reply.content, bytes) else reply.content
        self.hold(size := sum(map(len, parts)))
        if reply.tally and reference:
            service.metrics.count_tally(reference, reply.tally)
        if service.auditor is not None and reply.results:
            arguments = (reply, reference)
            large = len(self.body) + size > MEGABYTE
            await service.auditor.commit(
                await asyncio.to_thread(self._entry, *arguments) if large else self._entry(*arguments)
            )
            headers["X-Audit-Id"] = self.id
        if size <= MEGABYTE:
            return Response(b"".join(parts), headers=headers or None, media_type=media_type)
        headers["Content-Length"] = str(size)
        return StreamingResponse(_pieces(parts), headers=headers, media_type=media_type)

    async def respond_for_each(
        self, content: bytes, replies: Sequence[Reply], models: Sequence[Loaded[Any]]
    ) -> Response:
        """The same for one patient and several models, whose records share the call's id and a commit."""
        references = [model.artifact.reference for model in models]
        for each, reference in zip(replies, references, strict=True):
            if each.tally:
                self.service.metrics.count_tally(reference, each.tally)
        if (auditor := self.service.auditor) is not None:
            make = partial(self._entry, replies[0], references[0])
            first = await asyncio.to_thread(make) if len(self.body) > MEGABYTE else make()
            entries = (
                first._replace(model=reference, results=[each.results[0].decode()], first_position=position)
                for position, (each, reference) in enumerate(zip(replies, references, strict=True))
            )
            await asyncio.gather(*map(auditor.commit, entries))
        response = await self.respond(Reply(content))
        if auditor is not None:
            response.headers["X-Audit-Id"] = self.id
        return response

    def _entry(self, reply: Reply, model: str | None) -> Entry:
        digest, results = self.service.digest_key.copy(), [result.decode() for result in reply.results]
        digest.update(self.body)
        return Entry(
            self.id, self.caller.name, self.route, model, digest.hexdigest(), reply.patient_ids, results
        )


async def _pieces(parts: list[bytes]) -> AsyncIterator[bytes]:
    """Sent whole, an answer that its client does not read would lie in the server's buffer, uncounted."""
    piece = bytearray()
    for part in parts:
        for start in range(0, len(part), MEGABYTE):
            piece += part[start : start + MEGABYTE]
            if len(piece) >= MEGABYTE:
                yield bytes(piece)
                piece.clear()
                await asyncio.sleep(0)
    yield bytes(piece)


class Authenticated(HTTPBearer):
    """Gives the call once `identify` has named its caller."""

    def __init__(self, identify: Callable[[Service, Request], Awaitable[Caller]]) -> None:
        super().__init__(scheme_name="bearer")
        self._identify = identify

    async def __call__(self, request: Request) -> Call:  # type: ignore[override]
        call: Call = request.scope["zcor"]
        call.caller = await self._identify(call.service, request)
        if request.scope["query_string"] and (request.method == "POST" or call.route.startswith("/v1/")):
            _refuse_unknown_parameters(request)
        return call


def _refuse_unknown_parameters(request: Request) -> None:
    """A misspelt `model` must not silently pick the default."""
    declared = get_flat_params(request.scope["route"].dependant)
    known = {field.alias for field in declared if isinstance(field.field_info, params.Query)}
    if not known.issuperset(request.query_params):
        raise Problem(422, f"unknown query parameter; this route takes {', '.join(sorted(known)) or 'none'}")
    if len(request.query_params.multi_items()) > len(request.query_params):
        raise Problem(422, "a query parameter is given twice")


async def _public_call(request: Request) -> Any:
    return request.scope["zcor"]


async def _read_body(request: Request) -> bytes:
    call: Call = request.scope["zcor"]
    limit, body = call.service.settings.max_body_bytes, BytesIO()
    async for piece in stream_body(request, limit):
        call.hold(body.write(piece))
    call.body, max_values = body.getvalue(), limit // BYTES_PER_VALUE
    if len(call.body) > max_values and await asyncio.to_thread(_count_values, call.body) > max_values:
        raise Problem(413, f"the body holds more than {max_values:,} values")
    return call.body


def _count_values(body: bytes) -> int:
    """A megabyte at a time, since counting keeps the GIL."""
    return sum(body.count(mark, at, at + MEGABYTE) for at in range(0, len(body), MEGABYTE) for mark in b",[{")


ModelName = Annotated[
    str | None, Query(description="`NAME` or `NAME@VERSION`; the default model if left out")
]


def model_of(kind: ModelKind[Model]) -> Callable[[Request, str | None], Awaitable[Loaded[Model]]]:
    async def pick(request: Request, model: ModelName = None) -> Loaded[Model]:
        models: Registry = request.scope["zcor"].service.models
        return models.ready(kind.name, model) or await asyncio.to_thread(models.find, kind.name, model)

    return pick


def _load_scorer(artifact: Artifact) -> Scorer:
    scorer = Scorer(artifact)
    scorer.warm_up()
    split_batch(b"[]")
    return scorer


RISK = ModelKind("risk", _load_scorer)


def risk_models(service: Service) -> list[Loaded[Scorer]]:
    """The default model, in the version that answers by default, and then the other names in order."""
    default, active = service.models.ready(RISK.name, None), service.models.active
    first = {default.artifact.manifest.name: default} if default else {}
    others = (active[name] for name in sorted(active.keys() - first.keys()))
    return [*first.values(), *(each for each in others if each.artifact.manifest.kind == RISK.name)]


async def all_risk_models(request: Request) -> list[Loaded[Scorer]]:
    if not (models := risk_models(request.scope["zcor"].service)):
        raise Problem(404, "the service has no risk model")
    return models


KeyedCall = Annotated[Call, Depends(Authenticated(key_holder))]
"""A route's first parameter, so that nothing is read or loaded for a caller without a key."""
PublicCall = Annotated[Call, Depends(_public_call)]
Body = Annotated[bytes, Depends(_read_body)]
RiskModel = Annotated[Loaded[Scorer], Depends(model_of(RISK))]
RiskModels = Annotated[list[Loaded[Scorer]], Depends(all_risk_models)]


class PlainScoreRoute(APIRoute):
    """For a route of `(call: KeyedCall, body: Body, model: RiskModel)`, and optional query parameters.

    FastAPI's solver would add a quarter to each request's time. Without a query there is nothing to parse,
    so the same dependencies are called in order.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        solve, keyed, default_model = super().get_route_handler(), Authenticated(key_holder), model_of(RISK)

        async def handle(request: Request) -> Response:
            if request.scope["query_string"] or request.app.dependency_overrides:
                return await solve(request)
            response: Response = await self.endpoint(
                await keyed(request), await _read_body(request), await default_model(request, None)
            )
            return response

        return handle
