"""What a route knows of the request it serves, and how it gets a model and processor time."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar, TypeVarTuple

from fastapi import Request

from zcor.app.api.problems import Problem
from zcor.app.api.registry import Loaded, Model, ModelKind
from zcor.app.api.service import Service
from zcor.app.database.keys import Caller

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

INLINE_BYTES = 64_000
"""Work on a smaller body is soon over, and a thread would only add to that."""

NOBODY = Caller("(public)")


@dataclass(slots=True)
class Call:
    service: Service
    id: str
    route: str
    headers: dict[bytes, bytes]
    caller: Caller = NOBODY
    buffered_bytes: int = 0
    status: int = 0


def call_of(request: Request) -> Call:
    call: Call = request.scope["zcor"]
    return call


def query(request: Request, name: str) -> str | None:
    return request.query_params.get(name) if request.scope["query_string"] else None


async def pick(request: Request, kind: ModelKind[Model]) -> Loaded[Model]:
    """The model that `?model=` names, else the default of its kind."""
    models, reference = call_of(request).service.models, query(request, "model")
    return models.ready(kind.name, reference) or await in_thread(request, models.find, kind.name, reference)


async def pick_optional(request: Request, kind: ModelKind[Model]) -> Loaded[Model] | None:
    """As `pick`, but None if no model was named and the store has none of the kind."""
    models = call_of(request).service.models
    if query(request, "model") or models.names(kind.name):
        return await pick(request, kind)
    stored = await in_thread(request, models.store.names, kind.name) if models.refused else []
    return await pick(request, kind) if stored else None


async def compute(
    request: Request, size: int, work: Callable[[*Arguments], Result], *arguments: *Arguments
) -> Result:
    """Run `work` on `size` bytes of input: at once if that is little, else in a thread."""
    return work(*arguments) if size <= INLINE_BYTES else await in_thread(request, work, *arguments)


async def in_thread(request: Request, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    service = call_of(request).service
    if service.waiting_requests >= service.settings.max_waiting_requests:
        raise Problem(429, "too many large requests are waiting: try again shortly")
    service.waiting_requests += 1
    try:
        return await asyncio.get_running_loop().run_in_executor(service.threads, work, *arguments)
    finally:
        service.waiting_requests -= 1
