"""What a route asks for: the call, the body and a model. The call runs its work and gives its answer."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, TypeVar, TypeVarTuple

import orjson
from fastapi import Depends, Query, Request, Response, params
from fastapi.dependencies.utils import get_flat_params
from fastapi.security import HTTPBearer

from zcor.app.api.access import key_holder
from zcor.app.api.bodies import stream_body
from zcor.app.api.drift import Tally
from zcor.app.api.problems import Problem
from zcor.app.api.registry import Loaded, Model, ModelKind, Registry
from zcor.app.api.service import Service
from zcor.app.database.audit import Entry
from zcor.app.database.keys import Caller
from zcor.models.records.requests import parse_batch
from zcor.models.risk.scorer import Scorer
from zcor.models.store.artifact import Artifact

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

SMALL_BYTES = 64_000
BUFFERED_BODIES = 8
"""A worker holds at most this many bodies of the largest size at once."""
BYTES_PER_VALUE = 10
"""Real records take more. A body of `[[],[],...]` takes less, and dozens of times its size once parsed."""
_ANONYMOUS = Caller("(public)")


def encode(answer: Any) -> bytes:
    return orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY)


class Reply(NamedTuple):
    """What is sent, what the audit keeps of each patient, and what the metrics count."""

    content: bytes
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
    buffered_bytes: int = 0
    status: int = 0

    @property
    def route(self) -> str:
        """The path as declared. The path as sent is never logged, since a caller can put anything in it."""
        return getattr(self.request.scope.get("route"), "path", "(unmatched)")

    def link(self, path: str) -> str:
        """One of the service's paths, under the prefix at which it is mounted."""
        return f"{self.request.scope.get('root_path', '').rstrip('/')}{path}"

    async def compute(self, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """Run `work` away from the event loop. It is a module's function, and takes and gives plain data."""
        service, large = self.service, len(self.body) > SMALL_BYTES
        if large and service.waiting_requests >= service.settings.max_waiting_requests:
            raise Problem(429, "too many large requests are waiting: try again shortly")
        service.waiting_requests += large
        try:
            return await asyncio.to_thread(work, *arguments)
        finally:
            service.waiting_requests -= large

    async def respond(
        self, reply: Reply, model: Loaded[Any] | None = None, media_type: str = "application/json"
    ) -> Response:
        """The one way that an answer about a patient leaves: after its audit records are committed."""
        service, reference, headers = self.service, model.artifact.reference if model else None, None
        if reply.tally and reference:
            service.metrics.count_tally(reference, reply.tally)
        if service.auditor is not None and reply.results:
            digest = service.digest_key.copy()
            if len(self.body) > 16 * SMALL_BYTES:
                await asyncio.to_thread(digest.update, self.body)
            else:
                digest.update(self.body)
            results = [result.decode() for result in reply.results]
            await service.auditor.commit(
                Entry(
                    self.id,
                    self.caller.name,
                    self.route,
                    reference,
                    digest.hexdigest(),
                    reply.patient_ids,
                    results,
                )
            )
            headers = {"X-Audit-Id": self.id}
        return Response(reply.content, headers=headers, media_type=media_type)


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
    service, limit, pieces = call.service, call.service.settings.max_body_bytes, []
    async for piece in stream_body(request, limit):
        call.buffered_bytes += len(piece)
        service.buffered_bytes += len(piece)
        if service.buffered_bytes > BUFFERED_BODIES * limit and call.buffered_bytes > limit // 100:
            raise Problem(429, "too many large requests are under way: try again shortly")
        pieces.append(piece)
    body = call.body = b"".join(pieces)
    max_values = limit // BYTES_PER_VALUE
    if len(body) > max_values and sum(map(body.count, (b",", b"[", b"{"))) > max_values:
        raise Problem(413, f"the body holds more than {max_values:,} values")
    return body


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
    parse_batch(b"[]")
    return scorer


RISK = ModelKind("risk", _load_scorer)

KeyedCall = Annotated[Call, Depends(Authenticated(key_holder))]
"""A route's first parameter, so that nothing is read or loaded for a caller without a key."""
PublicCall = Annotated[Call, Depends(_public_call)]
Body = Annotated[bytes, Depends(_read_body)]
RiskModel = Annotated[Loaded[Scorer], Depends(model_of(RISK))]
