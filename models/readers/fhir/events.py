"""The other kinds of event in FHIR resources, and the evidence that a kind was asked for."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import date
from urllib.parse import parse_qs

from zcor.models.readers.claims.services import VISIT_CODES
from zcor.models.readers.fhir import resources
from zcor.models.readers.fhir.dates import first_day
from zcor.models.readers.fhir.facts import Asked, Event
from zcor.models.readers.fhir.references import Name, from_url
from zcor.models.readers.fhir.resources import Concept
from zcor.models.records.kinds import DRUGS, MEASUREMENTS, PROCEDURES, VISITS, concept

LONGEST_NAME = 1000

KIND_OF_KEY = {
    "medications": DRUGS,
    "procedures": PROCEDURES,
    "observations": MEASUREMENTS,
    "encounters": VISITS,
}
"""By the key of a prefetch query."""

_KIND_OF_TYPE = {"Procedure": PROCEDURES, "Observation": MEASUREMENTS, "Encounter": VISITS}
_KIND_OF_TYPE |= {f"Medication{use}": DRUGS for use in ("Request", "Statement", "Dispense", "Administration")}
_NOT_NARROWING = {"patient", "subject", "category", "_count", "_sort", "_format", "_include", "_revinclude"}
_BILLED = re.compile(r"(?i)cpt|hcpcs|icd|2\.16\.840\.1\.113883\.6\.(12|285|4|104)$")
_LOINC = re.compile(r"loinc\.org|2\.16\.840\.1\.113883\.6\.1$")
_VISIT_CODES = {setting: re.compile(codes) for setting, codes in VISIT_CODES.items()}


def asked_by(link: str) -> list[Asked]:
    """From the `self` link of a search. One that is narrowed, as by date or code, shows nothing."""
    path, _, query = link[:LONGEST_NAME].partition("?")
    given = parse_qs(query)
    patient = (given.get("patient") or given.get("subject") or [""])[0]
    kind = _KIND_OF_TYPE.get(path.rpartition("/")[2])
    if not (kind and patient and given.keys() <= _NOT_NARROWING):
        return []
    return [Asked(from_url(patient if "/" in patient else f"Patient/{patient}"), kind)]


def of_procedure(procedure: resources.Procedure, subject: Name, counts: Counter[str]) -> Event:
    period = procedure.performed_period
    day = first_day(counts, procedure.performed_date_time, period.start, period.end)
    return Event(subject, PROCEDURES, day, _code(procedure.code, _BILLED))


def of_observation(
    observation: resources.Observation, subject: Name, counts: Counter[str]
) -> Iterator[Event]:
    """A panel, such as blood pressure, gives its components."""
    times = (
        observation.effective_date_time,
        observation.effective_instant,
        observation.effective_period.start,
    )
    day = first_day(counts, *times, observation.issued)
    for part in (observation, *observation.component):
        value, unit = _value(part)
        if part.modifier_extension:
            counts["Observation components left out for a modifierExtension"] += 1
        elif (
            value is not None
            or part is not observation
            or not (observation.component or observation.has_member)
        ):
            yield Event(subject, MEASUREMENTS, day, _code(part.code, _LOINC), value, unit[:LONGEST_NAME])


def of_encounter(setting: resources.Coding, subject: Name, day: date | None, is_stay: bool) -> Event:
    said = concept(VISITS, setting.code or "") or concept(VISITS, setting.display or "")
    return Event(subject, VISITS, day, said or ("inpatient" if is_stay else ""))


def of_service(service: Concept, subject: Name, day: date | None, in_stay: bool) -> Iterator[Event]:
    """What a claim bills, and the visit that it implies. A code of another system is no procedure."""
    if any(each.code and _BILLED.search(each.system or "") for each in service.coding):
        code = _code(service, _BILLED)
        yield Event(subject, PROCEDURES, day, code)
        for setting, codes in _VISIT_CODES.items():
            if not in_stay and codes.match(code):
                yield Event(subject, VISITS, day, setting)


def _code(said: Concept, preferred: re.Pattern[str]) -> str:
    """The order of codings means nothing, so the choice does not depend on it."""
    codes = [(not preferred.search(each.system or ""), each.code) for each in said.coding if each.code]
    return (min(codes)[1] if codes else said.words())[:LONGEST_NAME]


def _value(part: resources.Result) -> tuple[float | str | None, str]:
    if quantity := part.value_quantity:
        value = f"{quantity.comparator}{quantity.value}" if quantity.comparator else quantity.value
        return value, quantity.code or quantity.unit or ""
    if answer := part.value_codeable_concept:
        return answer.text or next((each.display for each in answer.coding if each.display), ""), ""
    if part.value_boolean is not None:
        return str(part.value_boolean), ""
    return part.value_string if part.value_integer is None else part.value_integer, ""
