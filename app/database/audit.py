"""Audit records: writing, reading and deleting them.

A lone answer is one row. The answers of a batch or a job are compressed together, many to a row, and
`audit_patients` says which rows hold a patient. Readers get one `Record` for each answer either way.
"""

import secrets
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson
import zstandard
from sqlalchemy import (
    ColumnElement,
    Connection,
    Engine,
    Row,
    Select,
    bindparam,
    func,
    literal,
    select,
    union_all,
)

from zcor.app.database.keys import Caller
from zcor.app.database.schema import audit_patients, audit_records, service

RECORDS_PER_STEP = 2048
"""The audit has one writer at a time, so bulk work commits in steps, between which requests get a turn."""

PAUSE_SECONDS = 0.002
"""Between steps, since SQLite keeps no queue of those who wait."""

CHARACTERS_PER_ROW = 2_000_000
_ROWS_PER_QUERY = 10_000
_ROWS_IN_MEMORY = 32
_INDEXED_CHARACTERS = 512

_records, _patients = audit_records.c, audit_patients.c
_TAKE_NUMBERS = service.update().values(last_sequence=service.c.last_sequence + bindparam("taken"))
_INSERT = audit_records.insert().values(
    sequence=select(service.c.last_sequence).scalar_subquery() - bindparam("later")
)

NewRow = dict[str, Any]


class Entry(NamedTuple):
    """The answers of one request, or of a run of a job's patients. Each becomes one record."""

    id: str
    caller: str
    route: str
    model: str | None
    input_digest: str
    patient_ids: Sequence[str | None]
    results: Sequence[str]
    first_position: int = 0


class Record(NamedTuple):
    sequence: int
    id: str
    position: int
    time: datetime
    caller: str
    route: str
    model: str | None
    input_digest: str
    patient_id: str | None
    result: str
    """JSON."""


def new_id() -> str:
    """Ids rise with time, which keeps inserts at the end of their index."""
    return f"{time.time_ns() // 1_000_000:012x}{secrets.token_hex(10)}"


def rows_of(entry: Entry) -> list[NewRow]:
    """What `append` stores. It is made apart, so that no transaction waits for the compression."""
    shared = {name: getattr(entry, name) for name in ("id", "caller", "route", "model", "input_digest")}
    step = min(RECORDS_PER_STEP, CHARACTERS_PER_ROW // max(map(len, entry.results), default=1) + 1)
    rows = []
    for start in range(0, len(entry.results), step):
        ids = [_indexable(each) for each in entry.patient_ids[start : start + step]]
        results = entry.results[start : start + step]
        row = {**shared, "position": entry.first_position + start, "answers": len(ids)}
        if len(ids) == 1:
            row |= {"patient_id": ids[0], "result": results[0], "packed": None}
        else:
            text = "\0".join([orjson.dumps(ids).decode(), *results])  # JSON holds no NUL.
            packed = zstandard.compress(text.encode(), 1)
            row |= {"patient_id": None, "result": "", "packed": packed, "patient_ids": ids}
        rows.append(row)
    return rows


def append(connection: Connection, rows: Sequence[NewRow]) -> None:
    """Add rows in the caller's transaction.

    Taking their numbers locks the counter until the commit. So records appear in the order of `sequence`, no
    number is used twice, and a reader who pages by it misses none.
    """
    later = sum(row["answers"] for row in rows)
    connection.execute(_TAKE_NUMBERS, {"taken": later})
    now, values = datetime.now(UTC), []
    for row in rows:
        later -= row["answers"]
        values.append({**row, "time": now, "later": later})
        if row["packed"]:
            sequence = connection.execute(select(service.c.last_sequence)).scalar_one() - later
            patients = _listed(connection, row["patient_ids"]).add_columns(literal(sequence)).distinct()
            connection.execute(audit_patients.insert().from_select(["patient_id", "sequence"], patients))
    connection.execute(_INSERT, values)


def read_records(
    database: Engine,
    viewer: Caller | None = None,
    *,
    id: str | None = None,
    patient_id: str | None = None,
    caller: str | None = None,
    route: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    after: int = 0,
) -> Iterator[Record]:
    """Every record that matches, oldest first, in bounded memory and with no long transaction.

    A viewer who is no auditor sees only their own.
    """
    equal = [(_records.id, id), (_records.caller, caller), (_records.route, route)]
    query = select(_records.sequence).order_by(_records.sequence).limit(_ROWS_PER_QUERY)
    query = query.where(*(column == _indexable(value) for column, value in equal if value is not None))
    if (patient_id := _indexable(patient_id)) is not None:
        holding = (
            select(each.sequence).where(each.patient_id == patient_id) for each in (_records, _patients)
        )
        query = query.where(_records.sequence.in_(union_all(*(each.correlate(None) for each in holding))))
    if viewer is not None and not viewer.auditor:
        query = query.where(_records.caller == viewer.name)
    if since is not None:
        query = query.where(_records.time >= since)
    if until is not None:
        query = query.where(_records.time < until)
    for row in _matching_rows(database, query, after):
        first, about = row.sequence - row.answers + 1, (row.time, row.caller, row.route, row.model)
        entry_id, position, digest = row.id, row.position, row.input_digest
        for i, (patient, result) in enumerate(zip(*_answers(row), strict=True)):
            if first + i > after and patient_id in (None, patient):
                yield Record(first + i, entry_id, position + i, *about, digest, patient, result)


def next_position(database: Engine, id: str) -> int:
    """How many records an id has, and so where a resumed job's go on."""
    last = select(_records.position + _records.answers).where(_records.id == id)
    with database.connect() as connection:
        return int(connection.scalar(last.order_by(_records.position.desc()).limit(1)) or 0)


def delete_step(connection: Connection, *conditions: ColumnElement[bool]) -> bool:
    """Delete one step's worth of the rows that match, and say whether there were any."""
    matching = select(_records.sequence, _records.answers).where(*conditions).limit(RECORDS_PER_STEP)
    chosen, room = [], RECORDS_PER_STEP
    for sequence, answers in connection.execute(matching).all():
        if room > 0:
            chosen.append(sequence)
            room -= answers
    if chosen:
        are_chosen = _records.sequence.in_(chosen)
        for row in connection.execute(audit_records.select().where(are_chosen, _records.answers > 1)).all():
            held = _patients.patient_id.in_(_listed(connection, _answers(row)[0]))
            connection.execute(audit_patients.delete().where(held, _patients.sequence == row.sequence))
        connection.execute(audit_records.delete().where(are_chosen))
    return bool(chosen)


def withdraw_step(connection: Connection, id: str) -> bool:
    """As `delete_step`, for the records of answers that were never given."""
    return delete_step(connection, _records.id == id)


def _matching_rows(database: Engine, sequences: Select[Any], after: int) -> Iterator[Row[Any]]:
    while True:
        with database.connect() as connection:
            found = connection.scalars(sequences.where(_records.sequence > after)).all()
        for start in range(0, len(found), _ROWS_IN_MEMORY):
            some = audit_records.select().where(_records.sequence.in_(found[start : start + _ROWS_IN_MEMORY]))
            with database.connect() as connection:
                rows = connection.execute(some.order_by(_records.sequence)).all()
            yield from rows
        if len(found) < _ROWS_PER_QUERY:
            return
        after = found[-1]


def _answers(row: Row[Any]) -> tuple[list[str | None], list[str]]:
    if row.packed is None:
        return [row.patient_id], [row.result]
    ids, *results = zstandard.decompress(row.packed).decode().split("\0")
    return orjson.loads(ids), results


def _listed(connection: Connection, patient_ids: Sequence[str | None]) -> Select[Any]:
    """The ids as a query. One JSON value is far quicker to send than a value for each."""
    ids = orjson.dumps([each for each in patient_ids if each is not None]).decode()
    if connection.dialect.name == "sqlite":
        return select(func.json_each(ids).table_valued("value").c.value)
    return select(func.json_array_elements_text(func.json(ids)))


def _indexable(patient_id: str | None) -> str | None:
    """PostgreSQL stores no NUL and indexes no long text."""
    return patient_id and patient_id[:_INDEXED_CHARACTERS].replace("\0", "\ufffd")
