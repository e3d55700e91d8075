"""CDS Hooks 2.0: discovery, a card when a flagged patient's chart is opened, and feedback on it."""

import asyncio
from datetime import date

from fastapi import Request, Response

from zcor.app.api.access import api_key
from zcor.app.api.answers import audit, encode, respond
from zcor.app.api.bodies import parsed, read_body
from zcor.app.api.calls import Call, call_of, compute, pick
from zcor.app.api.ehr.cards import cards
from zcor.app.api.ehr.messages import CardFeedback, Feedback, HookCall
from zcor.app.api.ehr.outcomes import OUTCOME_SCHEMA, operation_outcome
from zcor.app.api.ehr.prefetch import Prefetch, Resource, templates
from zcor.app.api.ehr.screening import PARAMETERS, as_of_day, located_errors, screen, snomed_map
from zcor.app.api.openapi import json_body
from zcor.app.api.problems import Problem
from zcor.app.api.routes.fhir import example_bundle, example_resources
from zcor.app.api.routing import Router
from zcor.app.api.scoring import RISK
from zcor.app.api.service import Service
from zcor.app.database.audit import find_records
from zcor.app.database.keys import Caller
from zcor.models.errors import InputError
from zcor.models.readers.fhir.bundle import chart_of
from zcor.models.readers.fhir.facts import Fact, Person, Reader
from zcor.models.readers.fhir.resources import FhirError, Parsed, parse
from zcor.models.risk.scorer import Scorer
from zcor.models.risk.scores import Answer

SERVICE_ID = "dementia-risk"


def _horizon(service: Service, scorer: Scorer) -> int:
    chosen, offered = service.settings.cds_horizon_years, scorer.model.horizons
    if chosen is not None and chosen not in offered:
        raise InputError(f"ZCOR_CDS_HORIZON_YEARS is {chosen}, but the model's horizons are {list(offered)}")
    return offered[0] if chosen is None else chosen


async def _authenticate(request: Request) -> Caller:
    if not call_of(request).service.settings.cds_clients:
        return await api_key(request)
    from zcor.app.api.ehr.clients import cds_client

    return await cds_client(request)


def _check_settings(service: Service) -> None:
    if service.settings.cds_clients:
        from zcor.app.api.ehr.clients import (
            key_sets,  # Only then, since the cryptography library slows the start.
        )

        key_sets(service)
    if (default := service.models.ready(RISK.name, None)) is not None:
        _horizon(service, default.model)


router = Router(
    prefix="/cds-services",
    tags=["cds-hooks"],
    authenticate=_authenticate,
    render=operation_outcome,
    problem_schema=OUTCOME_SCHEMA,
    cors=True,
    kinds=[RISK],
    start=_check_settings,
)

_PATIENT, *_CONDITIONS = example_resources()
_CALL = {
    "hook": "patient-view",
    "hookInstance": "5b0e8a52-7c1d-4f3a-9e46-0d2c8b7a61f4",
    "context": {"userId": "Practitioner/d1", "patientId": "p1"},
    "prefetch": {"patient": _PATIENT, "conditions": example_bundle(_CONDITIONS), "encounters": None},
}
_FEEDBACK = {
    "card": "0f6c2d1e-93ab-4c57-8e10-7a5b3d9f2c48",
    "outcome": "overridden",
    "outcomeTimestamp": "2025-03-04T10:15:00Z",
}


@router.get("")
async def discovery(request: Request) -> Response:
    """The one service offered, and what it asks the EHR to prefetch."""
    scorer = (await pick(request, RISK)).model
    service = {
        "hook": "patient-view",
        "id": SERVICE_ID,
        "title": "Dementia risk screen",
        "description": "Shows clinicians a card when the record flags a raised risk. Not a diagnosis.",
        "prefetch": templates(scorer.model.target),
        "usageRequirements": "Needs every page of each prefetch, or an allow-listed FHIR server.",
    }
    return Response(encode({"services": [service]}), media_type="application/json")


@router.post(
    f"/{SERVICE_ID}",
    responses={412: {"description": "Part of the history is missing and cannot be fetched"}},
    openapi_extra=json_body(HookCall, _CALL, PARAMETERS),
)
async def patient_view(request: Request) -> Response:
    """One card for a flagged patient, shown only to a clinician; otherwise none."""
    call, as_of, body = call_of(request), as_of_day(request), await read_body(request)
    loaded = await pick(request, RISK)
    horizon, answer = _horizon(call.service, loaded.model), None
    with located_errors(partial_status=412):
        hook = await compute(request, len(body), _message, HookCall, body)
        if hook.context.user_is_clinician:
            prefetch = Prefetch(request, hook)
            found = await prefetch.complete(templates(loaded.model.model.target))
            body = b"".join([body, *prefetch.fetched])
            answer = await compute(request, len(body), _screen, request, loaded.model, hook, found, as_of)
    shown = {"cards": cards(answer, horizon, call.id) if answer else []}
    recorded = {**shown, "user": hook.context.user_id, "hook_instance": hook.hook_instance, "answer": answer}
    return await respond(
        request, body, shown, patient_id=hook.context.patient_id, model=loaded.artifact, recorded=recorded
    )


def _message(kind: type[Parsed], body: bytes) -> Parsed:
    return parse(kind, parsed(body), "request")


def _screen(
    request: Request, scorer: Scorer, hook: HookCall, found: dict[str, Resource | None], as_of: date
) -> Answer | None:
    if found["patient"] is None:
        return None
    reader = Reader(snomed_map(call_of(request).service.settings.snomed_map))
    facts: list[Fact] = []
    for key, resource in found.items():
        read = reader.read(resource, f"prefetch.{key}") if resource else ()
        facts += (fact for fact in read if key == "patient" or not isinstance(fact, Person))
    chart = chart_of(facts, reader, "prefetch.patient")
    if chart.record["patient_id"] != hook.context.patient_id:
        raise FhirError("prefetch.patient.id", "differs from context.patientId")
    return screen(request, scorer, chart, as_of)


@router.post(f"/{SERVICE_ID}/feedback", openapi_extra=json_body(Feedback, {"feedback": [_FEEDBACK]}))
async def feedback(request: Request) -> Response:
    """What clinicians did with cards. Each item becomes an audit record, under the patient of its card."""
    call, body = call_of(request), await read_body(request)
    if call.service.auditor is None:
        raise Problem(404, "feedback is stored with the audit, which is switched off")
    with located_errors(partial_status=422):
        items = (await compute(request, len(body), _message, Feedback, body)).feedback
    patient_ids = await asyncio.to_thread(lambda: [_patient_of(call, item) for item in items])
    results = [item.model_dump_json(by_alias=True, exclude_defaults=True).encode() for item in items]
    headers = await audit(request, body, None, patient_ids, results)
    return Response(b"{}", headers=headers, media_type="application/json")


def _patient_of(call: Call, item: CardFeedback) -> str | None:
    records = find_records(call.service.database, call.caller, 1, id=item.card.replace("-", "").lower())
    return records[0]["patient_id"] if records else None
