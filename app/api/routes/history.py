"""One patient's past: the risk at earlier dates, and the record by category."""

from datetime import date
from typing import Annotated, Any

from fastapi import Query, Request, Response
from typing_extensions import TypedDict

from zcor.app.api.answers import encode, respond
from zcor.app.api.bodies import history_of, read_body
from zcor.app.api.calls import compute, pick
from zcor.app.api.openapi import MODEL_PARAMETER, json_body
from zcor.app.api.routing import Router
from zcor.app.api.schemas import EXAMPLE_PATIENT, HorizonRisk, RiskModelIdentity, Status
from zcor.app.api.scoring import RISK
from zcor.models.records.histories import to_date
from zcor.models.records.requests import PatientRecord
from zcor.models.risk.timeline import Timeline, timeline
from zcor.models.risk.trajectory import trajectory

MAX_POINTS = 520
_POINTS_PER_ANSWER = 8
"""Roughly how many dates can be scored in the time of one plain answer."""
_BODY = json_body(PatientRecord, EXAMPLE_PATIENT, [MODEL_PARAMETER])

router = Router(tags=["risk"])


class TrajectoryPoint(TypedDict):
    as_of: date
    status: Status
    risk: list[HorizonRisk]


class TrajectoryAnswer(TypedDict):
    patient_id: str
    as_of: date
    model: RiskModelIdentity
    points: list[TrajectoryPoint]


@router.post("/v1/trajectory", response_model=TrajectoryAnswer, openapi_extra=_BODY)
async def read_trajectory(
    request: Request,
    every_weeks: Annotated[int, Query(ge=1, le=520, description="The step between dates")] = 13,
    points: Annotated[int, Query(ge=1, le=MAX_POINTS, description="At most this many dates")] = 21,
) -> Response:
    """The risk on `as_of` and at regular dates before it, oldest first, each as `/v1/score` gives it."""
    body, loaded = await read_body(request), await pick(request, RISK)

    def work() -> dict[str, Any]:
        history = history_of(body)
        return {
            "patient_id": history.ids[0],
            "as_of": to_date(int(history.patients.as_of[0])),
            "model": loaded.model.identity,
            "points": trajectory(loaded.model.model, history, every_weeks, points),
        }

    answer = await compute(request, len(body) * (1 + points // _POINTS_PER_ANSWER), work)
    return await respond(request, body, answer, patient_id=answer["patient_id"], model=loaded.artifact)


@router.post("/v1/timeline", response_model=Timeline, openapi_extra=_BODY)
async def read_timeline(request: Request) -> Response:
    """The usable diagnoses up to `as_of`, described and sorted into the model's categories."""
    body, loaded = await read_body(request), await pick(request, RISK)
    # Not audited: it gives no risk, and its record would be a copy of the whole history.
    categories = loaded.model.model.categories
    content = await compute(request, 2 * len(body), lambda: encode(timeline(categories, history_of(body))))
    return Response(content, media_type="application/json")
