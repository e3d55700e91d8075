"""FHIR R4: a patient's Bundle in, a RiskAssessment out."""

from datetime import date
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, Response

from zcor.app.api.dependencies import (
    Body,
    KeyedCall,
    Reply,
    RiskModel,
    encode,
    reply,
)
from zcor.app.api.ehr.assessment import Resource, capability_statement, risk_assessment
from zcor.app.api.ehr.screening import AsOf, located_errors, screen, snomed_map
from zcor.app.api.problems import FHIR_JSON
from zcor.app.api.schemas import fhir_content
from zcor.models.readers.fhir.bundle import read_bundle
from zcor.models.records.parsing import load_json
from zcor.models.risk.scorer import Scorer

router = APIRouter(prefix="/fhir", tags=["fhir"])


def example_resources() -> list[Resource]:
    """A patient with recent diagnoses, so that the example is scored on whatever day it is tried."""
    code = {"coding": [{"system": "http://hl7.org/fhir/sid/icd-10-cm", "code": "I10"}]}
    condition = {"resourceType": "Condition", "subject": {"reference": "Patient/p1"}, "code": code}
    return [
        {"resourceType": "Patient", "id": "p1", "gender": "female", "birthDate": "1947-12-21"},
        *({**condition, "recordedDate": f"{date.today().year - back}-01-01"} for back in range(3)),
    ]


def example_bundle(resources: list[Resource]) -> Resource:
    return {
        "resourceType": "Bundle",
        "type": "collection",
        "entry": [{"resource": each} for each in resources],
    }


_BODY = {"required": True, **fhir_content("Bundle", example=example_bundle(example_resources()))}


@router.post(
    "/RiskAssessment/$predict",
    response_class=Response,
    responses={200: fhir_content("RiskAssessment")},
    openapi_extra={"requestBody": _BODY},
)
async def predict(call: KeyedCall, as_of: AsOf, body: Body, model: RiskModel) -> Response:
    """One Patient, with Conditions and their Encounters, or Claims or ExplanationOfBenefits."""
    assessed = await call.compute(
        _assess, model.model, body, as_of, call.service.settings.snomed_map, call.id
    )
    return await call.respond(assessed, model, FHIR_JSON)


def _assess(scorer: Scorer, body: bytes, as_of: date, snomed: Path | None, audit_id: str) -> Reply:
    with located_errors(partial_status=422):
        chart = read_bundle(load_json(body), snomed_map(snomed))
    answer, tally = screen(scorer, chart, as_of)
    return reply(risk_assessment(answer, chart.subject, audit_id), answer["patient_id"], tally=tally)


@router.get("/metadata", response_class=Response, responses={200: fhir_content("CapabilityStatement")})
async def metadata() -> Response:
    """What this FHIR endpoint offers."""
    return Response(encode(capability_statement(version("zcor"))), media_type=FHIR_JSON)
