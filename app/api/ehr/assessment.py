"""An answer as a FHIR R4 RiskAssessment, and the CapabilityStatement that offers it."""

from datetime import date, timedelta
from typing import Any

from zcor.app.api.ehr import screening
from zcor.app.api.problems import FHIR_JSON
from zcor.models.risk.scores import HorizonRisk, RiskAnswer
from zcor.models.risk.study import horizon_days

Resource = dict[str, Any]

_TEST_DATA = {"system": "http://terminology.hl7.org/CodeSystem/v3-ActReason", "code": "HTEST"}
_HIGH = {"system": "http://terminology.hl7.org/CodeSystem/risk-probability", "code": "high"}


def risk_assessment(outcome: str, answer: RiskAnswer, subject: Resource, audit_id: str) -> Resource:
    """A withheld risk is `cancelled` and has no prediction, so that nobody can read it as a low one."""
    status, demo = answer["status"], answer["model"]["demo"]
    notes = [screening.DEMO_WARNING] * demo
    notes.append(screening.SCREEN_ONLY if answer["risk"] else f"No risk is given: {status}.")
    notes += [*screening.driver_sentences(answer), *(notice["message"] for notice in answer["notices"])]
    assessment: Resource = {
        "resourceType": "RiskAssessment",
        "id": audit_id,
        "meta": {"tag": [{"system": "urn:zcor:status", "code": status}]},
        "status": "final" if answer["risk"] else "cancelled",
        "method": {"text": screening.model_name(answer)},
        "subject": subject,
        "occurrenceDateTime": answer["as_of"],
        "note": [{"text": note} for note in notes],
    }
    if demo:
        assessment["meta"]["security"] = [_TEST_DATA]
    if answer["risk"]:
        assessment["prediction"] = [_prediction(outcome, answer, risk) for risk in answer["risk"]]
    return assessment


def _prediction(outcome: str, answer: RiskAnswer, risk: HorizonRisk) -> Resource:
    as_of = date.fromisoformat(str(answer["as_of"]))
    end = as_of + timedelta(max(1, horizon_days(risk["horizon_years"])))
    flag = {"coding": [_HIGH], "text": "Flagged"} if risk["flagged"] else {"text": "Not flagged"}
    prediction: Resource = {
        "outcome": {"text": f"First diagnosis of {outcome}"},
        "qualitativeRisk": flag,
        "whenPeriod": {"start": (as_of + timedelta(1)).isoformat(), "end": end.isoformat()},
        "rationale": screening.risk_sentence(outcome, risk),
    }
    if "probability" in risk:
        prediction["probabilityDecimal"] = 100 * risk["probability"]  # FHIR defines it as a percentage.
        if risk["reference_probability"]:
            prediction["relativeRisk"] = risk["probability"] / risk["reference_probability"]
    return prediction


def capability_statement(version: str) -> Resource:
    parameters = [("bundle", "in", 1, "Bundle"), ("as_of", "in", 0, "date"), ("model", "in", 0, "string")]
    predict = {
        "resourceType": "OperationDefinition",
        "id": "predict",
        "name": "Predict",
        "status": "active",
        "kind": "operation",
        "description": "Post Parameters, or one patient's Bundle with the other parameters in the query.",
        "code": "predict",
        "resource": ["RiskAssessment"],
        "system": False,
        "type": True,
        "instance": False,
        "parameter": [
            {"name": name, "use": use, "min": least, "max": "1", "type": kind}
            for name, use, least, kind in [*parameters, ("return", "out", 1, "RiskAssessment")]
        ],
    }
    offered = {"type": "RiskAssessment", "operation": [{"name": "predict", "definition": "#predict"}]}
    return {
        "resourceType": "CapabilityStatement",
        "contained": [predict],
        "status": "active",
        "date": date.today().isoformat(),
        "kind": "instance",
        "software": {"name": "zcor", "version": version},
        "implementation": {"description": "Risk of disease, from the health record. It stores no resources."},
        "fhirVersion": "4.0.1",
        "format": ["json", FHIR_JSON],
        "rest": [{"mode": "server", "resource": [offered]}],
    }
