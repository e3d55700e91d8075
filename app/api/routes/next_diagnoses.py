"""The likeliest next diagnoses of one patient."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from pydantic import Field
from typing_extensions import TypedDict

from zcor.app.api.bodies import history_of
from zcor.app.api.dependencies import (
    Body,
    KeyedCall,
    Reply,
    encode,
    model_of,
    reply,
)
from zcor.app.api.registry import Loaded, ModelKind
from zcor.app.api.schemas import EXAMPLE_PATIENT, PATIENT_BODY
from zcor.models.icd.codes import System
from zcor.models.icd.hierarchy import LEVELS
from zcor.models.predictability.next_diagnoses import NextDiagnoses
from zcor.models.risk.notices import Notice
from zcor.models.risk.scores import Level, Share
from zcor.models.store.artifact import Artifact


class NextDiagnosesModel(TypedDict):
    name: str
    version: str
    demo: Annotated[bool, Field(description="Trained on simulated patients: not for clinical use.")]


class NextDiagnosis(TypedDict):
    code: Annotated[str, Field(description="A chapter, section, category or code, by `level`.")]
    system: System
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
    notices: list[Notice]


def _load(artifact: Artifact) -> NextDiagnoses:
    model = NextDiagnoses(artifact)
    _predict(model, encode(EXAMPLE_PATIENT), "cat3", 1)
    return model


NEXT_DIAGNOSES = ModelKind("next-diagnoses", _load)
router = APIRouter(tags=["predictability"])


@router.post("/v1/next-diagnoses", response_model=NextDiagnosesAnswer, openapi_extra=PATIENT_BODY)
async def next_diagnoses(
    call: KeyedCall,
    body: Body,
    model: Annotated[Loaded[NextDiagnoses], Depends(model_of(NEXT_DIAGNOSES))],
    level: Annotated[Level, Query(description="Chapter, section, category or code")] = "cat3",
    top: Annotated[int, Query(ge=1, le=100, description="How many")] = 5,
) -> Response:
    """What is likeliest to be coded next after `as_of` (today by default), repeats included."""
    return await call.respond(await call.compute(_predict, model.model, body, level, top), model)


def _predict(model: NextDiagnoses, body: bytes, level: Level, top: int) -> Reply:
    answer = model.answer(history_of(body), LEVELS.index(level), top)
    return reply(answer, answer["patient_id"])
