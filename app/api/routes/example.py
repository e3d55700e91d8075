"""A made-up patient's card and panel, for seeing them without an EHR. Neither is audited."""

from datetime import date
from typing import Any

from fastapi import APIRouter, Response

from zcor.app.api.dependencies import KeyedCall, Reply, RiskModels
from zcor.app.api.ehr import example, panel
from zcor.app.api.ehr.cards import cards, horizon_of
from zcor.app.api.ehr.screening import screen
from zcor.app.api.routes.page import PAGE_POLICY, document, framed_view
from zcor.models.readers.fhir.bundle import read_bundle

router = APIRouter(prefix="/example", include_in_schema=False)


@router.get("/chart")
def chart() -> Response:
    return document("chart.html", f"{PAGE_POLICY}; frame-src 'self'")


@router.get("/view")
def view() -> Response:
    return framed_view("'self'")


@router.get("/cards")
async def read_cards(call: KeyedCall, models: RiskModels) -> dict[str, Any]:
    scorer, settings = models[0].model, call.service.settings
    answer, _ = await call.compute(screen, scorer, read_bundle(example.chart(), {}), date.today())
    return {"cards": cards(settings, scorer.model.target, answer, horizon_of(settings, scorer), call.id)}


@router.get("/panel")
async def read_panel(call: KeyedCall, models: RiskModels) -> Response:
    members = panel.members_of(models)
    content, _ = await call.compute(
        panel.screen_panel, members, read_bundle(example.chart(), {}), date.today()
    )
    return await call.respond(Reply(content))
