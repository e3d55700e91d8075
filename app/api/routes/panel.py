"""One patient's risk under every active model."""

from collections.abc import Iterable
from datetime import date

from fastapi import APIRouter, Response

from zcor.app.api.dependencies import Body, KeyedCall, Reply, RiskModels, encode
from zcor.app.api.drift import Tally
from zcor.app.api.grouping import score_body
from zcor.app.api.problems import Problem
from zcor.app.api.routes.score import Explain
from zcor.app.api.schemas import PATIENT_BODY
from zcor.models.records.histories import to_day
from zcor.models.records.requests import PatientRecord, from_records
from zcor.models.risk.panel import PanelAnswer, score_panel
from zcor.models.risk.scorer import Scorer

router = APIRouter(tags=["risk"])


@router.post("/v1/panel", response_model=PanelAnswer, openapi_extra=PATIENT_BODY)
async def panel(call: KeyedCall, body: Body, models: RiskModels, explain: Explain = False) -> Response:
    """What `/v1/score` answers under each active risk model, the default first. The entropies come once."""
    answer = await score_body(call, _panels, tuple(each.model for each in models), explain)
    results = answer["results"]
    if results[0]["status"] == "invalid":
        raise Problem(422, results[0]["notices"][0]["message"])
    measures = {"entropy": answer["entropy"], "predictability": answer["predictability"]}
    replies = [Reply(b"", [answer["patient_id"]], [encode({**each, **measures})]) for each in results]
    return await call.respond_for_each(encode(answer), replies, models)


def _panels(
    scorers: tuple[Scorer, ...], records: Iterable[PatientRecord], explain: bool
) -> tuple[list[PanelAnswer], dict[str, Tally]]:
    scored = score_panel(scorers, from_records(records, to_day(date.today())), explain)
    by_model = zip(scorers, scored.by_model, strict=True)
    return scored.panels(), {scorer.artifact.reference: Tally().add(scores) for scorer, scores in by_model}
