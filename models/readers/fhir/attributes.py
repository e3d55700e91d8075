"""A patient's attributes, from Patient and Coverage. They are read only where some are to be kept."""

from collections.abc import Iterator
from typing import Any

from zcor.models.readers.fhir.facts import Attribute
from zcor.models.readers.fhir.references import Name, target_of
from zcor.models.readers.fhir.resources import Coding, Concept, Element, Period, Reference, parse


class _Extension(Element, frozen=True):
    url: str = ""
    extension: tuple["_Extension", ...] = ()
    value_coding: Coding = Coding()
    value_string: str | None = None


class _Communication(Element, frozen=True):
    language: Concept = Concept()
    preferred: bool = False


class _Address(Element, frozen=True):
    use: str | None = None
    city: str | None = None
    state: str | None = None
    postal_code: str | None = None


class _Patient(Element, frozen=True):
    gender: str | None = None
    extension: tuple[_Extension, ...] = ()
    communication: tuple[_Communication, ...] = ()
    marital_status: Concept = Concept()
    address: tuple[_Address, ...] = ()
    general_practitioner: tuple[Reference, ...] = ()
    managing_organization: Reference = Reference()


class _Coverage(Element, frozen=True):
    status: str | None = None
    beneficiary: Reference = Reference()
    payor: tuple[Reference, ...] = ()
    period: Period = Period()
    order: int = 1


def of_patient(value: Any, subject: Name) -> Iterator[Attribute]:
    patient = parse(_Patient, value)
    spoken = max(patient.communication, key=lambda each: each.preferred, default=_Communication())
    home = min(patient.address, key=lambda each: each.use == "old", default=_Address())
    texts = {
        "sex": patient.gender,
        "race": _us_core(patient, "race"),
        "ethnicity": _us_core(patient, "ethnicity"),
        "language": _shown(spoken.language),
        "marital_status": _shown(patient.marital_status),
        "provider": _identified(next(iter(patient.general_practitioner), Reference())),
        "care_site": _identified(patient.managing_organization),
        "city": home.city,
        "state": home.state,
        "postal_code": home.postal_code,
    }
    return (Attribute(subject, name, text) for name, text in texts.items() if text)


def of_coverage(value: Any) -> Iterator[Attribute]:
    coverage = parse(_Coverage, value)
    payor = next(iter(coverage.payor), Reference())
    if (
        coverage.status in (None, "active")
        and coverage.order == 1
        and (text := payor.display or _identified(payor))
    ):
        subject = target_of(coverage.beneficiary, "Patient", 0)
        yield Attribute(subject, "payer", text, coverage.period.start or "")


def _us_core(patient: _Patient, name: str) -> str | None:
    """Its OMB categories, or else its text."""
    parts = [
        part for each in patient.extension if each.url.endswith(f"/us-core-{name}") for part in each.extension
    ]
    categories = {part.value_coding.display for part in parts if part.url == "ombCategory"}
    return "; ".join(sorted(filter(None, categories))) or next(
        (part.value_string for part in parts if part.url == "text"), None
    )


def _shown(concept: Concept) -> str | None:
    return concept.text or next((each.display or each.code for each in concept.coding), None)


def _identified(reference: Reference) -> str | None:
    """By id where there is one, since two doctors can share a name."""
    last = (reference.reference or "").partition("/_history")[0].rpartition("/")[2].rpartition("|")[2]
    return last.removeprefix("urn:uuid:") or reference.identifier.value or reference.display
