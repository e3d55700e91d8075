"""One patient's past: the risk at earlier dates, and the record by category."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from typing_extensions import TypedDict

from zcor.app.api.bodies import history_of
from zcor.app.api.dependencies import Body, KeyedCall, Reply, RiskModel, encode, reply
from zcor.app.api.schemas import PATIENT_BODY
from zcor.models.records.histories import to_date
from zcor.models.risk.scorer import Scorer
from zcor.models.risk.scores import IsoDate, RiskModelIdentity
from zcor.models.risk.timeline import Timeline, timeline
from zcor.models.risk.trajectory import TrajectoryPoint, trajectory

router = APIRouter(tags=["risk"])


class TrajectoryAnswer(TypedDict):
    patient_id: str
    as_of: IsoDate
    model: RiskModelIdentity
    points: list[TrajectoryPoint]


@router.post("/v1/trajectory", response_model=TrajectoryAnswer, openapi_extra=PATIENT_BODY)
async def read_trajectory(
    call: KeyedCall,
    body: Body,
    model: RiskModel,
    every_weeks: Annotated[int, Query(ge=1, le=520, description="The step between dates")] = 13,
    points: Annotated[int, Query(ge=1, le=520, description="At most this many dates")] = 21,
) -> Response:
    """The risk on `as_of` and at regular dates before it, oldest first, each as `/v1/score` gives it."""
    return await call.respond(await call.compute(_trajectory, model.model, body, every_weeks, points), model)


def _trajectory(scorer: Scorer, body: bytes, every_weeks: int, points: int) -> Reply:
    history = history_of(body)
    as_of, risks = (
        str(to_date(int(history.patients.as_of[0]))),
        trajectory(scorer.model, history, every_weeks, points),
    )
    answer = TrajectoryAnswer(patient_id=history.ids[0], as_of=as_of, model=scorer.identity, points=risks)
    return reply(answer, answer["patient_id"])


@router.post("/v1/timeline", response_model=Timeline, openapi_extra=PATIENT_BODY)
async def read_timeline(call: KeyedCall, body: Body, model: RiskModel) -> Response:
    """The usable diagnoses up to `as_of`, described and sorted into the model's categories."""
    return await call.respond(await call.compute(_timeline, model.model, body))


def _timeline(scorer: Scorer, body: bytes) -> Reply:
    """Not audited: it gives no risk, and its record would be a copy of the whole history."""
    return Reply(encode(timeline(scorer.model.categories, history_of(body))))
