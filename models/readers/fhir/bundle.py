"""A request's Bundle as one patient's record."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from zcor.models.readers.fhir.chart import only_patient, record_of
from zcor.models.readers.fhir.concepts import SnomedMap
from zcor.models.readers.fhir.facts import Fact, Reader
from zcor.models.records.requests import PatientRecord


class Chart(NamedTuple):
    record: PatientRecord
    subject: dict[str, Any]
    """A FHIR Reference to the patient, in the terms that the input used."""
    remarks: list[str]
    """What was left out or assumed."""


def read_bundle(bundle: Any, snomed: SnomedMap) -> Chart:
    """`bundle` is parsed JSON. A lone resource is read as a Bundle of one."""
    reader = Reader(snomed)
    return chart_of(list(reader.read(bundle, "Bundle")), reader, "Bundle")


def chart_of(facts: Sequence[Fact], reader: Reader, path: str) -> Chart:
    person = only_patient(facts, path)
    record = record_of(person, facts, reader.counts)
    known = [name for name in (f"Patient/{person.id}", person.id) if name in person.names]
    subject = {"reference": known[0]} if known else {"identifier": {"value": person.id}}
    return Chart(record, subject, [f"{what}: {number:,}" for what, number in reader.counts.items()])
