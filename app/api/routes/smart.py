"""SMART App Launch 2: the view that an EHR opens from the chart. It is off until a site lists its issuers."""

from datetime import date
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field, TypeAdapter

from zcor.app.api.access import bearer_token
from zcor.app.api.bodies import stream_body
from zcor.app.api.dependencies import PublicCall, Reply, all_risk_models, risk_models
from zcor.app.api.ehr import panel
from zcor.app.api.ehr.prefetch import OPTIONAL, FhirServer, chart_from, fetch_pages, missing_links, templates
from zcor.app.api.ehr.screening import located_errors
from zcor.app.api.ehr.smart import launch
from zcor.app.api.ehr.smart.sealed import Session, seal, unseal
from zcor.app.api.problems import Problem
from zcor.app.api.routes.page import framed_view
from zcor.app.api.service import Service
from zcor.app.database.keys import Caller
from zcor.app.settings import origin_of
from zcor.models.records.parsing import validated

router = APIRouter(prefix="/smart", include_in_schema=False)

BODY_BYTES = 32_000
Text = Annotated[str, Field(min_length=1)]


class Launch(BaseModel):
    iss: Text
    launch: Text


class Callback(BaseModel):
    state: Text
    code: Text
    pending: Text


@router.get("/launch")
@router.get("/callback")
def view(call: PublicCall) -> Response:
    issuers = call.service.settings.smart_issuers
    ancestors = [each for issuer, known in issuers.items() for each in known.frame_ancestors or [issuer]]
    return framed_view(" ".join(dict.fromkeys(map(origin_of, ancestors))))


@router.post("/authorize")
async def authorize(call: PublicCall, request: Request) -> dict[str, str]:
    given = await _parsed(Launch, request)
    return await launch.begin(call.service.settings, given.iss, given.launch, _queries(call.service))


@router.post("/session")
async def start_session(call: PublicCall, request: Request) -> dict[str, str]:
    given, service = await _parsed(Callback, request), call.service
    session = await launch.finish(service, given.pending, given.state, given.code, _queries(service))
    return {"session": seal(service.settings, session)}


@router.get("/panel")
async def read_panel(call: PublicCall, request: Request) -> Response:
    service, settings = call.service, call.service.settings
    if (session := unseal(settings, Session, bearer_token(request))) is None:
        raise Problem(401, f"This session has ended. {launch.AGAIN}")
    call.caller = Caller(f"smart:{session.user}")
    if request.query_params:
        raise Problem(403, "A session shows only the patient whose chart it was opened from.")
    models, server = await all_risk_models(request), FhirServer(session.issuer, session.access_token)
    queries = _queries(service)
    granted = {key: query for key, query in queries.items() if key not in OPTIONAL or key in session.granted}
    try:
        pages = await fetch_pages(call, server, missing_links(granted, session.patient, {}))
        members = panel.members_of(models)
        content, replies = await call.compute(
            _screen, members, pages, queries, session.patient, settings.snomed_map
        )
    except Problem as problem:
        if problem.status != 412:
            raise
        detail = (
            f"The health record did not give this patient's whole chart, so no risk is shown ({problem})."
        )
        raise Problem(502, detail) from None
    return await call.respond_for_each(content, replies, models)


async def _parsed(kind: type[launch.Message], request: Request) -> launch.Message:
    """Anyone may call these routes, so their bodies are held to a small size."""
    return validated(TypeAdapter(kind), b"".join([piece async for piece in stream_body(request, BODY_BYTES)]))


def _queries(service: Service) -> dict[str, str]:
    return templates(service.settings, [each.model.model for each in risk_models(service)])


@located_errors(partial_status=412)
def _screen(
    members: list[panel.Member],
    pages: dict[str, list[bytes]],
    queries: dict[str, str],
    patient_id: str,
    snomed: Path | None,
) -> tuple[bytes, list[Reply]]:
    return panel.screen_panel(members, chart_from({}, pages, queries, patient_id, snomed), date.today())
