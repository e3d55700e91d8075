"""A made-up chart, dated from today, so that it earns a card on whatever day it is tried."""

from datetime import date, timedelta
from typing import Any

Resource = dict[str, Any]

PATIENT_ID = "example"
_WEEKS_AGO = {
    "I10": (3, 29, 55, 84, 110, 160, 212),
    "E11.9": (3, 55, 110, 160),
    "F32.9": (12, 29, 55),
    "I63.9": (38,),
    "W19.XXXA": (7, 21),
    "R26.9": (3, 7, 21),
    "R41.3": (3, 12, 29),
    "G31.84": (3, 12),
}


def bundle(resources: list[Resource], kind: str = "searchset") -> Resource:
    return {"resourceType": "Bundle", "type": kind, "entry": [{"resource": each} for each in resources]}


def patient() -> Resource:
    record_number = {"system": "http://terminology.hl7.org/CodeSystem/v2-0203", "code": "MR"}
    return {
        "resourceType": "Patient",
        "id": PATIENT_ID,
        "identifier": [{"type": {"coding": [record_number]}, "value": "0005512"}],
        "name": [{"given": ["Mabel"], "family": "Madeup"}],
        "gender": "female",
        "birthDate": str(date.today() - timedelta(weeks=4400)),
    }


def conditions() -> list[Resource]:
    return [
        {
            "resourceType": "Condition",
            "subject": {"reference": f"Patient/{PATIENT_ID}"},
            "code": {"coding": [{"system": "http://hl7.org/fhir/sid/icd-10-cm", "code": code}]},
            "recordedDate": str(date.today() - timedelta(weeks=weeks)),
        }
        for code, visits in _WEEKS_AGO.items()
        for weeks in visits
    ]


def chart() -> Resource:
    return bundle([patient(), *conditions()], "collection")


def hook_call() -> Resource:
    nothing = {"resourceType": "Bundle", "type": "searchset", "total": 0}
    return {
        "hook": "patient-view",
        "hookInstance": "5b0e8a52-7c1d-4f3a-9e46-0d2c8b7a61f4",
        "context": {"userId": "Practitioner/d1", "patientId": PATIENT_ID},
        "prefetch": {
            "patient": patient(),
            "conditions": bundle(conditions()),
            "encounters": nothing,
            "medications": nothing,
        },
    }
