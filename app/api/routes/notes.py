"""Concepts in a note, and a phenotype through a stay."""

from functools import partial
from typing import Any

from fastapi import Request, Response
from pydantic import TypeAdapter

from zcor.app.api.answers import respond
from zcor.app.api.bodies import read_body, validated
from zcor.app.api.calls import call_of, compute, pick_optional, query
from zcor.app.api.openapi import MODEL_PARAMETER, json_body
from zcor.app.api.problems import Problem
from zcor.app.api.registry import ModelKind
from zcor.app.api.routing import Router
from zcor.app.api.service import Service
from zcor.models.notes.answers import ConceptsAnswer, PhenotypeAnswer, find_concepts
from zcor.models.notes.model import NotesModel
from zcor.models.notes.phenotypes import PNEUMONIA
from zcor.models.notes.requests import ConceptsRequest, StayRequest
from zcor.models.notes.vocabulary import load_vocabulary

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
_COST = 8
"""A byte of a note takes about this many times the work of a byte of a history."""


def _warm_up(service: Service) -> None:
    find_concepts(_TEXT_EXAMPLE["text"], load_vocabulary(service.settings.mrconso))


router = Router(tags=["notes"], kinds=[NOTES], start=_warm_up)


@router.post(
    "/v1/notes/concepts",
    response_model=ConceptsAnswer,
    openapi_extra=json_body(ConceptsRequest, _TEXT_EXAMPLE),
)
async def concepts(request: Request) -> Response:
    """Find the concepts in a text, or take the given spans, and say what the text asserts of each."""
    body = await read_body(request)
    vocabulary = load_vocabulary(call_of(request).service.settings.mrconso)
    answer = await compute(request, _COST * len(body), lambda: validated(_CONCEPTS, body).answer(vocabulary))
    # A concept's name would give away what the note says.
    recorded = {"mentions": _without(answer["mentions"], "text", "concept", "code")}
    return await respond(request, body, answer, patient_id=None, model=None, recorded=recorded)


@router.post(
    "/v1/notes/phenotype",
    response_model=PhenotypeAnswer,
    openapi_extra=json_body(StayRequest, _STAY_EXAMPLE, [MODEL_PARAMETER]),
)
async def phenotype(request: Request) -> Response:
    """For each day of a stay, from the notes so far: a verdict, a score and the passages behind it."""
    body = await read_body(request)
    work = partial(compute, request, _COST * len(body))
    stay = await compute(request, len(body), validated, _STAY, body)
    if stay.phenotype and query(request, "model"):
        raise Problem(422, "give a phenotype or a model, not both: a model knows its own phenotype")
    loaded = None if stay.phenotype else await pick_optional(request, NOTES)
    vocabulary = load_vocabulary(call_of(request).service.settings.mrconso)
    answer = await work(
        lambda: stay.answer(
            loaded.model if loaded else (stay.phenotype or PNEUMONIA).with_synonyms(vocabulary)
        )
    )
    recorded = answer | {
        "days": [day | {"passages": _without(day["passages"], "text")} for day in answer["days"]],
        "mentions": _without(answer["mentions"], "text"),
    }
    artifact = loaded.artifact if loaded else None
    return await respond(request, body, answer, patient_id=stay.patient_id, model=artifact, recorded=recorded)


def _without(entries: list[Any], *fields: str) -> list[dict[str, Any]]:
    return [{name: value for name, value in entry.items() if name not in fields} for entry in entries]
