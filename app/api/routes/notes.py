"""Concepts in a note, and a phenotype through a stay."""

from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response
from pydantic import TypeAdapter

from zcor.app.api.dependencies import (
    Body,
    KeyedCall,
    ModelName,
    Reply,
    model_of,
    reply,
)
from zcor.app.api.problems import Problem
from zcor.app.api.registry import ModelKind
from zcor.app.api.schemas import json_body
from zcor.app.settings import Settings
from zcor.models.notes.answers import ConceptsAnswer, PhenotypeAnswer, find_concepts
from zcor.models.notes.classifier import load_classifier
from zcor.models.notes.model import NotesModel
from zcor.models.notes.requests import ConceptsRequest, StayRequest
from zcor.models.notes.vocabulary import load_vocabulary
from zcor.models.records.parsing import validated

NOTES = ModelKind("notes", NotesModel)

_CONCEPTS, _STAY = TypeAdapter(ConceptsRequest), TypeAdapter(StayRequest)
_TEXT_EXAMPLE = {"text": "Pneumonia cannot be excluded. No pleural effusion."}
_STAY_EXAMPLE = {
    "patient_id": "p1",
    "admitted_at": "2024-03-01T09:00",
    "notes": [
        {"time": "2024-03-01T11:00", "text": "No evidence of pneumonia."},
        {"time": "2024-03-02T08:30", "text": "Febrile overnight. Started ceftriaxone for PNA."},
    ],
}
router = APIRouter(tags=["notes"])


def warm_up(settings: Settings) -> None:
    find_concepts(
        _TEXT_EXAMPLE["text"], load_vocabulary(settings.mrconso), None, load_classifier(settings.assertions)
    )


@router.post(
    "/v1/notes/concepts",
    response_model=ConceptsAnswer,
    openapi_extra=json_body(ConceptsRequest, _TEXT_EXAMPLE),
)
async def concepts(call: KeyedCall, body: Body) -> Response:
    """Find the concepts in a text, or take the given spans, and say what the text asserts of each."""
    settings = call.service.settings
    return await call.respond(await call.compute(_concepts, body, settings.mrconso, settings.assertions))


def _concepts(body: bytes, mrconso: Path | None, assertions: Path | None) -> Reply:
    answer = validated(_CONCEPTS, body).answer(load_vocabulary(mrconso), load_classifier(assertions))
    # A concept's name would give away what the note says.
    return reply(answer, None, {"mentions": _without(answer["mentions"], "text", "concept", "code")})


@router.post(
    "/v1/notes/phenotype", response_model=PhenotypeAnswer, openapi_extra=json_body(StayRequest, _STAY_EXAMPLE)
)
async def phenotype(call: KeyedCall, body: Body, model: ModelName = None) -> Response:
    """For each day of a stay, from the notes so far: a verdict, a score and the passages behind it."""
    models, settings, loaded = call.service.models, call.service.settings, None
    if await call.compute(_asks_for_a_rule, body):
        if model:
            raise Problem(
                422, "give a phenotype or a rule, or else a model, not both: a model knows its own phenotype"
            )
    elif model or models.names(NOTES.name) or (models.refused and models.store.names(NOTES.name)):
        loaded = await model_of(NOTES)(call.request, model)
    judged = await call.compute(
        _phenotype, loaded.model if loaded else None, body, settings.mrconso, settings.assertions
    )
    return await call.respond(judged, loaded)


def _asks_for_a_rule(body: bytes) -> bool:
    stay = validated(_STAY, body)
    return bool(stay.phenotype or stay.rule)


def _phenotype(model: NotesModel | None, body: bytes, mrconso: Path | None, assertions: Path | None) -> Reply:
    stay = validated(_STAY, body)
    answer = (
        stay.answer(model) if model else stay.by_rule(load_vocabulary(mrconso), load_classifier(assertions))
    )
    recorded = answer | {
        "days": [day | {"passages": _without(day["passages"], "text")} for day in answer["days"]],
        "mentions": _without(answer["mentions"], "text"),
    }
    return reply(answer, stay.patient_id, recorded)


def _without(entries: list[Any], *fields: str) -> list[dict[str, Any]]:
    return [{name: value for name, value in entry.items() if name not in fields} for entry in entries]
