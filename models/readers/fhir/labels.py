"""A Patient's name and record number. They are for showing to a clinician, and are never stored or scored."""

from typing import Any, NamedTuple

from zcor.models.readers.fhir.resources import Concept, Element, FhirError, parse

_LONGEST = 200


class Label(NamedTuple):
    name: str | None = None
    record_number: str | None = None

    def __repr__(self) -> str:
        return "Label()"


class _HumanName(Element, frozen=True):
    use: str | None = None
    text: str | None = None
    family: str | None = None
    given: tuple[str | None, ...] = ()


class _Identifier(Element, frozen=True):
    use: str | None = None
    type: Concept = Concept()
    value: str | None = None


class _Patient(Element, frozen=True):
    name: tuple[_HumanName, ...] = ()
    identifier: tuple[_Identifier, ...] = ()


def label_of(patient: Any) -> Label:
    """From a Patient as parsed JSON. A damaged name is no reason to refuse the record."""
    try:
        found = parse(_Patient, patient)
    except FhirError:
        return Label()
    names = sorted(found.name, key=lambda name: (name.use in ("old", "maiden"), name.use != "official"))
    written = (" ".join(filter(None, [*name.given, name.family])) or name.text for name in names)
    # Any other identifier could be a social security number.
    numbers = (
        each.value
        for each in found.identifier
        if each.use != "old" and (each.type.has("mr", "mrn") or (each.type.text or "").upper() == "MRN")
    )
    return Label(*(next((text[:_LONGEST] for text in texts if text), None) for texts in (written, numbers)))
