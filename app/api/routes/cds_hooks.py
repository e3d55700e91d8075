"""CDS Hooks 2.0: discovery, a card when a flagged patient's chart is opened, and feedback on it."""

import asyncio
from datetime import date
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response

from zcor.app.api.access import key_holder
from zcor.app.api.dependencies import (
    RISK,
    Authenticated,
    Body,
    Call,
    Reply,
    RiskModel,
    reply,
)
from zcor.app.api.drift import Tally
from zcor.app.api.ehr.cards import cards
from zcor.app.api.ehr.messages import Feedback, HookCall, parse_message
from zcor.app.api.ehr.prefetch import fetch_missing, joined, missing_links, templates
from zcor.app.api.ehr.screening import AsOf, located_errors, screen, snomed_map
from zcor.app.api.problems import Problem
from zcor.app.api.routes.fhir import example_bundle, example_resources
from zcor.app.api.schemas import OUTCOME, errors, json_body
from zcor.app.api.service import Service
from zcor.app.database.audit import read_records
from zcor.app.database.keys import Caller
from zcor.models.errors import InputError
from zcor.models.icd.targets import Target
from zcor.models.readers.fhir.bundle import read_searches
from zcor.models.readers.fhir.resources import FhirError
from zcor.models.risk.scorer import Scorer
from zcor.models.risk.scores import RiskAnswer

SERVICE_ID = "dementia-risk"


def _horizon(service: Service, scorer: Scorer) -> int:
    chosen, offered = service.settings.cds_horizon_years, scorer.model.horizons
    if chosen is not None and chosen not in offered:
        raise InputError(f"ZCOR_CDS_HORIZON_YEARS is {chosen}, but the model's horizons are {list(offered)}")
    return offered[0] if chosen is None else chosen


async def _identify(service: Service, request: Request) -> Caller:
    if not service.settings.cds_clients:
        return await key_holder(service, request)
    from zcor.app.api.ehr.clients import cds_client  # Only now, since its cryptography slows the start.

    return await cds_client(service, request)


def check_settings(service: Service) -> None:
    if service.settings.cds_clients:
        from zcor.app.api.ehr.clients import key_sets

        key_sets(service)
    if (default := service.models.ready(RISK.name, None)) is not None:
        _horizon(service, default.model)


router = APIRouter(prefix="/cds-services", tags=["cds-hooks"])
ClientCall = Annotated[Call, Depends(Authenticated(_identify))]

_PATIENT, *_CONDITIONS = example_resources()
_CALL = {
    "hook": "patient-view",
    "hookInstance": "5b0e8a52-7c1d-4f3a-9e46-0d2c8b7a61f4",
    "context": {"userId": "Practitioner/d1", "patientId": "p1"},
    "prefetch": {
        "patient": _PATIENT,
        "conditions": example_bundle(_CONDITIONS),
        "encounters": example_bundle([]),
        "medications": example_bundle([]),
    },
}
_FEEDBACK = {
    "card": "0f6c2d1e-93ab-4c57-8e10-7a5b3d9f2c48",
    "outcome": "overridden",
    "outcomeTimestamp": "2025-03-04T10:15:00Z",
}


@router.get("")
async def discovery(call: ClientCall, model: RiskModel) -> dict[str, Any]:
    """The one service offered, and what it asks the EHR to prefetch."""
    service = {
        "hook": "patient-view",
        "id": SERVICE_ID,
        "title": "Dementia risk screen",
        "description": "Shows clinicians a card when the record flags a raised risk. Not a diagnosis.",
        "prefetch": templates(model.model.model.target),
        "usageRequirements": "Needs every page of each prefetch, or an allow-listed FHIR server.",
    }
    return {"services": [service]}


@router.post(
    f"/{SERVICE_ID}",
    openapi_extra=json_body(HookCall, _CALL),
    responses=errors({412: "Part of the history is missing and cannot be fetched"}, OUTCOME),
)
async def patient_view(call: ClientCall, as_of: AsOf, body: Body, model: RiskModel) -> Response:
    """One card for a flagged patient, shown only to a clinician; otherwise none."""
    scorer, snomed = model.model, call.service.settings.snomed_map
    horizon, answer, tally = _horizon(call.service, scorer), None, None
    hook, links = await call.compute(_read_hook, body, scorer.model.target)
    if hook.context.user_is_clinician:
        fetched = await fetch_missing(call, hook, links)
        answer, tally = await call.compute(_screen, scorer, body, fetched, as_of, snomed)
    shown = {"cards": cards(answer, horizon, call.id) if answer else []}
    recorded = {**shown, "user": hook.context.user_id, "hook_instance": hook.hook_instance, "answer": answer}
    return await call.respond(reply(shown, hook.context.patient_id, recorded, tally), model)


@located_errors(partial_status=412)
def _read_hook(body: bytes, target: Target) -> tuple[HookCall, dict[str, str | None]]:
    """The call with only the keys of its prefetch, which can be large, and the links left to fetch."""
    hook = parse_message(HookCall, body)
    links = missing_links(hook, target) if hook.context.user_is_clinician else {}
    return hook.model_copy(update={"prefetch": dict.fromkeys(links.keys() & (hook.prefetch or {}))}), links


@located_errors(partial_status=412)
def _screen(
    scorer: Scorer, body: bytes, fetched: dict[str, list[bytes]], as_of: date, snomed: Path | None
) -> tuple[RiskAnswer | None, Tally | None]:
    hook = parse_message(HookCall, body)
    found = {key: joined(hook, key, pages) for key, pages in fetched.items()}
    if found["patient"] is None:
        return None, None
    chart = read_searches(found, snomed_map(snomed), "prefetch")
    if chart.patient_id != hook.context.patient_id:
        raise FhirError("prefetch.patient.id", "differs from context.patientId")
    return screen(scorer, chart, as_of)


@router.post(f"/{SERVICE_ID}/feedback", openapi_extra=json_body(Feedback, {"feedback": [_FEEDBACK]}))
async def feedback(call: ClientCall, body: Body) -> Response:
    """What clinicians did with cards. Each item becomes an audit record, under the patient of its card."""
    if call.service.auditor is None:
        raise Problem(404, "feedback is stored with the audit, which is switched off")
    items = await call.compute(_read_feedback, body)
    patient_ids = await asyncio.to_thread(lambda: [_patient_of(call, card) for card, _ in items])
    return await call.respond(Reply(b"{}", patient_ids, [result for _, result in items]))


@located_errors(partial_status=422)
def _read_feedback(body: bytes) -> list[tuple[str, bytes]]:
    items = parse_message(Feedback, body).feedback
    return [
        (item.card, item.model_dump_json(by_alias=True, exclude_defaults=True).encode()) for item in items
    ]


def _patient_of(call: Call, card: str) -> str | None:
    records = read_records(call.service.database, call.caller, id=card.replace("-", "").lower())
    return next((record.patient_id for record in records), None)
