"""Scoring one patient, or a list of them."""

import asyncio
from collections.abc import Sequence
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Query, Response

from zcor.app.api.dependencies import SMALL_BYTES, Body, KeyedCall, Reply, RiskModel, encode, reply
from zcor.app.api.drift import Tally
from zcor.app.api.problems import Problem
from zcor.app.api.schemas import EXAMPLE_PATIENT, PATIENT_BODY, json_body
from zcor.models.records.histories import to_day
from zcor.models.records.requests import Invalid, PatientRecord, from_records, parse_batch, parse_patient
from zcor.models.risk.scorer import Scorer
from zcor.models.risk.scores import RiskAnswer

router = APIRouter(tags=["risk"])

Explain = Annotated[bool, Query(description="Add the categories and codes that move the risk most")]
_Scored = tuple[RiskAnswer, Tally | None]
_groups: dict[
    tuple[asyncio.AbstractEventLoop, Scorer], list[tuple[PatientRecord, asyncio.Future[_Scored]]]
] = {}


@router.post("/v1/score", response_model=RiskAnswer, openapi_extra=PATIENT_BODY)
async def score(call: KeyedCall, body: Body, model: RiskModel, explain: Explain = False) -> Response:
    """One patient's risk on `as_of` (today by default), or the reason why none is given."""
    if explain or len(body) > SMALL_BYTES:
        answer, tally = await call.compute(_score_one, model.model, body, explain)
    else:
        answer, tally = await _score_in_group(model.model, parse_patient(body))
    if tally:
        call.service.metrics.count_tally(model.artifact.reference, tally)
    if answer["status"] == "invalid":
        raise Problem(422, answer["notices"][0]["message"])
    return await call.respond(reply(answer, answer["patient_id"]), model)


@router.post(
    "/v1/score/batch",
    response_model=list[RiskAnswer],
    openapi_extra=json_body(list[PatientRecord], [EXAMPLE_PATIENT]),
)
async def score_batch(call: KeyedCall, body: Body, model: RiskModel, explain: Explain = False) -> Response:
    """An answer for each patient, in order. One that cannot be read gets the status `invalid`."""
    limit = call.service.settings.max_batch_patients
    return await call.respond(await call.compute(_score_batch, model.model, body, explain, limit), model)


def _answers(
    scorer: Scorer, records: Sequence[PatientRecord | Invalid], explain: bool, tally: Tally
) -> list[RiskAnswer]:
    scores = scorer.score(from_records(records, to_day(date.today())), explain=explain)
    tally.add(scores)
    return scores.answers()


def _score_one(scorer: Scorer, body: bytes, explain: bool) -> _Scored:
    return _answers(scorer, [parse_patient(body)], explain, tally := Tally())[0], tally


def _score_batch(scorer: Scorer, body: bytes, explain: bool, limit: int) -> Reply:
    answers = _answers(scorer, list(parse_batch(body, limit)), explain, tally := Tally())
    results = [encode(answer) for answer in answers]
    return Reply(b"[%b]" % b",".join(results), [answer["patient_id"] for answer in answers], results, tally)


def _score_in_group(scorer: Scorer, record: PatientRecord) -> asyncio.Future[_Scored]:
    """Requests that arrive in one turn of the event loop are scored as one shard, at the end of that turn.

    Most of the cost of scoring one patient is in calling the kernels, and a group pays that once.
    """
    loop = asyncio.get_running_loop()
    if not (group := _groups.setdefault((loop, scorer), [])):
        loop.call_soon(_score_group, loop, scorer)
    group.append((record, scored := loop.create_future()))
    return scored


def _score_group(loop: asyncio.AbstractEventLoop, scorer: Scorer) -> None:
    group = [(record, future) for record, future in _groups.pop((loop, scorer)) if not future.cancelled()]
    try:
        answers = _answers(scorer, [record for record, _ in group], False, tally := Tally())
    except Exception as error:
        for _, future in group:
            future.set_exception(error)
    else:
        for place, (_, future) in enumerate(group):  # The first request counts for the whole group.
            future.set_result((answers[place], None if place else tally))
