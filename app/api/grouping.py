"""Small requests that arrive in one turn of the event loop are scored as one shard, at the end of that turn.

Most of the cost of scoring one patient is in calling the kernels, and a group pays that once.
"""

import asyncio
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, TypeVar

from zcor.app.api.dependencies import Call
from zcor.app.api.drift import Tally
from zcor.app.api.lanes import SMALL_BYTES
from zcor.models.records.requests import PatientRecord, parse_patient

Models = TypeVar("Models", bound=Hashable)
Answer = TypeVar("Answer")
Work = Callable[[Models, Iterable[PatientRecord], bool], tuple[list[Answer], dict[str, Tally]]]
"""From models, patients and `explain` to an answer for each patient, and a tally by model."""
Group = list[tuple[bytes, asyncio.Future[Any]]]
"""Each request's body, and where its answer goes."""

_groups: dict[tuple[Any, ...], Group] = {}


async def score_body(call: Call, work: Work[Models, Answer], models: Models, explain: bool) -> Answer:
    """The answer about the one patient in the call's body."""
    if explain or len(call.body) > SMALL_BYTES:
        answer, tallies = await call.compute(_alone, work, models, call.body, explain)
    else:
        loop = asyncio.get_running_loop()
        if not (group := _groups.setdefault((loop, work, models), [])):
            loop.call_soon(_score_group, loop, work, models)
        group.append((call.body, scored := loop.create_future()))
        answer, tallies = await scored
    for reference, tally in tallies.items():
        call.service.metrics.count_tally(reference, tally)
    return answer


def _alone(
    work: Work[Models, Answer], models: Models, body: bytes, explain: bool
) -> tuple[Answer, dict[str, Tally]]:
    (answer,), tallies = work(models, [parse_patient(body)], explain)
    return answer, tallies


def _score_group(loop: asyncio.AbstractEventLoop, work: Work[Models, Any], models: Models) -> None:
    group = [(body, future) for body, future in _groups.pop((loop, work, models)) if not future.cancelled()]
    try:
        answers, tallies = work(models, _readable(group), False)
    except Exception as error:
        for future in _unanswered(group):
            future.set_exception(error)
    else:
        for place, future in enumerate(_unanswered(group)):  # The first request counts for the whole group.
            future.set_result((answers[place], {} if place else tallies))


def _readable(group: Group) -> Iterator[PatientRecord]:
    """A body that cannot be read fails its own request alone."""
    for body, future in group:
        try:
            yield parse_patient(body)
        except Exception as error:
            future.set_exception(error)


def _unanswered(group: Group) -> list[asyncio.Future[Any]]:
    return [future for _, future in group if not future.done()]
