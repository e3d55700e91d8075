"""A request's resources as one patient's record."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from zcor.models.readers.fhir.chart import record_of
from zcor.models.readers.fhir.concepts import SnomedMap
from zcor.models.readers.fhir.events import KIND_OF_KEY
from zcor.models.readers.fhir.facts import Person
from zcor.models.readers.fhir.labels import Label
from zcor.models.readers.fhir.people import join_copies, link_records
from zcor.models.readers.fhir.reader import Reader
from zcor.models.readers.fhir.resources import FhirError
from zcor.models.records.requests import Invalid, PatientRecord


class Chart(NamedTuple):
    patient_id: str
    record: PatientRecord | Invalid
    """`Invalid` if the Patient has been merged into another, whose record was not sent."""
    subject: dict[str, Any]
    """A FHIR Reference to the patient, in the terms that the input used."""
    label: Label
    remarks: list[str]
    """What was left out or assumed."""


def read_bundle(bundle: Any, snomed: SnomedMap, options: Collection[str] = ()) -> Chart:
    """`bundle` is parsed JSON: a Bundle, one resource, or Parameters whose `options` are already read."""
    reader = Reader(snomed, labelled=True)
    reader.options = options
    is_call = isinstance(bundle, dict) and bundle.get("resourceType") == "Parameters"
    path = "Parameters" if is_call else "Bundle"
    reader.read(bundle, path)
    return _chart(reader, len(reader.facts), path)


def read_searches(results: Mapping[str, Any], snomed: SnomedMap, path: str) -> Chart:
    """What several queries found, by name. `None` is nothing. Only `patient` says who the patient is."""
    reader = Reader(snomed, labelled=True)
    reader.read(results["patient"], f"{path}.patient")
    about_patient = len(reader.facts)
    for key, result in results.items():
        if key != "patient" and result is not None:
            reader.read(result, f"{path}.{key}")
    return _chart(
        reader, about_patient, f"{path}.patient", [KIND_OF_KEY[key] for key in results if key in KIND_OF_KEY]
    )


def _chart(reader: Reader, about_patient: int, path: str, asked: Collection[str] = ()) -> Chart:
    """The patient is among the first `about_patient` facts."""
    copies: defaultdict[str, list[Person]] = defaultdict(list)
    for fact in reader.facts[:about_patient]:
        if isinstance(fact, Person):
            copies[fact.id].append(fact)
    groups = link_records([join_copies(each) for each in copies.values()])
    if len(groups) != 1 or sum(not person.retired for person in groups[0]) > 1:
        raise FhirError(
            path, f"should hold exactly one Patient, for sex and birth date, and holds {len(copies)}"
        )
    person = min(groups[0], key=lambda person: person.retired)
    record = record_of(person, reader.facts, reader.counts, asked)
    known = [name for name in (f"Patient/{person.id}", person.id) if name in person.names]
    subject = {"reference": known[0]} if known else {"identifier": {"value": person.id}}
    remarks = [f"{what}: {number:,}" for what, number in reader.counts.items()]
    return Chart(person.id, record, subject, reader.labels[person.id], remarks)
