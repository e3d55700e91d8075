"""Scoring one patient, or a list of them."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from datetime import date
from functools import partial
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query, Response

from zcor.app.api.dependencies import Body, Call, KeyedCall, PlainScoreRoute, Reply, RiskModel, encode, reply
from zcor.app.api.drift import Tally
from zcor.app.api.grouping import score_body
from zcor.app.api.lanes import SMALL_BYTES, THREAD_BYTES, while_connected
from zcor.app.api.problems import Problem
from zcor.app.api.schemas import ERRORS, EXAMPLE_PATIENT, PATIENT_BODY, errors, json_body
from zcor.models.records.histories import to_day
from zcor.models.records.requests import (
    Invalid,
    PatientRecord,
    from_records,
    parse_or_invalid,
    split_batch,
)
from zcor.models.risk.scorer import Scorer
from zcor.models.risk.scores import RiskAnswer

router = APIRouter(tags=["risk"])

SLICE_PATIENTS, SLICE_BYTES = 250, 500_000
"""A batch is scored this much at a time, so that others get a turn and a hang-up is noticed."""

Explain = Annotated[bool, Query(description="Add the categories and codes that move the risk most")]


async def score(call: KeyedCall, body: Body, model: RiskModel, explain: Explain = False) -> Response:
    """One patient's risk on `as_of` (today by default), or the reason why none is given."""
    answer = await score_body(call, _answers, model.model, explain)
    if answer["status"] == "invalid":
        raise Problem(422, answer["notices"][0]["message"])
    return await call.respond(reply(answer, answer["patient_id"]), model)


def add_score_route(app: FastAPI) -> None:
    """On the application itself, since an included router would add a tenth to each request's time."""
    app.router.add_api_route(
        "/v1/score",
        score,
        methods=["POST"],
        tags=["risk"],
        response_model=RiskAnswer,
        responses=errors(ERRORS),
        openapi_extra=PATIENT_BODY,
        route_class_override=PlainScoreRoute,
    )


@router.post(
    "/v1/score/batch",
    response_model=list[RiskAnswer],
    openapi_extra=json_body(list[PatientRecord], [EXAMPLE_PATIENT]),
)
async def score_batch(call: KeyedCall, body: Body, model: RiskModel, explain: Explain = False) -> Response:
    """An answer for each patient, in order. One that cannot be read gets the status `invalid`."""
    scoring = _score_batch(call, model.model, body, explain)
    return await call.respond(await while_connected(call.request.receive, scoring), model)


async def _score_batch(call: Call, scorer: Scorer, body: bytes, explain: bool) -> Reply:
    service, caller = call.service, call.caller.name
    patient_ids: list[str] = []
    results: list[bytes] = []
    async with service.lanes.batches.turn(caller) if len(body) > SMALL_BYTES else nullcontext():
        for patients in _slices(
            await asyncio.to_thread(split_batch, body, service.settings.max_batch_patients)
        ):
            work = partial(_score_slice, scorer, patients, explain)
            size = max(sum(map(len, patients)), min(len(body), THREAD_BYTES))  # Not among the small requests.
            ids, encoded, tally = await service.lanes.run(caller, size, work)
            service.metrics.count_tally(scorer.artifact.reference, tally)
            patient_ids += ids
            results += encoded
    parts = [part for result in results for part in (b",", result)]
    return Reply([b"[", *parts[1:], b"]"], patient_ids, results)


def _slices(patients: list[bytes]) -> Iterator[list[bytes]]:
    start = size = 0
    for end, patient in enumerate(patients, 1):
        size += len(patient)
        if size > SLICE_BYTES or end - start == SLICE_PATIENTS or end == len(patients):
            yield patients[start:end]
            start, size = end, 0


def _answers(
    scorer: Scorer, records: Iterable[PatientRecord | Invalid], explain: bool
) -> tuple[list[RiskAnswer], dict[str, Tally]]:
    scores = scorer.score(from_records(records, to_day(date.today())), explain=explain)
    return scores.answers(), {scorer.artifact.reference: Tally().add(scores)}


def _score_slice(
    scorer: Scorer, patients: list[bytes], explain: bool
) -> tuple[list[str], list[bytes], Tally]:
    answers, tallies = _answers(scorer, map(parse_or_invalid, patients), explain)
    (tally,) = tallies.values()
    return [answer["patient_id"] for answer in answers], [encode(answer) for answer in answers], tally
