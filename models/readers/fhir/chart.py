"""Joining one patient's facts into the record that every format comes down to."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from datetime import date
from itertools import islice
from typing import Any

from zcor.models.errors import LimitError
from zcor.models.readers.fhir.concepts import Code
from zcor.models.readers.fhir.facts import (
    Asked,
    Diagnosis,
    Event,
    Fact,
    Listed,
    Person,
    Procedure,
    Product,
    Visit,
)
from zcor.models.readers.fhir.resources import FhirError
from zcor.models.records.assembly import MAX_EVENTS
from zcor.models.records.kinds import DRUGS, FIELDS, VISITS
from zcor.models.records.requests import MAX_ID_LENGTH, Invalid, PatientRecord

OTHER_SUBJECT = "Resources left out as being about another patient"
RETIRED = "this Patient has been merged into another (Patient.link), under whose id the record goes on"

MAX_GROWTH = 4
"""The diagnoses that visits may give for each code, date and reference written in the record."""
_ALWAYS_ALLOWED = 5000

_Event = tuple[date | None, Code]


def record_of(
    person: Person, facts: Sequence[Fact], counts: Counter[str], asked: Collection[str] = ()
) -> PatientRecord | Invalid:
    """Facts about anybody else are left out. `counts` gains what was left out or assumed.

    A kind of event is known if any was sent, or it is among those `asked` for.
    """
    if not 0 < len(person.id) <= MAX_ID_LENGTH:
        raise FhirError(
            "Patient.id", f"is needed, or a fullUrl or identifier, of at most {MAX_ID_LENGTH} characters"
        )
    if person.retired:
        return Invalid(person.id, RETIRED)
    if person.fault:
        raise FhirError("Patient", person.fault)
    if person.birth is None:
        raise FhirError("Patient.birthDate", "is missing, or is not a date such as 1947-12-21")
    if any(kind != "replaces" for kind, _ in person.links):
        counts["Patients linked to another record, whose resources count only if they were sent"] += 1

    chart = _Chart(person, facts, counts)
    events = list(islice(chart.diagnoses(), MAX_EVENTS + 1))
    others: Any = {kind: [] for kind in asked} | chart.others()
    if max(map(len, (events, *others.values()))) > MAX_EVENTS:
        raise LimitError(f"a patient has more than {MAX_EVENTS:,} events of one kind")
    death = person.death
    if person.deceased and death is None:
        counts["Deaths with no date, placed at the last diagnosis"] += 1
        today = date.today()  # A mistyped year must not keep the patient alive.
        death = max([person.birth, *(day for day, _ in events if day and day <= today)])
    record = PatientRecord(
        patient_id=person.id,
        sex=person.sex,
        birth_date=person.birth,
        death_date=death,
        diagnoses=[{"date": day, "code": code, "system": system} for day, (code, system) in events],
    )
    record.update(others)
    return record


class _Chart:
    def __init__(self, person: Person, facts: Sequence[Fact], counts: Counter[str]) -> None:
        self._counts = counts
        self._conditions: list[Diagnosis] = []
        self._visits: list[Visit] = []
        self._events: list[Event | Asked] = []
        self._products: dict[str, str] = {}
        self._procedures: set[str] = set()
        names, server = set(person.names), person.server
        for fact in facts:
            if isinstance(fact, (Diagnosis, Visit, Event, Asked)):
                subject = fact.subject
                if subject and (subject.key not in names or (server and not subject.may_be_on(server))):
                    counts[OTHER_SUBJECT] += _is_resource(fact)
                elif isinstance(fact, Diagnosis):
                    self._conditions.append(fact)
                elif isinstance(fact, Visit):
                    self._visits.append(fact)
                else:
                    self._events.append(fact)
            elif isinstance(fact, Product):
                self._products.update(dict.fromkeys(fact.names, fact.text))
            elif isinstance(fact, Procedure):
                self._procedures.update(fact.names)

    def others(self) -> dict[str, list[dict[str, object]]]:
        """The list of each kind for which there is evidence."""
        lists: dict[str, list[dict[str, object]]] = {}
        for event in self._events:
            own, fields = lists.setdefault(event.kind, []), FIELDS[event.kind]
            if isinstance(event, Asked):
                continue
            name = self._products.get(event.medication) or event.name
            if name or event.kind != DRUGS:
                cells = zip(fields.names, (name, event.value, event.unit), strict=False)
                own.append({"date": event.day, **dict(cells)})
            else:
                self._counts["Medications left out for having no name"] += 1
        return lists

    def diagnoses(self) -> Iterator[_Event]:
        """Each diagnosis on the days when it was coded, which is what a model learnt from billing knows."""
        first_cited: dict[int, tuple[date, date]] = {}
        yield from self._of_visits(first_cited)
        visit_of = {name: visit for visit in self._visits if visit.day for name in visit.names}
        for place, condition in enumerate(self._conditions):
            visit, day = visit_of.get(condition.encounter), condition.recorded
            if visit and not (condition.on_problem_list and day):
                day = _day_in(visit, condition)
            if place in first_cited:
                # The visits that cite it have counted it, but not if it was known before them.
                coded, begun = first_cited[place]
                is_earlier = day is not None and day < (coded if condition.on_problem_list else begun)
                if not (is_earlier or (visit and not condition.on_problem_list)):
                    continue
            elif day is None and condition.onset and condition.codes:
                self._counts["Conditions dated by their onset, which may be long before they were coded"] += 1
                day = condition.onset
            for code in condition.codes:
                yield day, code

    def _of_visits(self, first_cited: dict[int, tuple[date, date]]) -> Iterator[_Event]:
        """`first_cited` gains, by a Condition's place, the day and start of the first visit to cite it."""
        # A visit with no subject may date a Condition, but its own diagnoses could be anybody's.
        listings = [(visit, listed) for visit in self._visits if visit.subject for listed in visit.listed]
        if not listings:
            return
        place_of = {name: place for place, each in enumerate(self._conditions) for name in each.names}
        written = sum(_size(condition.codes) for condition in self._conditions)
        for _, listed in listings:
            written += len(listed.days) + _size(listed.codes)
            written += sum(1 + _size(citation.otherwise) for citation in listed.cited)
        room = _ALWAYS_ALLOWED + MAX_GROWTH * written

        for visit, listed in listings:
            for days, codes in self._listed(visit, listed, place_of, first_cited):
                room -= len(days) * _size(codes)
                if room < 0:
                    raise LimitError(
                        f"claims and Encounters multiply out to over {MAX_GROWTH} diagnoses for each code, "
                        "date and reference in them; a claim's diagnoses each need their own sequence"
                    )
                if codes:
                    yield from ((day, code) for code in codes for day in days)

    def _listed(
        self,
        visit: Visit,
        listed: Listed,
        place_of: dict[str, int],
        first_cited: dict[int, tuple[date, date]],
    ) -> Iterator[tuple[Sequence[date | None], Sequence[Code]]]:
        yield listed.days, listed.codes
        for citation in listed.cited:
            place = place_of.get(citation.key)
            if place is None:
                if citation.key not in self._procedures:
                    self._counts["References from a visit to a resource that is not there"] += 1
                    yield listed.days, citation.otherwise
            elif visit.day:
                condition = self._conditions[place]
                day = _day_in(visit, condition) or visit.day
                cited = (day, min(day, visit.start or day))
                first_cited[place] = min(cited, first_cited.get(place, cited))
                yield [day] if visit.runs_until else listed.days, condition.codes


def _is_resource(fact: Diagnosis | Visit | Event | Asked) -> bool:
    """An Encounter's event is counted as its `Visit`."""
    return fact.kind != VISITS if isinstance(fact, Event) else not isinstance(fact, Asked)


def _day_in(visit: Visit, condition: Diagnosis) -> date | None:
    """One Encounter may cover years of visits, and its start would date them all too early."""
    own = condition.recorded or condition.onset
    if visit.runs_until and visit.day and own:
        return min(max(own, visit.day), visit.runs_until)
    return visit.day


def _size(codes: Sequence[Code]) -> int:
    """One coding may hold several codes, and long unread text costs as much as several."""
    return sum(1 + len(text) // (10 if system else 100) for text, system in codes)
