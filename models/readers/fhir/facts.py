"""What each kind of resource says, before it is joined to the others."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import date
from itertools import count
from typing import Any, NamedTuple

from zcor.models.readers.fhir import resources
from zcor.models.readers.fhir.concepts import Code, SnomedMap, icd_codes, is_snomed, stand_in
from zcor.models.readers.fhir.references import Name, from_url, names_of, target_of
from zcor.models.readers.fhir.resources import Concept, FhirError, parse

_DATE = re.compile(r"[0-9]{4}(?:-[0-9]{2}(?:-[0-9]{2}(?:[T ].*)?)?)?")
_TYPE = re.compile(r"[A-Z][a-z][A-Za-z]+")
_STAYS = ("IMP", "ACUTE", "NONAC")
_CMS_FILLER = "9999999"
_DID_NOT_HAPPEN = frozenset(
    {"entered-in-error", "cancelled", "draft", "planned", "not-taken", "not-done", "declined"}
)


class Person(NamedTuple):
    names: frozenset[str]
    server: str
    id: str
    sex: str
    birth: date | None
    death: date | None
    deceased: bool


class Diagnosis(NamedTuple):
    """A Condition."""

    subject: Name
    names: frozenset[str]
    codes: tuple[Code, ...]
    """Empty if the Condition is refuted or tentative."""
    encounter: str
    on_problem_list: bool
    recorded: date | None
    onset: date | None


class Listed(NamedTuple):
    """A diagnosis of a visit: its codes, or the key of the Condition that has them."""

    days: tuple[date | None, ...]
    codes: tuple[Code, ...] = ()
    condition: str = ""


class Visit(NamedTuple):
    """An Encounter or a claim."""

    subject: Name | None
    names: frozenset[str]
    day: date | None
    listed: list[Listed]


class Drug(NamedTuple):
    subject: Name
    day: date | None
    text: str
    medication: str = ""


class Product(NamedTuple):
    """A Medication, which belongs to no patient."""

    names: frozenset[str]
    text: str


Fact = Person | Diagnosis | Visit | Drug | Product

_MODELS: dict[str, type[resources.Resource]] = {
    "Patient": resources.Patient,
    "Condition": resources.Condition,
    "Encounter": resources.Encounter,
    "Claim": resources.Claim,
    "ExplanationOfBenefit": resources.Claim,
    "Medication": resources.Medication,
    "MedicationRequest": resources.MedicationUse,
    "MedicationStatement": resources.MedicationUse,
    "MedicationDispense": resources.MedicationUse,
    "MedicationAdministration": resources.MedicationUse,
}


class PartialHistoryError(FhirError):
    """The input shows that it holds only part of a history."""


class Reader:
    def __init__(self, snomed: SnomedMap) -> None:
        self.counts: Counter[str] = Counter()
        """What was left out or assumed, and how often."""
        self._snomed = snomed
        self._containers = count()

    def read(self, value: Any, path: str, full_url: str | None = None) -> Iterator[Fact]:
        """The facts in a resource of any type, which `path` locates in messages."""
        kind = _type_of(value, path)
        if kind == "Bundle":
            yield from self._bundle(parse(resources.Bundle, value, path), path)
        elif kind == "OperationOutcome":
            issues = parse(resources.OperationOutcome, value, path).issue
            if any(issue.severity in ("error", "fatal") for issue in issues):
                raise PartialHistoryError(
                    path, "an OperationOutcome reports a failure, so data may be missing"
                )
        elif kind in _MODELS:
            resource, container = parse(_MODELS[kind], value, path), f"#{next(self._containers)}"
            yield from self._facts(resource, full_url, container)
            for place, inner in enumerate(resource.contained):
                where = f"{path}.contained[{place}]"
                if model := _MODELS.get(_type_of(inner, where)):
                    held = parse(model, inner, where)
                    yield from self._facts(held, f"{container}#{held.id}", container)
        else:
            self.counts["Resources of types that are not read"] += 1

    def _bundle(self, bundle: resources.Bundle, path: str) -> Iterator[Fact]:
        if bundle.linked("next", "previous", "prev"):
            raise PartialHistoryError(
                f"{path}.link", "this is one page of a search; send the entries of all pages"
            )
        if (bundle.total or 0) > len(bundle.entry):
            raise PartialHistoryError(f"{path}.total", "the search found more than the Bundle's entries")
        for place, entry in enumerate(bundle.entry):
            where = f"{path}.entry[{place}]"
            if entry.request.method == "DELETE":
                raise PartialHistoryError(
                    where, "a deletion belongs to a list of changes, which is no history"
                )
            if entry.response.status.startswith(("4", "5")):
                raise PartialHistoryError(f"{where}.response", "this request failed, so data may be missing")
            if entry.resource is not None:
                yield from self.read(entry.resource, f"{where}.resource", entry.full_url)

    def _facts(self, resource: resources.Resource, full_url: str | None, container: str) -> Iterator[Fact]:
        names = names_of(resource, full_url)
        match resource:
            case resources.Condition():
                yield self._diagnosis(resource, names, container)
            case resources.Encounter() if resource.status not in _DID_NOT_HAPPEN:
                yield self._encounter(resource, names, container)
            case resources.Claim(status="active", use="claim"):
                yield from self._claim(resource, container)
            case resources.MedicationUse() if (
                resource.status not in _DID_NOT_HAPPEN and not resource.do_not_perform
            ):
                yield self._drug(resource, container)
            case resources.Patient():
                yield self._person(resource, names, full_url)
            case resources.Medication():
                yield Product(names, resource.code.words())
            case _:
                self.counts[
                    f"{resource.resource_type} resources left out as cancelled, planned or in error"
                ] += 1

    def _person(self, patient: resources.Patient, names: frozenset[str], full_url: str | None) -> Person:
        url = from_url(full_url or "")
        local = (full_url or "").startswith("#")
        stated = next((identifier.value for identifier in patient.identifier if identifier.value), None)
        patient_id = (stated if local else None) or patient.id or url.key.removeprefix("Patient/") or stated
        deceased = bool(patient.deceased_boolean or patient.deceased_date_time)
        birth, death = self._day(patient.birth_date), self._day(patient.deceased_date_time)
        return Person(
            names, url.server, patient_id or "", patient.gender or "unknown", birth, death, deceased
        )

    def _diagnosis(self, condition: resources.Condition, names: frozenset[str], container: str) -> Diagnosis:
        codes: tuple[Code, ...] = ()
        status = condition.verification_status
        said = (status.text or "").lower().replace(" ", "-")
        if status.has("refuted", "entered-in-error") or said in ("refuted", "entered-in-error"):
            self.counts["Conditions left out as refuted or entered in error"] += 1
        elif status.has("unconfirmed", "provisional", "differential"):
            self.counts["Conditions left out as unconfirmed, provisional or differential"] += 1
        else:
            codes = self._codes(condition.code)
        categories = condition.category
        return Diagnosis(
            target_of(condition.subject, "Patient", container),
            names,
            codes,
            target_of(condition.encounter, "Encounter", container).key,
            any(category.has("problem-list-item", "health-concern") for category in categories)
            and not any(category.has("encounter-diagnosis") for category in categories),
            self._day(condition.recorded_date),
            self._day(condition.onset_date_time, condition.onset_period.start),
        )

    def _encounter(self, encounter: resources.Encounter, names: frozenset[str], container: str) -> Visit:
        start, end = encounter.period.start, encounter.period.end
        day = self._day(end, start) if encounter.setting.code in _STAYS else self._day(start, end)
        # A reason that is not in ICD is a complaint or a procedure, and so no unusable diagnosis.
        listed = [Listed((day,), icd_codes(reason, self._snomed)) for reason in encounter.reason_code]
        for diagnosis in encounter.diagnosis:
            listed.append(
                Listed((day,), condition=target_of(diagnosis.condition, "Condition", container).key)
            )
        subject = target_of(encounter.subject, "Patient", container) if encounter.subject else None
        return Visit(subject, names, day, listed)

    def _claim(self, claim: resources.Claim, container: str) -> Iterator[Visit | Drug]:
        subject = target_of(claim.patient, "Patient", container)
        served = [
            self._day(item.serviced_date, item.serviced_period.end, item.serviced_period.start)
            for item in claim.item
        ]
        day = self._day(claim.billable_period.end, claim.billable_period.start)
        day = day or max(filter(None, served), default=None)
        is_stay = claim.type.has("inpatient", "snf") or claim.sub_type.has("inpatient")
        lines: dict[int | None, set[date]] = {}
        for item, service_day in zip(claim.item, served, strict=True):
            if claim.type.has("pharmacy"):
                yield Drug(subject, service_day or day, item.product_or_service.words())
            if service_day and not is_stay:
                for sequence in item.diagnosis_sequence:
                    lines.setdefault(sequence, set()).add(service_day)
        days_of = {sequence: tuple(sorted(days)) for sequence, days in lines.items()}

        listed = []
        for diagnosis in claim.diagnosis:
            days = days_of.get(diagnosis.sequence, (day,))
            concept, reference = diagnosis.diagnosis_codeable_concept, diagnosis.diagnosis_reference
            if concept and concept.has(_CMS_FILLER):
                self.counts[f"Claim diagnoses left out as the filler {_CMS_FILLER}"] += 1
            elif concept:
                listed.append(Listed(days, self._codes(concept)))
            elif reference:
                listed.append(Listed(days, condition=target_of(reference, "Condition", container).key))
        yield Visit(subject, frozenset(), day, listed)

    def _drug(self, use: resources.MedicationUse, container: str) -> Drug:
        dates = (use.authored_on, use.when_handed_over, use.effective_date_time, use.effective_period.start)
        return Drug(
            target_of(use.subject, "Patient", container),
            self._day(*dates, use.date_asserted),
            use.medication_codeable_concept.words() or use.medication_reference.display or "",
            target_of(use.medication_reference, "Medication", container).key,
        )

    def _codes(self, concept: Concept) -> tuple[Code, ...]:
        if codes := icd_codes(concept, self._snomed):
            return codes
        if not is_snomed(concept):
            self.counts["Diagnoses with no usable ICD-9-CM or ICD-10 coding"] += 1
        elif self._snomed:
            self.counts["Diagnoses in SNOMED CT that the SNOMED map does not hold"] += 1
        else:
            self.counts["Diagnoses in SNOMED CT, which cannot be read without a SNOMED map"] += 1
        return (stand_in(concept),)

    def _day(self, *choices: str | None) -> date | None:
        """The first choice that is a date, on the calendar day written: UTC would move evening visits."""
        for text in filter(None, choices):
            if day := _written_day(text):
                if len(text) < len("YYYY-MM-DD"):
                    self.counts["Dates with only a year or a month, read as its first day"] += 1
                return day
            self.counts["Dates that are not in FHIR's form, YYYY-MM-DD, and were not used"] += 1
        return None


def _written_day(text: str) -> date | None:
    try:
        return date.fromisoformat(f"{text}-01-01"[:10]) if _DATE.fullmatch(text) else None
    except ValueError:
        return None


def _type_of(value: Any, path: str) -> str:
    kind = value.get("resourceType") if isinstance(value, dict) else None
    if not (isinstance(kind, str) and _TYPE.fullmatch(kind)):
        raise FhirError(path, "should be a FHIR resource: a JSON object with a resourceType, such as Patient")
    return kind
