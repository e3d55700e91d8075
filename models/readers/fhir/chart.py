"""Joining one patient's facts into the record that every format comes down to."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import islice

from zcor.models.errors import LimitError
from zcor.models.readers.fhir.concepts import Code
from zcor.models.readers.fhir.facts import Diagnosis, Drug, Fact, Person, Product, Visit
from zcor.models.readers.fhir.resources import FhirError
from zcor.models.records.assembly import MAX_EVENTS
from zcor.models.records.requests import MAX_ID_LENGTH, PatientRecord, Prescription

OTHER_SUBJECT = "Resources left out as being about another patient"

_UNRESOLVED: Code = ("?unresolved reference", None)


def only_patient(facts: Sequence[Fact], path: str) -> Person:
    """Each claim may contain its own copy of the Patient."""
    copies = [fact for fact in facts if isinstance(fact, Person)]
    people = {person._replace(names=frozenset()) for person in copies}
    if len(people) != 1:
        raise FhirError(
            path, f"should hold exactly one Patient, for sex and birth date, and holds {len(people)}"
        )
    return people.pop()._replace(names=frozenset(name for person in copies for name in person.names))


def record_of(person: Person, facts: Sequence[Fact], counts: Counter[str]) -> PatientRecord:
    """Facts about anybody else are left out. `counts` gains what was left out or assumed."""
    if not 0 < len(person.id) <= MAX_ID_LENGTH:
        raise FhirError(
            "Patient.id", f"is needed, or a fullUrl or identifier, of at most {MAX_ID_LENGTH} characters"
        )
    if person.birth is None:
        raise FhirError("Patient.birthDate", "is missing, or is not a date such as 1947-12-21")
    own: list[Diagnosis | Visit | Drug] = []
    for fact in facts:
        if isinstance(fact, Diagnosis | Visit | Drug):
            if _is_about(person, fact):
                own.append(fact)
            else:
                counts[OTHER_SUBJECT] += 1

    products = {name: fact.text for fact in facts if isinstance(fact, Product) for name in fact.names}
    events = list(islice(_events(own, counts), MAX_EVENTS + 1))
    prescriptions = list(_prescriptions(own, products, counts))
    if max(len(events), len(prescriptions)) > MAX_EVENTS:
        raise LimitError(f"a patient has more than {MAX_EVENTS:,} diagnoses or prescriptions")
    death = person.death
    if person.deceased and death is None:
        counts["Deaths with no date, placed at the last diagnosis"] += 1
        death = max([person.birth, *(day for day, _ in events if day)])
    return PatientRecord(
        patient_id=person.id,
        sex=person.sex,
        birth_date=person.birth,
        death_date=death,
        diagnoses=[{"date": day, "code": code, "system": system} for day, (code, system) in events],
        prescriptions=prescriptions,
    )


def _is_about(person: Person, fact: Diagnosis | Visit | Drug) -> bool:
    if fact.subject is None:
        return True
    key, server = fact.subject
    return key in person.names and (server == person.server or not (server and person.server))


def _events(facts: Sequence[Fact], counts: Counter[str]) -> Iterator[tuple[date | None, Code]]:
    """Each diagnosis on the days when it was coded, which is what a model learnt from billing knows."""
    visits = [fact for fact in facts if isinstance(fact, Visit)]
    conditions = [fact for fact in facts if isinstance(fact, Diagnosis)]
    codes_of = {name: condition.codes for condition in conditions for name in condition.names}
    day_of = {name: visit.day for visit in visits for name in visit.names}

    first_cited: dict[str, date] = {}
    for visit in visits:
        if visit.subject is None:
            continue  # It may date a Condition, but its own diagnoses could be anybody's.
        for days, codes, condition in visit.listed:
            if condition in codes_of:
                if visit.day is None:
                    continue
                codes = codes_of[condition]
                first_cited[condition] = min(visit.day, first_cited.get(condition, date.max))
            elif condition:
                counts["Diagnoses that refer to a Condition which is not there"] += 1
                codes = (_UNRESOLVED,)
            yield from ((day, code) for code in codes for day in days)

    for diagnosis in conditions:
        seen = day_of.get(diagnosis.encounter)
        day = (diagnosis.recorded or seen) if diagnosis.on_problem_list else (seen or diagnosis.recorded)
        if cited := [first_cited[name] for name in diagnosis.names if name in first_cited]:
            listed_earlier = day is not None and day < min(cited)
            if not (listed_earlier if diagnosis.on_problem_list else seen):
                continue  # The visits that cite it have counted it.
        elif day is None and diagnosis.onset and diagnosis.codes:
            counts["Conditions dated by their onset, which may be long before they were coded"] += 1
            day = diagnosis.onset
        yield from ((day, code) for code in diagnosis.codes)


def _prescriptions(
    facts: Sequence[Fact], products: Mapping[str, str], counts: Counter[str]
) -> Iterator[Prescription]:
    for fact in facts:
        if isinstance(fact, Drug):
            if text := products.get(fact.medication) or fact.text:
                yield {"date": fact.day, "drug": text}
            else:
                counts["Medications left out for having no name"] += 1
