"""FHIR R4: a patient's Bundle in, a RiskAssessment out."""

from datetime import date
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, Response

from zcor.app.api.dependencies import (
    RISK,
    Body,
    KeyedCall,
    ModelName,
    Reply,
    encode,
    model_of,
    reply,
)
from zcor.app.api.ehr import example
from zcor.app.api.ehr.assessment import capability_statement, risk_assessment
from zcor.app.api.ehr.parameters import options_of
from zcor.app.api.ehr.screening import AsOf, located_errors, screen, snomed_map
from zcor.app.api.problems import FHIR_JSON, Problem
from zcor.app.api.schemas import fhir_content
from zcor.models.readers.fhir.bundle import read_bundle
from zcor.models.records.parsing import load_json
from zcor.models.risk.scorer import Scorer

router = APIRouter(prefix="/fhir", tags=["fhir"])


_BODY = {"required": True, **fhir_content("Bundle", example=example.chart())}


@router.post(
    "/RiskAssessment/$predict",
    response_class=Response,
    responses={200: fhir_content("RiskAssessment")},
    openapi_extra={"requestBody": _BODY},
)
async def predict(call: KeyedCall, as_of: AsOf, body: Body, model: ModelName = None) -> Response:
    """One Patient, with Conditions and their Encounters, or Claims or ExplanationOfBenefits.

    The body is a Bundle, or Parameters that hold it and perhaps `as_of` and `model`.
    """
    options = await call.compute(_options, body) if b'"Parameters"' in body else {}
    for name, value in options.items():
        if call.request.query_params.get(name, value) != value:
            raise Problem(422, f"{name} differs between the query and the Parameters")
    as_of = date.fromisoformat(options["as_of"]) if "as_of" in options else as_of
    loaded = await model_of(RISK)(call.request, options.get("model", model))
    snomed = call.service.settings.snomed_map
    assessed = await call.compute(_assess, loaded.model, body, list(options), as_of, snomed, call.id)
    return await call.respond(assessed, loaded, FHIR_JSON)


@located_errors(partial_status=422)
def _options(body: bytes) -> dict[str, str]:
    return options_of(load_json(body))


def _assess(
    scorer: Scorer, body: bytes, options: list[str], as_of: date, snomed: Path | None, audit_id: str
) -> Reply:
    with located_errors(partial_status=422):
        chart = read_bundle(load_json(body), snomed_map(snomed), options)
    answer, tally = screen(scorer, chart, as_of)
    assessment = risk_assessment(scorer.model.target.title, answer, chart.subject, audit_id)
    return reply(assessment, answer["patient_id"], tally=tally)


@router.get("/metadata", response_class=Response, responses={200: fhir_content("CapabilityStatement")})
async def metadata() -> Response:
    """What this FHIR endpoint offers."""
    return Response(encode(capability_statement(version("zcor"))), media_type=FHIR_JSON)
