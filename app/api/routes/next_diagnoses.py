"""The likeliest next diagnoses of one patient."""

from datetime import date
from typing import Annotated, Any

from fastapi import Request, Response
from pydantic import Field
from typing_extensions import TypedDict

from zcor.app.api.answers import encode, respond
from zcor.app.api.bodies import history_of, read_body
from zcor.app.api.calls import compute, pick, query
from zcor.app.api.openapi import MODEL_PARAMETER, json_body, query_parameter
from zcor.app.api.problems import Problem
from zcor.app.api.registry import ModelKind
from zcor.app.api.routing import Router
from zcor.app.api.schemas import EXAMPLE_PATIENT, Level, RiskNotice, Share
from zcor.models.icd.hierarchy import CATEGORY, LEVELS
from zcor.models.predictability.next_diagnoses import NextDiagnoses
from zcor.models.records.requests import PatientRecord
from zcor.models.store.artifact import Artifact

DEFAULT_TOP, MAX_TOP = 5, 100
_TOPS = {str(top): top for top in range(1, MAX_TOP + 1)}


class NextDiagnosesModel(TypedDict):
    name: str
    version: str
    demo: Annotated[bool, Field(description="Trained on simulated patients: not for clinical use.")]


class NextDiagnosis(TypedDict):
    code: Annotated[str, Field(description="An ICD-9 chapter, section, category or code, by `level`.")]
    description: str
    probability: Annotated[Share, Field(description="Of being the next diagnosis, given that there is one.")]


class NextDiagnosesAnswer(TypedDict):
    patient_id: str
    as_of: date
    model: NextDiagnosesModel
    level: Level
    predictions: Annotated[list[NextDiagnosis], Field(description="Likeliest first.")]
    unknown_probability: Annotated[
        Share | None, Field(description="Of a diagnosis that neither the model nor this history knows.")
    ]
    length: Annotated[int, Field(description="How many diagnoses were read.")]
    cross_entropy: Annotated[
        float | None, Field(description="Of the history, in bits a diagnosis. Null if it is empty.")
    ]
    notices: list[RiskNotice]


def _load(artifact: Artifact) -> NextDiagnoses:
    model = NextDiagnoses(artifact)
    _predict(model, encode(EXAMPLE_PATIENT), CATEGORY, DEFAULT_TOP)
    return model


NEXT_DIAGNOSES = ModelKind("next-diagnoses", _load)
router = Router(tags=["predictability"], kinds=[NEXT_DIAGNOSES])

_PARAMETERS = [
    MODEL_PARAMETER,
    query_parameter("level", "Chapter, section, category or code", enum=LEVELS, default=LEVELS[CATEGORY]),
    query_parameter("top", "How many", type="integer", minimum=1, maximum=MAX_TOP, default=DEFAULT_TOP),
]


@router.post(
    "/v1/next-diagnoses",
    response_model=NextDiagnosesAnswer,
    openapi_extra=json_body(PatientRecord, EXAMPLE_PATIENT, _PARAMETERS),
)
async def next_diagnoses(request: Request) -> Response:
    """What is likeliest to be coded next after `as_of` (today by default), repeats included."""
    level, top = query(request, "level") or LEVELS[CATEGORY], query(request, "top") or str(DEFAULT_TOP)
    if level not in LEVELS:
        raise Problem(422, f"level must be one of {', '.join(LEVELS)}")
    if top not in _TOPS:
        raise Problem(422, f"top must be a whole number from 1 to {MAX_TOP}")
    body, loaded = await read_body(request), await pick(request, NEXT_DIAGNOSES)
    answer = await compute(request, len(body), _predict, loaded.model, body, LEVELS.index(level), _TOPS[top])
    return await respond(request, body, answer, patient_id=answer["patient_id"], model=loaded.artifact)


def _predict(model: NextDiagnoses, body: bytes, level: int, top: int) -> dict[str, Any]:
    return model.answer(history_of(body), level, top)
