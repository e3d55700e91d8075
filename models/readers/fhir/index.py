"""Gathering each patient's facts from files that hold them in any order, on disk to bound memory."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from msgspec.msgpack import Decoder, encode
from msgspec.structs import replace

from zcor.models.errors import InputError
from zcor.models.readers.fhir.facts import Diagnosis, Event, Fact, Person, Procedure, Product, Visit
from zcor.models.readers.fhir.people import join_copies, link_records
from zcor.models.readers.rows import MAX_UNMATCHED_SHARE

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE people (id TEXT, fact BLOB);
CREATE TABLE names (name TEXT, id TEXT);
CREATE TABLE links (name TEXT, id TEXT);
CREATE TABLE facts (subject TEXT, is_event INTEGER, number INTEGER, facts BLOB);
CREATE TABLE shared (name TEXT PRIMARY KEY, fact BLOB);
"""
_INDEXES = """
CREATE INDEX by_subject ON facts (subject, is_event, number);
CREATE INDEX by_name ON names (name, id);
"""
_PEOPLE = "SELECT id, fact FROM people {} ORDER BY min(rowid) OVER (PARTITION BY id), rowid"
_LINKED = """
WHERE id IN (SELECT id FROM links UNION SELECT id FROM names WHERE name IN (SELECT name FROM links))
"""
_AMBIGUOUS = """
SELECT 1 FROM names WHERE name IN (SELECT subject FROM facts) GROUP BY name HAVING count(DISTINCT id) > 1
"""
_OWN = "SELECT facts FROM facts WHERE subject = ? ORDER BY rowid"
# Apart, so that a mass of results cannot hide diagnoses that match nobody.
_ORPHANS = """
SELECT sum(number), sum(number * (subject NOT IN (SELECT name FROM names))) FROM facts GROUP BY is_event
"""

_PERSON, _FACTS = Decoder(Person), Decoder(list[Fact])
_SHARED: Decoder[Visit | Product | Procedure] = Decoder(Visit | Product | Procedure)


class Index:
    def __init__(self, folder: Path) -> None:
        self._database = sqlite3.connect(folder / "facts", check_same_thread=False)
        self._database.executescript(_SCHEMA)
        self._linked: dict[str, Person] = {}
        self._has_shared = False

    def close(self) -> None:
        self._database.close()

    def add(self, facts: Iterable[Fact]) -> None:
        """The facts of one subject are stored in one row, so a large batch is quicker."""
        about: defaultdict[tuple[str, bool], list[Fact]] = defaultdict(list)
        for fact in facts:
            if isinstance(fact, Person):
                self._database.execute("INSERT INTO people VALUES (?, ?)", (fact.id, encode(fact)))
                self._name("names", fact.names, fact.id)
                self._name("links", [name.key for _, name in fact.links], fact.id)
            elif not isinstance(fact, (Product, Procedure)) and fact.subject:
                about[fact.subject.key, not isinstance(fact, (Diagnosis, Visit))].append(fact)
            elif isinstance(fact, (Visit, Product, Procedure)):
                self._share(fact)
        rows = ((subject, is_event, len(own), encode(own)) for (subject, is_event), own in about.items())
        self._database.executemany("INSERT INTO facts VALUES (?, ?, ?, ?)", rows)

    def finish(self, label: str) -> int:
        """Check the join, and give the number of resources that match no patient."""
        execute = self._database.execute
        self._database.executescript(_INDEXES)
        if not execute("SELECT 1 FROM people").fetchone():
            raise InputError(f"{label} holds no Patient resource, which gives sex and birth date")
        groups = link_records(list(self._people(_LINKED)))
        execute(f"DELETE FROM names {_LINKED}")
        for group in groups:
            self._name("names", group[0].names, group[0].id)
            self._linked |= {person.id: person for person in group}
        if execute(_AMBIGUOUS).fetchone():
            raise InputError(
                f"{label}: a reference fits several Patients, which share a fullUrl or identifier"
            )
        counts = execute(_ORPHANS).fetchall()
        for total, orphans in counts:
            if orphans > MAX_UNMATCHED_SHARE * total:
                raise InputError(
                    f"{label}: {orphans:,} of {total:,} resources refer to a Patient that is not there"
                )
        return sum(orphans for _, orphans in counts)

    def charts(self) -> Iterator[tuple[Person, list[Fact]]]:
        """Each Patient, in the order of the files."""
        for written in self._people():
            person = self._linked.get(written.id, written)
            facts: list[Fact] = []
            for name in () if person.retired else sorted(set(person.names)):
                for (stored,) in self._database.execute(_OWN, (name,)):
                    facts += _FACTS.decode(stored)
            yield person, [*facts, *self._wanted_by(facts)] if self._has_shared else facts

    def _people(self, where: str = "") -> Iterator[Person]:
        for _, copies in groupby(self._database.execute(_PEOPLE.format(where)), lambda row: row[0]):
            yield join_copies([_PERSON.decode(stored) for _, stored in copies])

    def _name(self, table: str, names: list[str], patient_id: str) -> None:
        if names:
            rows = ((name, patient_id) for name in names)
            self._database.executemany(f"INSERT INTO {table} VALUES (?, ?)", rows)

    def _share(self, fact: Visit | Product | Procedure) -> None:
        """It is stored under each of its names, so without them and whatever else could be long."""
        self._has_shared = True
        bare = replace(fact, names=[], listed=[]) if isinstance(fact, Visit) else replace(fact, names=[])
        stored = encode(bare)
        rows = ((name, stored) for name in fact.names)
        self._database.executemany("INSERT OR IGNORE INTO shared VALUES (?, ?)", rows)

    def _wanted_by(self, facts: list[Fact]) -> Iterator[Fact]:
        wanted = {fact.medication for fact in facts if isinstance(fact, Event)}
        wanted |= {fact.encounter for fact in facts if isinstance(fact, Diagnosis)}
        visits = [fact for fact in facts if isinstance(fact, Visit)]
        wanted |= {citation.key for visit in visits for listed in visit.listed for citation in listed.cited}
        wanted -= {name for fact in facts if isinstance(fact, (Diagnosis, Visit)) for name in fact.names}
        for name in sorted(wanted):
            for (stored,) in self._database.execute("SELECT fact FROM shared WHERE name = ?", (name,)):
                yield replace(_SHARED.decode(stored), names=[name])
