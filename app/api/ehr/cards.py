"""An answer as a CDS Hooks card."""

import re
from textwrap import shorten
from typing import Any
from uuid import UUID, uuid5

from zcor.app.api.ehr import screening
from zcor.app.settings import Settings
from zcor.models.errors import InputError
from zcor.models.icd.targets import Target
from zcor.models.risk.scorer import Scorer
from zcor.models.risk.scores import RiskAnswer

LONGEST_SUMMARY = 139

_DRAFT_ORDER = {"resourceType": "ServiceRequest", "status": "draft", "intent": "proposal"}
_MARKUP = re.compile(r"[\\`*_\[\]<>&~|]")


def horizon_of(settings: Settings, scorer: Scorer, is_default: bool = True) -> int:
    """The setting is for the default model. Another that lacks that horizon takes its first."""
    chosen, offered = settings.cds_horizon_years, scorer.model.horizons
    if is_default and chosen is not None and chosen not in offered:
        raise InputError(f"ZCOR_CDS_HORIZON_YEARS is {chosen}, but the model's horizons are {list(offered)}")
    return chosen if chosen is not None and chosen in offered else offered[0]


def cards(
    settings: Settings,
    target: Target,
    answer: RiskAnswer,
    horizon_years: int,
    audit_id: str,
    encounter_id: str | None = None,
) -> list[dict[str, Any]]:
    """One card if the patient is flagged at that horizon, else none. Its uuid is the audit record's id."""
    risk = next((risk for risk in answer["risk"] if risk["horizon_years"] == horizon_years), None)
    if risk is None or not risk["flagged"]:
        return []
    demo, outcome = answer["model"]["demo"], shorten(target.title, 40)
    chance = f"{screening.percent(risk['probability'])} " if "probability" in risk else ""
    summary = (
        f"Raised risk of {outcome}: {chance}{screening.within(horizon_years)}. A screen, not a diagnosis."
    )
    paragraphs = [
        *[screening.DEMO_WARNING] * demo,
        *screening.driver_sentences(answer),
        screening.risk_sentence(target.title, risk),
        *(notice["message"] for notice in answer["notices"]),
        f"{screening.SCREEN_ONLY} It comes from {screening.model_name(answer)}, as of {answer['as_of']}.",
    ]
    suggestion: dict[str, Any] = {
        "label": target.suggestion,
        "uuid": str(uuid5(UUID(audit_id), target.suggestion)),
    }
    if order := settings.cds_orders.get(answer["model"]["name"]):
        resource = {**_DRAFT_ORDER, **order, "subject": {"reference": f"Patient/{answer['patient_id']}"}}
        if encounter_id:
            resource["encounter"] = {"reference": f"Encounter/{encounter_id}"}
        suggestion["actions"] = [{"type": "create", "description": target.suggestion, "resource": resource}]
    card: dict[str, Any] = {
        "uuid": str(UUID(audit_id)),
        "summary": f"{'DEMO. ' * demo}{summary}"[:LONGEST_SUMMARY],
        "detail": "\n\n".join(_MARKUP.sub(r"\\\g<0>", paragraph) for paragraph in paragraphs),
        "indicator": "info",
        "source": {"label": screening.model_name(answer)},
        "suggestions": [suggestion],
        "selectionBehavior": "at-most-one",
        "overrideReasons": [
            {"system": "urn:zcor:override-reason", "code": code, "display": display}
            for code, display in target.override_reasons.items()
        ],
    }
    if settings.smart_issuers:
        launch = f"{settings.public_url}/smart/launch"
        card["links"] = [{"label": "Open the risk screen", "url": launch, "type": "smart"}]
    return [card]
