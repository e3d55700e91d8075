"""From one resource to its facts."""

import re
from collections import Counter
from datetime import date
from functools import lru_cache, partial

from zcor.models.icd.cells import ASIDE
from zcor.models.readers.fhir import events, resources
from zcor.models.readers.fhir.concepts import Code, SnomedMap, aside, icd_codes, is_snomed, unread
from zcor.models.readers.fhir.dates import birth_day, death_day, first_day
from zcor.models.readers.fhir.events import LONGEST_NAME
from zcor.models.readers.fhir.facts import (
    Citation,
    Diagnosis,
    Event,
    Fact,
    Listed,
    Person,
    Procedure,
    Product,
    Visit,
)
from zcor.models.readers.fhir.references import from_url, names_of, target_of, type_of
from zcor.models.readers.fhir.resources import Concept, FhirError, Reference
from zcor.models.records.kinds import DRUGS, VISITS

NOT_READ = "Resources of types that are not read"
MODIFIED = "{} left out for a modifierExtension, which may change their meaning"

LONGEST_STAY_DAYS = 90
"""An Encounter of unknown class that lasts longer is taken for a series of visits."""

_INPATIENT = re.compile(r"\b(?:imp|acute|nonac|obsenc|ss|inpatient)\b")
_OUTPATIENT = re.compile(r"\b(?:amb|hh|vr|fld|prenc|ambulatory|outpatient|recurring|series)\b")
_CMS_FILLER = "9999999"
_DID_NOT_HAPPEN = frozenset(
    {"entered-in-error", "cancelled", "draft", "planned", "not-taken", "not-done", "declined", "preparation"}
)
_CLAIM_STATUSES = ("active", "cancelled", "draft", "entered-in-error")
_CLAIM_USES = ("claim", "preauthorization", "predetermination")
_CACHED_CONCEPTS = 1 << 14


class Interpreter:
    def __init__(self, snomed: SnomedMap, facts: list[Fact], counts: Counter[str]) -> None:
        """It adds to `facts` and `counts`."""
        self.container = 0
        """A number for the outermost resource being read."""
        self.incidental = False
        """The resource came only because another refers to it, so it is not from a whole list of its type."""
        self._facts, self._counts, self._has_map = facts, counts, bool(snomed)
        # An export repeats a few thousand concepts.
        cached = lru_cache(_CACHED_CONCEPTS)
        self._icd_codes = cached(partial(icd_codes, snomed=snomed))
        self._category, self._doubt = cached(_category), cached(_doubt)

    def add(self, resource: resources.Resource, full_url: str) -> bool:
        """Whether the resource counts. What it contains counts only if it does."""
        names = names_of(resource, full_url)
        if isinstance(resource, resources.Procedure):
            self._facts.append(Procedure([name for name in names if not name.startswith("Procedure")]))
        if isinstance(resource, resources.Condition):
            self._facts.append(self._diagnosis(resource, names))
        elif isinstance(resource, resources.Patient):
            self._facts.append(self._person(resource, names, full_url))
        elif not _happened(resource):
            self._counts[
                f"{type(resource).__name__} resources left out as cancelled, planned or in error"
            ] += 1
            return False
        elif resource.modifier_extension:
            self._counts[MODIFIED.format(f"{type(resource).__name__} resources")] += 1
            self._modified_visit(resource)
            return False
        elif isinstance(resource, resources.Encounter):
            self._facts.append(self._encounter(resource, names))
        elif isinstance(resource, resources.Claim):
            self._claim(resource)
        elif isinstance(resource, resources.MedicationUse):
            self._drug(resource)
        elif isinstance(resource, (resources.Procedure, resources.Observation)):
            self._service(resource)
        elif isinstance(resource, resources.Medication):
            self._facts.append(Product(names, resource.code.words()[:LONGEST_NAME]))
        return True

    def _service(self, resource: resources.Procedure | resources.Observation) -> None:
        subject = target_of(resource.subject, "Patient", self.container)
        if self.incidental or not subject.key or type_of(resource.subject) not in ("", "Patient"):
            self._counts["Procedures and Observations left out as incidental, or about no patient"] += 1
        elif isinstance(resource, resources.Procedure):
            self._facts.append(events.of_procedure(resource, subject, self._counts))
        else:
            self._facts += events.of_observation(resource, subject, self._counts)

    def _person(self, patient: resources.Patient, names: list[str], full_url: str) -> Person:
        url = from_url(full_url)
        stated = next((identifier.value for identifier in patient.identifier if identifier.value), None)
        local = full_url.startswith("#")
        patient_id = (stated if local else None) or patient.id or url.key.removeprefix("Patient/") or stated
        links = [link for link in patient.link if type_of(link.other) != "RelatedPerson"]
        return Person(
            names,
            url.server,
            patient_id or "",
            patient.gender or "unknown",
            birth_day(self._counts, patient.birth_date or ""),
            *death_day(self._counts, patient.deceased_date_time or "", bool(patient.deceased_boolean)),
            [(link.type, target_of(link.other, "Patient", self.container)) for link in links],
            "has a modifierExtension, which may change its meaning" if patient.modifier_extension else "",
        )

    def _diagnosis(self, condition: resources.Condition, names: list[str]) -> Diagnosis:
        counts, status, encounter = self._counts, condition.verification_status, condition.encounter
        category = self._category(condition.category) if condition.category else ""
        codes: tuple[Code, ...] = ()
        if status and (doubt := self._doubt(status)):
            counts[f"Conditions left out as {doubt}"] += 1
        elif not self._is_plain(condition, "Conditions"):
            codes = self._set_aside(condition.code)
        else:
            codes = self._reason(condition.code) if category == "reason" else self._codes(condition.code)
        onset = condition.onset_date_time or condition.onset_period.start
        return Diagnosis(
            target_of(condition.subject, "Patient", self.container),
            names,
            codes,
            target_of(encounter, "Encounter", self.container).key if encounter else "",
            category == "problem",
            first_day(counts, condition.recorded_date),
            first_day(counts, onset) if onset else None,
        )

    def _encounter(self, encounter: resources.Encounter, names: list[str]) -> Visit:
        start = first_day(self._counts, encounter.period.start)
        end = first_day(self._counts, encounter.period.end)
        nights = (end - start).days if start and end else 0
        is_stay = _is_stay(encounter.setting, nights)
        day = (end or start) if is_stay else (start or end)
        runs_until = end if nights > 1 and not is_stay else None
        if end is None and (is_stay or encounter.status != "finished"):
            runs_until = date.max

        codes = [code for reason in encounter.reason_code for code in self._reason(reason)]
        listed = Listed([day], codes, [])
        for reference in encounter.reason_reference:
            self._cite(listed, reference, is_diagnosis=type_of(reference) == "Condition")
        for diagnosis in encounter.diagnosis:
            if self._is_plain(diagnosis, "Diagnoses of a visit"):
                self._cite(listed, diagnosis.condition, is_diagnosis=True)
        subject = target_of(encounter.subject, "Patient", self.container) if encounter.subject else None
        if subject and not self.incidental:
            self._facts.append(events.of_encounter(encounter.setting, subject, start or end, is_stay))
        return Visit(subject, names, start, day, [listed] if listed.codes or listed.cited else [], runs_until)

    def _claim(self, claim: resources.Claim) -> None:
        counts, period = self._counts, claim.billable_period
        subject = target_of(claim.patient, "Patient", self.container)
        items = [item for item in claim.item if self._is_plain(item, "Lines of a claim")]
        served = [
            first_day(counts, item.serviced_date, item.serviced_period.end, item.serviced_period.start)
            for item in items
        ]
        day = first_day(counts, period.end, period.start) or max(filter(None, served), default=None)
        is_stay = claim.type.has("inpatient", "snf") or claim.sub_type.has("inpatient")
        is_pharmacy = claim.type.has("pharmacy")
        lines: dict[int | None, set[date]] = {}
        for item, service_day in zip(items, served, strict=True):
            if is_pharmacy:
                name = item.product_or_service.words()[:LONGEST_NAME]
                self._facts.append(Event(subject, DRUGS, service_day or day, name))
            else:
                self._facts += events.of_service(
                    item.product_or_service, subject, service_day or day, is_stay
                )
            if service_day and not is_stay:
                for sequence in item.diagnosis_sequence:
                    lines.setdefault(sequence, set()).add(service_day)

        listed = {sequence: Listed([*sorted(days)], [], []) for sequence, days in lines.items()}
        on_no_line = Listed([day], [], [])
        for diagnosis in claim.diagnosis:
            group, concept = listed.get(diagnosis.sequence, on_no_line), diagnosis.diagnosis_codeable_concept
            if not self._is_plain(diagnosis, "Diagnoses of a visit"):
                group.codes += self._set_aside(concept)
            elif concept and concept.has(_CMS_FILLER):
                counts[f"Claim diagnoses left out as the filler {_CMS_FILLER}"] += 1
            elif concept:
                group.codes += self._codes(concept)
            elif diagnosis.diagnosis_reference:
                self._cite(group, diagnosis.diagnosis_reference, is_diagnosis=True)
        start = first_day(Counter(), period.start) or min(filter(None, served), default=None)
        for each in claim.procedure:
            if self._is_plain(each, "Lines of a claim"):
                done = first_day(counts, each.date) or day
                self._facts += events.of_service(each.procedure_codeable_concept, subject, done, is_stay)
        if is_stay and not claim.type.has("snf"):
            self._facts.append(Event(subject, VISITS, start or day, "inpatient"))
        self._facts.append(Visit(subject, [], start, day, [*listed.values(), on_no_line]))

    def _cite(self, listed: Listed, reference: Reference, is_diagnosis: bool) -> None:
        """A visit may also refer to a Procedure or an Observation, which is no diagnosis."""
        if type_of(reference) in ("", "Condition"):
            key = target_of(reference, "Condition", self.container).key
            shown = Concept(text=reference.display)
            otherwise = unread(shown) if key and is_diagnosis else self._reason(shown)
            if key:
                listed.cited.append(Citation(key, otherwise))
            else:
                listed.codes += otherwise

    def _drug(self, use: resources.MedicationUse) -> None:
        subject = target_of(use.subject, "Patient", self.container)
        if isinstance(use, resources.MedicationDispense) and not subject.key:
            self._counts["Dispenses left out for naming no patient"] += 1
            return
        dates = (use.authored_on, use.when_handed_over, use.effective_date_time, use.effective_period.start)
        name = use.medication_codeable_concept.words() or use.medication_reference.display or ""
        medication = target_of(use.medication_reference, "Medication", self.container).key
        day = first_day(self._counts, *dates, use.date_asserted)
        self._facts.append(Event(subject, DRUGS, day, name[:LONGEST_NAME], medication=medication))

    def _is_plain(self, element: resources.Modifiable, what: str) -> bool:
        if element.modifier_extension:
            self._counts[MODIFIED.format(what)] += 1
        return not element.modifier_extension

    def _modified_visit(self, resource: resources.Resource) -> None:
        if isinstance(resource, resources.Encounter) and resource.subject:
            subject, period, concepts = resource.subject, resource.period, list(resource.reason_code)
        elif isinstance(resource, resources.Claim):
            subject, period = resource.patient, resource.billable_period
            concepts = list(filter(None, (each.diagnosis_codeable_concept for each in resource.diagnosis)))
        else:
            return
        codes = [code for concept in concepts for code in self._set_aside(concept)]
        day = first_day(Counter(), period.start, period.end)
        patient = target_of(subject, "Patient", self.container)
        self._facts.append(Visit(patient, [], day, day, [Listed([day], codes, [])]))

    def _set_aside(self, concept: Concept | None) -> tuple[Code, ...]:
        """A modified diagnosis is no predictor. It may still be the target, and then withholds the risk."""
        if concept is None:
            return ()
        mapped = [(ASIDE + text, None) for text, system in self._icd_codes(concept) if system]
        return (*mapped, *aside(concept))

    def _codes(self, concept: Concept) -> tuple[Code, ...]:
        if codes := self._icd_codes(concept):
            return codes
        if not is_snomed(concept):
            self._counts["Diagnoses with no usable ICD-9-CM or ICD-10 coding"] += 1
        elif self._has_map:
            self._counts["Diagnoses in SNOMED CT that the SNOMED map does not hold"] += 1
        else:
            self._counts["Diagnoses in SNOMED CT, which cannot be read without a SNOMED map"] += 1
        return unread(concept)

    def _reason(self, concept: Concept) -> tuple[Code, ...]:
        """A reason for a visit that is not in ICD is a complaint or a procedure, so no unusable diagnosis."""
        return self._icd_codes(concept) or aside(concept)


def _happened(resource: resources.Resource) -> bool:
    if isinstance(resource, resources.Claim):
        for name, value, known in (
            ("status", resource.status, _CLAIM_STATUSES),
            ("use", resource.use, _CLAIM_USES),
        ):
            if value not in known:
                raise FhirError(f".{name}", f"should be one of {', '.join(known)}")
        return resource.status == "active" and resource.use == "claim"
    if isinstance(resource, resources.MedicationUse):
        return resource.status not in _DID_NOT_HAPPEN and not resource.do_not_perform
    return not (
        isinstance(resource, (resources.Encounter, resources.Procedure, resources.Observation))
        and resource.status in _DID_NOT_HAPPEN
    )


def _is_stay(setting: resources.Coding, nights: int) -> bool:
    """Vendors have classes of their own, so where the class does not say, the length does."""
    words = f"{setting.code} {setting.display}".lower()
    if _OUTPATIENT.search(words):
        return False
    if _INPATIENT.search(words):
        return True
    return (1 if setting.code == "EMER" else 0) < nights <= LONGEST_STAY_DAYS


def _category(categories: tuple[Concept, ...]) -> str:
    if any(category.has("encounter-diagnosis") for category in categories):
        return ""
    if any(category.has("problem-list-item", "health-concern") for category in categories):
        return "problem"
    is_reason = any(_says(category, "reason-for-visit") for category in categories)
    return "reason" if is_reason else ""


def _doubt(status: Concept) -> str:
    if _says(status, "refuted", "entered-in-error"):
        return "refuted or entered in error"
    if _says(status, "unconfirmed", "provisional", "differential"):
        return "unconfirmed, provisional or differential"
    return ""


def _says(concept: Concept, *codes: str) -> bool:
    return concept.has(*codes) or (concept.text or "").lower().replace(" ", "-") in codes
