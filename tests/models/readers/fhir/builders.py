"""Invented FHIR resources, and exports of them."""

import json
from datetime import date

from zcor.models.readers.dataset import ReadOptions, open_dataset
from zcor.models.records.histories import Histories

AS_OF = date(2021, 1, 1)
ICD10 = "http://hl7.org/fhir/sid/icd-10-cm"
ICD9 = "http://hl7.org/fhir/sid/icd-9-cm"
SNOMED = "http://snomed.info/sct"


def concept(code, system=ICD10):
    return {"coding": [{"system": system, "code": code}]}


def to(reference):
    return {"reference": reference}


def outcome(severity, code, **fields):
    return {"resourceType": "OperationOutcome", "issue": [{"severity": severity, "code": code, **fields}]}


def patient(id="p", **fields):
    return {"resourceType": "Patient", "id": id, "gender": "female", "birthDate": "1941-03-22", **fields}


def condition(code, recorded=None, subject="Patient/p", **fields):
    coded = concept(code) if isinstance(code, str) else code
    dated = {"recordedDate": recorded} if recorded else {}
    return {"resourceType": "Condition", "subject": {"reference": subject}, "code": coded, **dated, **fields}


def encounter(id, start, end=None, setting="AMB", subject="Patient/p", **fields):
    period = {"start": start, "end": end or start}
    visit = {"id": id, "status": "finished", "class": {"code": setting}, "period": period}
    return {"resourceType": "Encounter", "subject": {"reference": subject}, **visit, **fields}


def claim(codes, start, end=None, subject="Patient/p", kind="Claim", **fields):
    listed = [
        {"sequence": sequence, "diagnosisCodeableConcept": concept(code) if isinstance(code, str) else code}
        for sequence, code in enumerate(codes, 1)
    ]
    billed = {"status": "active", "use": "claim", "billablePeriod": {"start": start, "end": end or start}}
    return {"resourceType": kind, "patient": {"reference": subject}, **billed, "diagnosis": listed, **fields}


def bundle(*resources, **fields):
    """A resource may come as (fullUrl, resource)."""
    entries = [
        {"fullUrl": each[0], "resource": each[1]} if isinstance(each, tuple) else {"resource": each}
        for each in resources
    ]
    return {"resourceType": "Bundle", "type": "collection", "entry": entries, **fields}


def renderings(record):
    """A `/v1/score` body with ICD-9 before October 2015, as the resources of several kinds of source."""
    person = patient(record["patient_id"], birthDate=record["birth_date"])
    person["gender"] = {"F": "female", "M": "male"}[record["sex"]]
    subject = f"Patient/{person['id']}"
    visits = {}
    for diagnosis in record["diagnoses"]:
        system = ICD9 if diagnosis["date"] < "2015-10" else ICD10
        visits.setdefault(diagnosis["date"], []).append(concept(diagnosis["code"], system))
    coded = [(day, code) for day, codes in visits.items() for code in codes]
    encounters = [encounter(day, f"{day}T23:30:00-06:00", subject=subject) for day in visits]
    linked = [
        condition(code, subject=subject, encounter={"reference": f"Encounter/{day}"}) for day, code in coded
    ]
    return {
        "conditions": [person, *(condition(code, day, subject) for day, code in coded)],
        "encounters": [*linked, *encounters, person],
        "claims": [person, *(claim(codes, day, subject=subject) for day, codes in visits.items())],
        "benefits": [
            person,
            *(claim(codes, day, None, subject, "ExplanationOfBenefit") for day, codes in visits.items()),
        ],
    }


def with_visits(record):
    """The body that says all that its rendering as `encounters` does."""
    return record | {
        "visits": [{"date": each["date"], "setting": "outpatient"} for each in record["diagnoses"]]
    }


def export(folder, resources):
    for resource in resources:
        with (folder / f"{resource['resourceType']}.000.ndjson").open("a") as file:
            print(json.dumps(resource), file=file)
    return folder


def load(path, **options):
    with open_dataset(str(path), ReadOptions(as_of=AS_OF, **options)) as dataset:
        return Histories.concatenate([shard.load() for shard in dataset.shards]), "\n".join(dataset.remarks)
