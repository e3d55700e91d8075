"""Deleting audit records whose time is up, in a way that a wrong clock cannot hurry."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, Engine, select

from zcor.app.database.audit import delete_step
from zcor.app.database.schema import audit_records, service
from zcor.app.logs import log

MAX_JUMP = timedelta(days=7)
"""A clock that has moved further since the service last looked may be wrong."""

MAX_PAUSE = timedelta(minutes=10)
"""The service looks every minute, so a longer gap is not time for which it has run."""

_records = audit_records.c


def delete_expired_records(database: Engine, retention_days: float) -> bool:
    """Delete one step's worth, and say whether more may be left."""
    with database.begin() as connection:
        now = _trusted_time(connection)
        cutoff = now - timedelta(days=retention_days)
        expired = [_records.time < cutoff]
        # A record that was dated by a slow clock stays as long as those that were written before it.
        kept = select(_records.sequence).where(_records.time.between(cutoff, now)).order_by(_records.time)
        if (oldest_kept := connection.scalar(kept.limit(1))) is not None:
            expired.append(_records.sequence < oldest_kept)
        return delete_step(connection, *expired)


def _trusted_time(connection: Connection) -> datetime:
    """The clock's time, unless it has jumped: then the time before, which catches up as the service runs."""
    trusted, checked = connection.execute(select(service.c.trusted_time, service.c.clock_checked)).one()
    now, empty = datetime.now(UTC), connection.scalar(select(_records.sequence).limit(1)) is None
    if empty or trusted is None or abs(now - trusted) <= MAX_JUMP:
        trusted = now
    elif checked and timedelta(0) <= now - checked <= MAX_PAUSE:
        trusted += 2 * (now - checked) if trusted < now else timedelta(0)
    else:
        log("the clock has jumped: audit retention does not follow it", "warning", trusted_time=trusted)
    connection.execute(service.update().values(trusted_time=trusted, clock_checked=now))
    return now if now < trusted else trusted
