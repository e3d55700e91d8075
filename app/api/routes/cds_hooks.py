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
    ModelName,
    Reply,
    model_of,
    reply,
    risk_models,
)
from zcor.app.api.drift import Tally
from zcor.app.api.ehr import example
from zcor.app.api.ehr.cards import cards, horizon_of
from zcor.app.api.ehr.messages import Feedback, HookCall, is_clinician, parse_message
from zcor.app.api.ehr.prefetch import FhirServer, chart_from, fetch_pages, missing_links, templates
from zcor.app.api.ehr.screening import AsOf, located_errors, screen
from zcor.app.api.ehr.services import services
from zcor.app.api.problems import Problem
from zcor.app.api.registry import Loaded
from zcor.app.api.schemas import OUTCOME, errors, json_body
from zcor.app.api.service import Service
from zcor.app.database.audit import read_records
from zcor.app.database.keys import Caller
from zcor.models.errors import InputError
from zcor.models.icd.target_files import DEFAULT_TARGET, load_target
from zcor.models.risk.scorer import Scorer
from zcor.models.risk.scores import RiskAnswer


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
        horizon_of(service.settings, default.model)
    if unknown := service.settings.cds_orders.keys() - service.models.store.names(RISK.name):
        raise InputError(f"ZCOR_CDS_ORDERS: the store has no risk model named {min(unknown)}")


router = APIRouter(prefix="/cds-services", tags=["cds-hooks"])
ClientCall = Annotated[Call, Depends(Authenticated(_identify))]

DOCUMENTED = str(load_target(DEFAULT_TARGET).service)
"""The service that the OpenAPI document shows, and whose id the audit keeps in its route."""

_FEEDBACK = {
    "card": "0f6c2d1e-93ab-4c57-8e10-7a5b3d9f2c48",
    "outcome": "overridden",
    "outcomeTimestamp": "2025-03-04T10:15:00Z",
}


@router.get("")
async def discovery(call: ClientCall, model: ModelName = None) -> dict[str, Any]:
    """A service for each risk model, or for the one named, and what each asks the EHR to prefetch."""
    offered = services(risk_models(call.service))
    if model is not None:
        named = await model_of(RISK)(call.request, model)
        name = named.artifact.manifest.name
        offered = {id: named for id, each in offered.items() if each.artifact.manifest.name == name}
    return {"services": [_described(call.service, id, each) for id, each in offered.items()]}


def _described(service: Service, id: str, model: Loaded[Scorer]) -> dict[str, Any]:
    target, name = model.model.model.target, model.artifact.manifest.name
    return {
        "hook": "patient-view",
        "id": id,
        "title": f"{target.title[0].upper()}{target.title[1:]} risk screen",
        "description": f"Shows clinicians a card when the model {name} flags a raised risk. Not a diagnosis.",
        "prefetch": templates(service.settings, [model.model.model]),
        "usageRequirements": "Needs every page of each prefetch, or an allow-listed FHIR server.",
    }


async def _model_of_service(request: Request, model: ModelName = None) -> Loaded[Scorer]:
    """`NAME-risk` goes on working where discovery lists the model under another id."""
    id, models = request.path_params.get("service", DOCUMENTED), risk_models(request.scope["zcor"].service)
    found = ({f"{each.artifact.manifest.name}-risk": each for each in models} | services(models)).get(id)
    if model is not None and (found or id == DOCUMENTED):
        return await model_of(RISK)(request, model)
    if found is None:
        raise Problem(404, "no model has that service id; GET /cds-services lists them")
    return found


ServiceModel = Annotated[Loaded[Scorer], Depends(_model_of_service)]


@router.post("/{service}", include_in_schema=False)
@router.post(
    f"/{DOCUMENTED}",
    openapi_extra=json_body(HookCall, example.hook_call()),
    responses=errors({412: "Part of the history is missing and cannot be fetched"}, OUTCOME),
)
async def patient_view(call: ClientCall, as_of: AsOf, body: Body, model: ServiceModel) -> Response:
    """One card for a flagged patient, shown only to a clinician; otherwise none. Every service does this."""
    scorer, settings, answer, tally = model.model, call.service.settings, None, None
    target, is_default = scorer.model.target, model is call.service.models.ready(RISK.name, None)
    horizon, queries = horizon_of(settings, scorer, is_default), templates(settings, [scorer.model])
    hook, links = await call.compute(_read_hook, body, queries)
    if is_clinician(hook.context.user_id):
        url, authorization = (hook.fhir_server or "").rstrip("/"), hook.fhir_authorization
        token = authorization.access_token.get_secret_value() if authorization else None
        server = FhirServer(url if url in settings.cds_fhir_servers else None, token)
        pages = await fetch_pages(call, server, links, hook.prefetch or ())
        answer, tally = await call.compute(_screen, scorer, body, pages, queries, as_of, settings.snomed_map)
    encounter = hook.context.encounter_id
    shown = {"cards": cards(settings, target, answer, horizon, call.id, encounter) if answer else []}
    recorded = {**shown, "user": hook.context.user_id, "hook_instance": hook.hook_instance, "answer": answer}
    return await call.respond(reply(shown, hook.context.patient_id, recorded, tally), model)


@located_errors(partial_status=412)
def _read_hook(body: bytes, queries: dict[str, str]) -> tuple[HookCall, dict[str, str | None]]:
    """The call with only the keys of its prefetch, which can be large, and the links left to fetch."""
    hook = parse_message(HookCall, body)
    given, context = hook.prefetch or {}, hook.context
    links = missing_links(queries, context.patient_id, given) if is_clinician(context.user_id) else {}
    return hook.model_copy(update={"prefetch": dict.fromkeys(links.keys() & given)}), links


@located_errors(partial_status=412)
def _screen(
    scorer: Scorer,
    body: bytes,
    pages: dict[str, list[bytes]],
    queries: dict[str, str],
    as_of: date,
    snomed: Path | None,
) -> tuple[RiskAnswer, Tally]:
    hook = parse_message(HookCall, body)
    return screen(
        scorer, chart_from(hook.prefetch or {}, pages, queries, hook.context.patient_id, snomed), as_of
    )


@router.post("/{service}/feedback", include_in_schema=False)
@router.post(f"/{DOCUMENTED}/feedback", openapi_extra=json_body(Feedback, {"feedback": [_FEEDBACK]}))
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
