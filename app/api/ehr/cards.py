"""An answer as a CDS Hooks card."""

import re
from textwrap import shorten
from typing import Any
from uuid import UUID, uuid5

from zcor.app.api.ehr import screening
from zcor.models.risk.scores import RiskAnswer

LONGEST_SUMMARY = 139

_SUGGESTION = "Offer a cognitive assessment"
_OVERRIDE_REASONS = {
    "assessed": "Cognition was assessed recently",
    "declined": "The patient declines",
    "not-appropriate": "Not appropriate for this patient",
    "record-wrong": "The record is wrong or incomplete",
}
_MARKUP = re.compile(r"[\\`*_\[\]<>&~|]")


def cards(answer: RiskAnswer, horizon_years: int, audit_id: str) -> list[dict[str, Any]]:
    """One card if the patient is flagged at that horizon, else none. Its uuid is the audit record's id."""
    risk = next((risk for risk in answer["risk"] if risk["horizon_years"] == horizon_years), None)
    if risk is None or not risk["flagged"]:
        return []
    demo, outcome = answer["model"]["demo"], shorten(screening.outcome_name(answer), 40)
    chance = f"{screening.percent(risk['probability'])} " if "probability" in risk else ""
    summary = (
        f"Raised risk of {outcome}: {chance}{screening.within(horizon_years)}. A screen, not a diagnosis."
    )
    paragraphs = [
        *[screening.DEMO_WARNING] * demo,
        screening.risk_sentence(answer, risk),
        *screening.driver_sentences(answer),
        *(notice["message"] for notice in answer["notices"]),
        f"{screening.SCREEN_ONLY} It comes from {screening.model_name(answer)}, as of {answer['as_of']}.",
    ]
    card = {
        "uuid": str(UUID(audit_id)),
        "summary": f"{'DEMO. ' * demo}{summary}"[:LONGEST_SUMMARY],
        "detail": "\n\n".join(_MARKUP.sub(r"\\\g<0>", paragraph) for paragraph in paragraphs),
        "indicator": "info",
        "source": {"label": screening.model_name(answer)},
        "suggestions": [{"label": _SUGGESTION, "uuid": str(uuid5(UUID(audit_id), _SUGGESTION))}],
        "selectionBehavior": "at-most-one",
        "overrideReasons": [
            {"system": "urn:zcor:override-reason", "code": code, "display": display}
            for code, display in _OVERRIDE_REASONS.items()
        ],
    }
    return [card]
