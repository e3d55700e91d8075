"""Gathering each patient's facts from files that hold them in any order, on disk to bound memory."""

import pickle
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

from zcor.models.errors import InputError
from zcor.models.readers.fhir.facts import Diagnosis, Drug, Fact, Person, Product
from zcor.models.readers.rows import MAX_UNMATCHED_SHARE

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE people (fact BLOB);
CREATE TABLE names (name TEXT, identity TEXT);
CREATE TABLE facts (subject TEXT, fact BLOB);
CREATE TABLE shared (name TEXT PRIMARY KEY, fact BLOB);
"""
_INDEXES = """
CREATE INDEX by_subject ON facts (subject);
CREATE INDEX by_name ON names (name, identity);
"""
_AMBIGUOUS = """
SELECT 1 FROM names WHERE name IN (SELECT subject FROM facts)
GROUP BY name HAVING count(DISTINCT identity) > 1
"""
_ORPHANS = "SELECT count(*), total(subject NOT IN (SELECT name FROM names)) FROM facts"


class Index:
    """The pickles never leave this process's private scratch folder."""

    def __init__(self, folder: Path) -> None:
        self._database = sqlite3.connect(folder / "facts", check_same_thread=False)
        self._database.executescript(_SCHEMA)

    def close(self) -> None:
        self._database.close()

    def add(self, facts: Iterable[Fact]) -> None:
        execute = self._database.execute
        for fact in facts:
            stored = pickle.dumps(fact)
            if isinstance(fact, Person):
                execute("INSERT INTO people VALUES (?)", (stored,))
                for name in fact.names:
                    execute("INSERT INTO names VALUES (?, ?)", (name, fact.id))
            elif not isinstance(fact, Product) and fact.subject is not None:
                execute("INSERT INTO facts VALUES (?, ?)", (fact.subject.key, stored))
            elif not isinstance(fact, Drug):
                for name in fact.names:
                    execute("INSERT OR IGNORE INTO shared VALUES (?, ?)", (name, stored))

    def finish(self, label: str) -> int:
        """Check the join, and give the number of resources that match no patient."""
        self._database.executescript(_INDEXES)
        if not self._database.execute("SELECT 1 FROM people").fetchone():
            raise InputError(f"{label} holds no Patient resource, which gives sex and birth date")
        if self._database.execute(_AMBIGUOUS).fetchone():
            raise InputError(
                f"{label}: a reference fits several Patients, which share a fullUrl or identifier"
            )
        total, orphans = self._database.execute(_ORPHANS).fetchone()
        if orphans > MAX_UNMATCHED_SHARE * total:
            raise InputError(
                f"{label}: {int(orphans):,} of {total:,} resources refer to a Patient that is not there"
            )
        return int(orphans)

    def charts(self) -> Iterator[tuple[Person, list[Fact]]]:
        """Each Patient, in the order of the files."""
        for (stored,) in self._database.execute("SELECT fact FROM people ORDER BY rowid"):
            person: Person = pickle.loads(stored)
            facts = self._load("SELECT fact FROM facts WHERE subject = ?", person.names)
            wanted = {fact.medication for fact in facts if isinstance(fact, Drug)}
            wanted |= {fact.encounter for fact in facts if isinstance(fact, Diagnosis)}
            yield person, facts + self._load("SELECT fact FROM shared WHERE name = ?", wanted)

    def _load(self, query: str, names: Iterable[str]) -> list[Fact]:
        execute = self._database.execute
        return [pickle.loads(stored) for name in sorted(names) for (stored,) in execute(query, (name,))]
