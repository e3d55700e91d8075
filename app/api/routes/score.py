"""Scoring one patient, or a list of them."""

from fastapi import Request, Response

from zcor.app.api.answers import audit, encode, respond
from zcor.app.api.bodies import read_body
from zcor.app.api.calls import INLINE_BYTES, call_of, compute, pick, query
from zcor.app.api.openapi import MODEL_PARAMETER, json_body, query_parameter
from zcor.app.api.problems import Problem
from zcor.app.api.routing import Router
from zcor.app.api.schemas import EXAMPLE_PATIENT, RiskAnswer
from zcor.app.api.scoring import RISK, answers, score_with_others
from zcor.app.api.service import Service
from zcor.models.records.requests import PatientRecord, parse_batch, parse_patient
from zcor.models.risk.scorer import Scorer
from zcor.models.risk.scores import Answer

router = Router(tags=["risk"], kinds=[RISK])

EXPLANATION_COST = 10
"""Roughly how many plain answers one explained answer is worth."""

_PARAMETERS = [
    MODEL_PARAMETER,
    query_parameter("explain", "Add the categories and codes that move the risk most", type="boolean"),
]


@router.post(
    "/v1/score",
    response_model=RiskAnswer,
    openapi_extra=json_body(PatientRecord, EXAMPLE_PATIENT, _PARAMETERS),
)
async def score(request: Request) -> Response:
    """One patient's risk on `as_of` (today by default), or the reason why none is given."""
    body, explained, loaded = await read_body(request), _explained(request), await pick(request, RISK)
    service, size = call_of(request).service, len(body) * (EXPLANATION_COST if explained else 1)
    if explained or size > INLINE_BYTES:
        answer = await compute(request, size, _score_one, service, loaded.model, body, explained)
    else:
        answer = await score_with_others(service, loaded.model, parse_patient(body))
    if answer["status"] == "invalid":
        raise Problem(422, answer["notices"][0]["message"])
    return await respond(request, body, answer, patient_id=answer["patient_id"], model=loaded.artifact)


@router.post(
    "/v1/score/batch",
    response_model=list[RiskAnswer],
    openapi_extra=json_body(list[PatientRecord], [EXAMPLE_PATIENT], _PARAMETERS),
)
async def score_batch(request: Request) -> Response:
    """An answer for each patient, in order. One that cannot be read gets the status `invalid`."""
    body, explained, loaded = await read_body(request), _explained(request), await pick(request, RISK)
    service, size = call_of(request).service, len(body) * (EXPLANATION_COST if explained else 1)
    patient_ids, results = await compute(request, size, _score_many, service, loaded.model, body, explained)
    headers = await audit(request, body, loaded.artifact, patient_ids, results)
    return Response(b"[%b]" % b",".join(results), headers=headers, media_type="application/json")


def _explained(request: Request) -> bool:
    value = query(request, "explain")
    if value is not None and value.lower() not in ("true", "false"):
        raise Problem(422, "explain must be true or false")
    return value is not None and value.lower() == "true"


def _score_one(service: Service, scorer: Scorer, body: bytes, explained: bool) -> Answer:
    return answers(service, scorer, [parse_patient(body)], explained)[0]


def _score_many(
    service: Service, scorer: Scorer, body: bytes, explained: bool
) -> tuple[list[str], list[bytes]]:
    given = answers(service, scorer, list(parse_batch(body, service.settings.max_batch_patients)), explained)
    return [answer["patient_id"] for answer in given], [encode(answer) for answer in given]
