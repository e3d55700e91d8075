"""Audit records: writing them durably, finding them, and deleting them when their time is up."""

import secrets
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection, Engine, RowMapping, func, select

from zcor.app.database.keys import Caller
from zcor.app.database.schema import audit_records

ROWS_PER_TRANSACTION = 2000
"""SQLite has one writer at a time, so bulk work commits in steps, between which requests get their turn."""

_INDEXED_CHARACTERS = 512
_records = audit_records.c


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


def new_id() -> str:
    """Ids rise with time, which keeps inserts at the end of their index."""
    return f"{time.time_ns() // 1_000_000:012x}{secrets.token_hex(10)}"


def append(connection: Connection, entries: Sequence[Entry]) -> None:
    """Add the entries' records, in the caller's transaction."""
    now = datetime.now(UTC)
    rows = [
        {**entry._asdict(), "time": now, "position": position, "patient_id": _indexable(id), "result": result}
        for entry in entries
        for position, (id, result) in enumerate(
            zip(entry.patient_ids, entry.results, strict=True), entry.first_position
        )
    ]
    connection.execute(audit_records.insert(), rows)


def _indexable(patient_id: str | None) -> str | None:
    """PostgreSQL stores no NUL and indexes no long text."""
    return patient_id and patient_id[:_INDEXED_CHARACTERS].replace("\0", "\ufffd")


def find_records(
    database: Engine,
    viewer: Caller,
    limit: int,
    *,
    id: str | None = None,
    patient_id: str | None = None,
    caller: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    after: int = 0,
) -> Sequence[RowMapping]:
    """Oldest first. Only an auditor sees other callers' records."""
    query = audit_records.select().where(_records.sequence > after).order_by(_records.sequence).limit(limit)
    equal = [(_records.id, id), (_records.patient_id, patient_id), (_records.caller, caller)]
    query = query.where(*(column == _indexable(value) for column, value in equal if value is not None))
    if not viewer.auditor:
        query = query.where(_records.caller == viewer.name)
    if since is not None:
        query = query.where(_records.time >= since)
    if until is not None:
        query = query.where(_records.time < until)
    with database.connect() as connection:
        return connection.execute(query).mappings().all()


def next_position(database: Engine, id: str) -> int:
    """Where a resumed job's records go on."""
    with database.connect() as connection:
        last = connection.scalar(select(func.max(_records.position)).where(_records.id == id))
    return 0 if last is None else int(last) + 1


def delete_expired_records(database: Engine, retention_days: float) -> bool:
    """Delete one step's worth, and say whether more may be left."""
    cutoff = datetime.now(UTC) - timedelta(days=retention_days)
    expired = select(_records.sequence).where(_records.time < cutoff).limit(ROWS_PER_TRANSACTION)
    with database.begin() as connection:
        deleted = connection.execute(audit_records.delete().where(_records.sequence.in_(expired))).rowcount
    return deleted == ROWS_PER_TRANSACTION
