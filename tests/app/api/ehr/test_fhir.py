import json
from pathlib import Path

import pytest
from fhir.resources.R4B.capabilitystatement import CapabilityStatement
from fhir.resources.R4B.operationoutcome import OperationOutcome
from fhir.resources.R4B.riskassessment import RiskAssessment

from tests.models.readers.fhir.builders import (
    SNOMED,
    bundle,
    concept,
    condition,
    encounter,
    patient,
    renderings,
    to,
    with_visits,
)

PREDICT = "/fhir/RiskAssessment/$predict"
EXAMPLES = Path(__file__).parents[4] / "examples"


def predict(server, body, **parameters):
    response = server.client.post(PREDICT, json=body, params={"as_of": "2021-01-01", **parameters})
    assert response.headers["content-type"] == "application/fhir+json"
    (RiskAssessment if response.is_success else OperationOutcome).model_validate(response.json())
    return response


def notes(response):
    return " ".join(note["text"] for note in response.json()["note"])


@pytest.fixture(scope="module")
def record():
    example = json.loads((EXAMPLES / "patient.json").read_text())
    return {field: example[field] for field in ("patient_id", "sex", "birth_date", "as_of", "diagnoses")}


@pytest.mark.parametrize("rendering", ["conditions", "encounters", "claims", "benefits"])
def test_the_assessment_is_the_plain_answer_as_a_percentage(server, record, rendering):
    body = with_visits(record) if rendering == "encounters" else record
    plain = server.client.post("/v1/score?explain=true", json=body).json()
    response = predict(server, bundle(*renderings(record)[rendering]))
    assessment = response.json()
    predictions = assessment["prediction"]
    assert [each["probabilityDecimal"] for each in predictions] == [
        100 * r["probability"] for r in plain["risk"]
    ]
    assert [each["whenPeriod"]["end"] for each in predictions] == ["2022-01-01", "2026-01-01"]
    assert assessment["subject"] == {"reference": f"Patient/{record['patient_id']}"}
    assert plain["model"]["version"] in assessment["method"]["text"]
    assert "simulated" in notes(response)
    reasons = plain["explanation"]["reasons"]
    assert reasons and "; ".join(reasons) in notes(response)
    [audited] = server.client.get(f"/v1/audit/{assessment['id']}").json()
    assert (audited["patient_id"], audited["result"]) == (record["patient_id"], assessment)


def test_the_example_is_scored(server):
    assert predict(server, json.loads((EXAMPLES / "bundle.json").read_text())).json()["status"] == "final"


SNOMED_ONLY = bundle(
    patient(), *(condition(concept("44054006", SNOMED), f"{year}-06-01") for year in (2019, 2020))
)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (SNOMED_ONLY, "insufficient_history", "without a SNOMED map"),
        (bundle(patient(), condition("G30.9")), "already_diagnosed", "G30.9"),
        (bundle(patient(deceasedBoolean=True)), "deceased", "died"),
        (bundle(patient(gender="other")), "outside_population", "sex"),
    ],
)
def test_a_withheld_risk_has_its_reason_and_no_prediction(server, body, status, cause):
    response = predict(server, body)
    assert "prediction" not in response.json()
    assert (response.json()["status"], response.json()["meta"]["tag"][0]["code"]) == ("cancelled", status)
    assert cause in notes(response)


def test_a_sites_map_translates_snomed(serve, trained_store, tmp_path):
    (tmp_path / "map.csv").write_text("snomed,icd10\n44054006,E11.9\n")
    server = serve(trained_store, snomed_map=tmp_path / "map.csv")
    in_icd = bundle(patient(), condition("E11.9", "2019-06-01"), condition("E11.9", "2020-06-01"))
    assert predict(server, SNOMED_ONLY).json()["prediction"] == predict(server, in_icd).json()["prediction"]


@pytest.mark.parametrize(
    ("body", "parameters", "status", "cause"),
    [
        (bundle(patient(), condition("I10", ["MARKER"])), {}, 422, "Bundle.entry[1].resource.recordedDate"),
        (bundle(patient(birthDate="2022-01-01")), {}, 422, "after as_of"),
        (bundle(patient()), {"as_of": "MARKER"}, 422, "as_of: Input should be a valid date"),
        (bundle(patient()), {"as_of": "9999-12-31"}, 422, "as_of must be a date"),
        (bundle(patient()), {"asof": "2020-01-01"}, 422, "unknown query parameter"),
        (bundle(patient()), {"model": "none"}, 404, "no model of that name"),
    ],
)
def test_an_error_is_an_operation_outcome(server, body, parameters, status, cause):
    response = predict(server, body, **parameters)
    assert response.status_code == status
    assert cause in response.json()["issue"][0]["diagnostics"]
    assert "MARKER" not in response.text


def test_metadata_offers_the_operation(server):
    statement = CapabilityStatement.model_validate(server.client.get("/fhir/metadata").json())
    assert statement.fhirVersion == "4.0.1"
    assert statement.rest[0].resource[0].operation[0].name == statement.contained[0].code == "predict"
    assert server.client.get("/fhir/Patient").json()["issue"][0]["code"] == "not-found"


def test_every_published_sample_gives_a_result_or_its_cause(server, reference_data):
    expected = {
        "ExplanationOfBenefit-Carrier": "exactly one Patient",
        "claimFissRead": "outside_population",
        "eobByPatientIdAll": "exactly one Patient",
        "eob_read_carrier_v2": "exactly one Patient",
        "eob_read_in_pt_v2": "exactly one Patient",
        "eob_search_v1": "one page of a search",
        "Adrian111_Wunsch504": "prefetch.patient is missing",
        "missing_prefetch_keys_invocation": "prefetch.patient is missing",
        "null_prefetch_values_invocation": "prefetch.patient is missing",
        "qa_patient": "outside_population",
        "Bundle-bundle-references": "exactly one Patient",
        "Claim-MED-00050": "insufficient_history",
        "RiskAssessment-genetic": "exactly one Patient",
    }
    for path in (reference_data / "fhir").glob("*/*.json"):
        body = json.loads(path.read_text())
        # This server lists no FHIR server, so the samples' addresses are never called.
        hooked = "hook" in body and server.client.post("/cds-services/dementia-risk", json=body)
        assert expected.pop(path.stem) in (hooked or predict(server, body)).text, path.name
    assert not expected


def parameters(body, **options):
    valued = [{"name": name, "valueString": value} for name, value in options.items()]
    return {"resourceType": "Parameters", "parameter": [{"name": "bundle", "resource": body}, *valued]}


def test_parameters_give_what_the_bundle_and_query_give(server, record):
    body = bundle(*renderings(record)["conditions"])
    plain = predict(server, body).json()
    model = plain["method"]["text"].split()[2]
    called = server.client.post(PREDICT, json=parameters(body, as_of="2021-01-01", model=model)).json()
    assert called | {"id": plain["id"]} == plain
    assert predict(server, parameters(body, model="absent")).status_code == 404


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"as_of": "2020-01-01"}, "differs"),
        ({"as_of": "2021"}, "must be a date"),
        ({"asof": "x"}, "should hold"),
    ],
)
def test_a_parameter_is_never_ignored(server, options, cause):
    response = predict(server, parameters(bundle(patient()), **options))
    assert (response.status_code, cause in response.text) == (422, True)


def test_a_retired_patient_gets_no_risk_and_the_reason(server, record):
    person, *conditions = renderings(record)["conditions"]
    link = {"type": "replaced-by", "other": {"reference": "Patient/other"}}
    response = predict(server, bundle(person | {"link": [link]}, *conditions))
    assert (response.json()["status"], "prediction" in response.json()) == ("cancelled", False)
    assert "merged into another" in notes(response)


def said(code, display):
    return {"coding": [{"system": SNOMED, "code": code, "display": display}]}


@pytest.mark.parametrize(
    ("resource", "withheld"),
    [
        (condition(concept("52448006", SNOMED), "2017-05-05"), True),
        (condition(said("1", "Senile dementia"), "2017-05-05"), True),
        (condition({"text": "Seen for " + "x " * 200 + "and Alzheimer's disease"}), True),
        (condition(concept("G30.9", "urn:oid:1.2.3"), "2017-05-05"), True),
        (encounter("v", "2020-05-05", reasonCode=[{"text": "Dementia follow-up"}]), True),
        (encounter("v", "2020-05-05", reasonReference=[to("Condition/x") | {"display": "Dementia"}]), True),
        (condition({"text": "Family history of dementia"}, "2017-05-05"), False),
        (condition(said("52448006", "Dementia"), "2017-05-05", verificationStatus=concept("refuted")), False),
        (condition(said("52448006", "Dementia"), "2022-05-05"), False),
        (encounter("v", "2020-05-05", reasonCode=[{"text": f"Refill {n}"} for n in range(99)]), False),
    ],
)
def test_what_is_unread_and_may_be_the_target_withholds_the_risk(server, record, resource, withheld):
    resources = renderings(record | {"patient_id": "p"})["conditions"]
    assert ("prediction" not in predict(server, bundle(*resources, resource)).json()) == withheld
