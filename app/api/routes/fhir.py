"""FHIR R4: a patient's Bundle in, a RiskAssessment out."""

from datetime import date
from importlib.metadata import version

from fastapi import Request, Response

from zcor.app.api.access import public
from zcor.app.api.answers import encode, respond
from zcor.app.api.bodies import parsed, read_body
from zcor.app.api.calls import call_of, compute, pick
from zcor.app.api.ehr.assessment import Resource, capability_statement, risk_assessment
from zcor.app.api.ehr.outcomes import FHIR_JSON, OUTCOME_SCHEMA, operation_outcome, resource_schema
from zcor.app.api.ehr.screening import PARAMETERS, as_of_day, located_errors, screen, snomed_map
from zcor.app.api.routing import Router
from zcor.app.api.scoring import RISK
from zcor.models.readers.fhir.bundle import read_bundle
from zcor.models.risk.scorer import Scorer

router = Router(
    prefix="/fhir",
    tags=["fhir"],
    render=operation_outcome,
    problem_schema=OUTCOME_SCHEMA,
    cors=True,
    kinds=[RISK],
    start=lambda service: snomed_map(service.settings.snomed_map),
)
metadata_router = Router(
    tags=["fhir"], authenticate=public, render=operation_outcome, problem_schema=OUTCOME_SCHEMA, cors=True
)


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


def _gives(kind: str) -> dict[int | str, Resource]:
    return {200: {"content": {FHIR_JSON: {"schema": resource_schema(kind)}}}}


_BUNDLE = {"schema": resource_schema("Bundle"), "example": example_bundle(example_resources())}


@router.post(
    "/RiskAssessment/$predict",
    response_class=Response,
    responses=_gives("RiskAssessment"),
    openapi_extra={
        "requestBody": {"required": True, "content": {FHIR_JSON: _BUNDLE}},
        "parameters": PARAMETERS,
    },
)
async def predict(request: Request) -> Response:
    """One Patient, with Conditions and their Encounters, or Claims or ExplanationOfBenefits."""
    as_of, body, loaded = as_of_day(request), await read_body(request), await pick(request, RISK)
    patient_id, assessment = await compute(request, len(body), _assess, request, loaded.model, body, as_of)
    return await respond(
        request, body, assessment, patient_id=patient_id, model=loaded.artifact, media_type=FHIR_JSON
    )


def _assess(request: Request, scorer: Scorer, body: bytes, as_of: date) -> tuple[str, Resource]:
    call = call_of(request)
    with located_errors(partial_status=422):
        chart = read_bundle(parsed(body), snomed_map(call.service.settings.snomed_map))
    answer = screen(request, scorer, chart, as_of)
    return answer["patient_id"], risk_assessment(answer, chart.subject, call.id)


@metadata_router.get("/fhir/metadata", response_class=Response, responses=_gives("CapabilityStatement"))
async def metadata(request: Request) -> Response:
    """What this FHIR endpoint offers."""
    return Response(encode(capability_statement(version("zcor"))), media_type=FHIR_JSON)
