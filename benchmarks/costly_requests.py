"""The costliest requests known for each route, within the stated limits, and the status that each gets."""

from collections.abc import Callable
from datetime import date, timedelta
from gzip import compress
from typing import Any, NamedTuple

from orjson import dumps

ICD10 = "http://hl7.org/fhir/sid/icd-10-cm"
FHIR, CDS, BATCH = "/fhir/RiskAssessment/$predict", "/cds-services/dementia-risk", "/v1/score/batch"
CONCEPTS, STAY = "/v1/notes/concepts", "/v1/notes/phenotype"
CODES = [f"{letter}{number}" for letter in "EIJKM" for number in range(10, 70)]
PERSON = {"resourceType": "Patient", "id": "p", "gender": "female", "birthDate": "1940-01-01"}


class Case(NamedTuple):
    path: str
    body: Callable[[], Any]
    statuses: tuple[int, ...] = (200,)
    gzip: bool = False

    def content(self) -> bytes:
        body = self.body()
        return body if isinstance(body, bytes) else dumps(body)


def day(place: int) -> str:
    return str(date(2021, 1, 1) - timedelta(place % 3650))


def patient(diagnoses: int, prescriptions: int = 0) -> dict[str, Any]:
    return {
        "patient_id": "p",
        "sex": "F",
        "birth_date": "1940-01-01",
        "as_of": "2021-01-01",
        "diagnoses": [{"date": day(37 * n), "code": CODES[n % 293]} for n in range(diagnoses)],
        "prescriptions": [{"date": day(n), "drug": f"drug {n}"} for n in range(prescriptions)],
    }


def fullest(body: dict[str, Any]) -> dict[str, Any]:
    """With every optional field, and text that brings the body near 32 MB."""
    return body | {
        "diagnoses": [each | {"system": "icd10"} for each in body["diagnoses"]],
        "prescriptions": [each | {"drug": each["drug"].ljust(75, "x")} for each in body["prescriptions"]],
    }


def unknown_fields(count: int) -> dict[str, Any]:
    return dict.fromkeys((f"{n:x}" for n in range(count)), 0)


def bundle(*resources: Any) -> dict[str, Any]:
    return {"resourceType": "Bundle", "entry": [{"resource": each} for each in resources]}


def concept(place: int) -> dict[str, Any]:
    return {"coding": [{"system": ICD10, "code": CODES[place % 293]}]}


def conditions(count: int) -> list[dict[str, Any]]:
    shared = {"resourceType": "Condition", "subject": {"reference": "Patient/p"}}
    return [{**shared, "code": concept(n), "recordedDate": day(37 * n)} for n in range(count)]


def claim(codes: int, lines: int) -> dict[str, Any]:
    """Every line points at every code, since the codes share one sequence number."""
    return {
        "resourceType": "Claim",
        "status": "active",
        "use": "claim",
        "patient": {"reference": "Patient/p"},
        "diagnosis": [{"sequence": 1, "diagnosisCodeableConcept": concept(n)} for n in range(codes)],
        "item": [{"diagnosisSequence": [1], "servicedDate": day(n)} for n in range(lines)],
    }


def hook(found: dict[str, Any]) -> dict[str, Any]:
    return {
        "hook": "patient-view",
        "hookInstance": "1",
        "context": {"userId": "Practitioner/d", "patientId": "p"},
        "prefetch": {"patient": PERSON, "conditions": found, "encounters": None, "medications": None},
    }


def numbers(count: int) -> dict[str, Any]:
    return {"resourceType": "Bundle", "entry": [1] * count}


def stay(text: str, notes: int) -> dict[str, Any]:
    return {
        "admitted_at": "2020-01-01",
        "notes": [{"time": day(n % 360), "text": text} for n in range(notes)],
    }


def tables(patients: int, rows: int) -> dict[str, Any]:
    people = "".join(f"{n},F,1940-01-01\n" for n in range(patients))
    diagnoses = "".join(f"{n % patients},{day(n // patients)},{CODES[n % 293]}\n" for n in range(rows))
    return {
        "files": [
            {"name": "patients.csv", "text": f"patient_id,sex,birth_date\n{people}"},
            {"name": "diagnoses.csv", "text": f"patient_id,date,code\n{diagnoses}"},
        ]
    }


REFUSED, EITHER, AS_OF = (413, 422), (200, 413, 422), "?as_of=2021-01-01"
FEEDBACK = {"card": "c", "outcome": "accepted", "outcomeTimestamp": "2025-03-04T10:15:00Z"}
PAST = "/v1/trajectory?points=520&every_weeks=1"

# A name that ends in 1mb is about the most that runs in a thread of the server itself.
CASES = {
    "score-largest": Case("/v1/score?explain=true", lambda: fullest(patient(200_000, 200_000))),
    "score-1mb": Case("/v1/score?explain=true", lambda: patient(27_000)),
    "score-unknown-fields": Case("/v1/score", lambda: unknown_fields(2_000_000), REFUSED),
    "score-small-objects": Case("/v1/score", lambda: {"diagnoses": [{"a": 0}] * 1_590_000}, REFUSED),
    "score-long-texts": Case("/v1/score", lambda: patient(9) | {"prescriptions": [{"drug": "a " * 30_000}]}),
    "score-gzip": Case("/v1/score", lambda: compress(dumps(patient(9)) + b" " * 31_000_000), gzip=True),
    "batch-largest": Case(BATCH, lambda: [patient(84)] * 10_000),
    "batch-explained": Case(f"{BATCH}?explain=true", lambda: [patient(84)] * 10_000),
    "batch-many-codes": Case(f"{BATCH}?explain=true", lambda: [patient(200)] * 4500),
    "batch-long-patients": Case(BATCH, lambda: [patient(200_000)] * 4),
    "batch-unknown-fields": Case(BATCH, lambda: [unknown_fields(100)] * 10_000),
    "trajectory-largest": Case(PAST, lambda: patient(200_000)),
    "trajectory-1mb": Case(PAST, lambda: patient(27_000)),
    "timeline-largest": Case("/v1/timeline", lambda: patient(200_000)),
    "next-diagnoses-largest": Case("/v1/next-diagnoses?level=cat4", lambda: patient(200_000)),
    "fhir-numbers": Case(FHIR, lambda: numbers(3_000_000), REFUSED),
    "fhir-numbers-1mb": Case(FHIR, lambda: numbers(490_000), REFUSED),
    "fhir-claim": Case(FHIR + AS_OF, lambda: bundle(PERSON, claim(250, 600)), EITHER),
    "fhir-claims-1mb": Case(FHIR + AS_OF, lambda: bundle(PERSON, *[claim(250, 600)] * 15), EITHER),
    "fhir-largest": Case(FHIR + AS_OF, lambda: bundle(PERSON, *conditions(160_000))),
    "cds-numbers": Case(CDS, lambda: hook(numbers(3_000_000)), REFUSED),
    "cds-largest": Case(CDS + AS_OF, lambda: hook(bundle(*conditions(160_000))), (200, 413)),
    "cds-feedback-1mb": Case(
        f"{CDS}/feedback", lambda: {"feedback": [FEEDBACK | {"acceptedSuggestions": [1] * 490_000}]}, REFUSED
    ),
    "notes-abbreviation": Case(CONCEPTS, lambda: {"text": "PNA " * 1_250_000}, EITHER),
    "notes-abbreviation-1mb": Case(CONCEPTS, lambda: {"text": "PNA " * 99_000}, EITHER),
    "notes-unknown-fields-1mb": Case(CONCEPTS, lambda: unknown_fields(100_000), REFUSED),
    "notes-spans": Case(
        CONCEPTS, lambda: {"text": "PNA", "spans": [{"start": 0, "end": 3}] * 200_000}, EITHER
    ),
    "stay-abbreviation": Case(STAY, lambda: stay("PNA " * 1_250_000, 1), EITHER),
    "stay-abbreviation-1mb": Case(STAY, lambda: stay("PNA " * 99_000, 1), EITHER),
    "stay-largest": Case(STAY, lambda: stay("No sign of pneumonia. " + "Slept well. " * 19, 20_000)),
    "records-largest": Case("/v1/records", lambda: tables(1000, 1_500_000), EITHER),
    "records-1mb": Case("/v1/records", lambda: tables(1000, 45_000)),
    "audit-unknown-fields": Case("/v1/audit/search", lambda: unknown_fields(2_000_000), REFUSED),
}
