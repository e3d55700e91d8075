"""Every test here runs on SQLite and on PostgreSQL."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from itertools import islice
from types import SimpleNamespace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import func, select, text

from zcor.app.database import audit, retention
from zcor.app.database.audit import Entry, next_position, read_records, withdraw_step
from zcor.app.database.engine import MIGRATIONS, open_database
from zcor.app.database.jobs import Job, Jobs
from zcor.app.database.keys import Caller, KeyRing, create_key, list_keys, revoke_keys
from zcor.app.database.retention import delete_expired_records
from zcor.app.database.schema import REVISION, audit_patients, audit_records, metadata
from zcor.app.database.tokens import first_use, forget_expired_tokens
from zcor.app.settings import Settings
from zcor.models.errors import InputError

AUDITOR = Caller("auditor", auditor=True)
HOUR = timedelta(hours=1)


@pytest.fixture
def settings(database_url, tmp_path):
    return Settings(database_url=database_url, state=tmp_path)


@pytest.fixture
def database(settings):
    engine = open_database(settings)
    yield engine
    engine.dispose()


def append(database, *entries):
    with database.begin() as connection:
        audit.append(connection, [row for each in entries for row in audit.rows_of(each)])


def find_records(database, viewer, limit, **search):
    return [record._asdict() for record in islice(read_records(database, viewer, **search), limit)]


def entry(id, *patients, caller="ehr"):
    return Entry(id, caller, "/v1/score", "m@1", "digest", patients, ['{"a":"\\t"}'] * len(patients))


def test_the_migrations_give_the_schema(database):
    assert ScriptDirectory(str(MIGRATIONS)).get_current_head() == REVISION
    with database.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_processes_that_start_together_migrate_once_and_later_ones_skip_alembic(database_url, tmp_path):
    script = (
        "import sys; from zcor.app.database.engine import *; "
        f"open_database(Settings(database_url={database_url!r}, state={str(tmp_path)!r})); "
        "print('alembic' in sys.modules)"
    )

    def start(_):
        return subprocess.check_output([sys.executable, "-c", script], text=True).strip()

    with ThreadPoolExecutor() as pool:
        assert "True" in list(pool.map(start, range(3)))
    assert start(0) == "False"


def test_records_that_the_first_release_wrote_after_the_migration_stop_no_later_one(database, settings):
    append(database, entry("a", "p1"))
    with database.begin() as connection:
        connection.execute(text("UPDATE service SET last_sequence = 0"))
    open_database(settings).dispose()
    append(database, entry("b", "p2"))
    assert [record.sequence for record in read_records(database)] == [1, 2]


def test_a_newer_releases_database_is_refused(database, settings):
    with database.begin() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer release"):
        open_database(settings)


def test_records_are_found_by_their_owner_and_by_an_auditor(database):
    append(database, entry("a", "p1", "p2"), entry("b", "p1", caller="lab"))
    append(database, entry("c", None))

    def found(viewer=AUDITOR, limit=10, **search):
        return [(row["id"], row["position"]) for row in find_records(database, viewer, limit, **search)]

    assert found(patient_id="p1") == [("a", 0), ("b", 0)]
    assert found(Caller("lab"), patient_id="p1") == [("b", 0)]
    assert found(Caller("lab"), caller="ehr") == []
    first = find_records(database, AUDITOR, 1)[0]
    assert first["result"] == '{"a":"\\t"}'
    assert found(limit=2, after=first["sequence"]) == [("a", 1), ("b", 0)]
    now = datetime.now(timezone(-5 * HOUR))
    assert len(found(since=now - HOUR, until=now + HOUR)) == 4
    assert found(since=now + HOUR) == found(until=now - HOUR) == []
    assert (next_position(database, "a"), next_position(database, "z")) == (2, 0)


@pytest.mark.parametrize(
    "patient_id", ["a\0b", "'; DROP TABLE jobs; --\t\\N\n", "".join(map(chr, range(9000, 14000)))]
)
def test_any_patient_id_is_stored_and_found(database, patient_id):
    append(database, entry("a", patient_id))
    append(database, entry("b", patient_id, "other"))
    assert len(find_records(database, AUDITOR, 10, patient_id=patient_id)) == 2


def test_only_records_past_their_retention_are_deleted(database):
    append(database, entry("old", *["p"] * 2500), entry("new", "p"))
    with database.begin() as connection:
        old = audit_records.update().where(audit_records.c.id == "old")
        connection.execute(old.values(time=datetime.now(UTC) - 25 * HOUR))
    while delete_expired_records(database, retention_days=1):
        pass
    assert [row["id"] for row in find_records(database, AUDITOR, 10)] == ["new"]
    with database.connect() as connection:
        assert connection.scalar(select(func.count()).select_from(audit_patients)) == 0


def test_packed_answers_are_read_back_one_by_one(database):
    ids = [None if number % 7 == 0 else f"p{number % 3000}é" for number in range(4001)]
    results = [f'{{"n":{number}}}' for number in range(4001)]
    append(database, entry("a", "p1é"), Entry("b", "ehr", "/v1/jobs", "m@1", "digest", ids, results))
    records = list(read_records(database, route="/v1/jobs"))
    assert [(each.position, each.patient_id, each.result) for each in records] == list(
        zip(range(4001), ids, results, strict=True)
    )
    assert [each.sequence for each in records] == list(range(2, 4003))
    assert list(read_records(database, after=records[2500].sequence)) == records[2501:]
    found = [(each.id, each.position) for each in read_records(database, patient_id="p1é")]
    assert found == [("a", 0), ("b", 1), ("b", 3001)]
    assert next_position(database, "b") == 4001


def test_records_appear_in_the_order_of_their_numbers_and_none_is_used_twice(database):
    with ThreadPoolExecutor(1) as other:
        with database.begin() as slow:
            audit.append(slow, audit.rows_of(entry("first", "p")))
            second = other.submit(append, database, entry("second", "p"))
            assert not wait([second], 0.2).done and not list(read_records(database))
        second.result()
    with database.begin() as connection:
        assert withdraw_step(connection, "second")
    append(database, entry("third", "p"))
    assert [(each.sequence, each.id) for each in read_records(database)] == [(1, "first"), (3, "third")]


def test_retention_does_not_follow_a_jump_of_the_clock_but_catches_up(database, monkeypatch):
    start = datetime.now(UTC)

    def kept_at(moment):
        monkeypatch.setattr(retention, "datetime", SimpleNamespace(now=lambda _: moment))
        while delete_expired_records(database, retention_days=10):
            pass
        return len(list(read_records(database)))

    append(database, entry("a", "p"))
    day, minute = 24 * HOUR, HOUR / 60
    for moment in (
        start,
        start + 2600 * day,
        start + 2600 * day + minute,
        start - 9000 * day,
        start + 6 * day,
    ):
        assert kept_at(moment) == 1
    # After a real pause, retention stands an hour before the record's end, and goes on at double speed.
    assert kept_at(start + 10 * day - HOUR) == 1
    kept = [kept_at(start + 40 * day + step * 10 * minute) for step in range(5)]
    assert (kept[:3], kept[-1]) == ([1, 1, 1], 0)


def test_a_record_dated_by_a_slow_clock_stays_with_its_neighbours(database):
    append(database, entry("before", "p"), entry("misdated", "p"))
    with database.begin() as connection:
        misdated = audit_records.update().where(audit_records.c.id == "misdated")
        connection.execute(misdated.values(time=datetime(1970, 1, 2, tzinfo=UTC)))
    assert not delete_expired_records(database, retention_days=1)


def test_keys_are_stored_hashed_and_revoked_by_id_or_name(database, tmp_path):
    ring = KeyRing(database, tmp_path)
    assert not ring.in_use
    old, new = create_key(database, "ehr"), create_key(database, "ehr", auditor=True)
    assert old.split("_")[2] not in str(list_keys(database))
    assert revoke_keys(database, old.split("_")[1]) == 1
    ring.refresh()
    assert (ring.caller(old), ring.caller(new)) == (None, Caller("ehr", auditor=True))
    assert revoke_keys(database, "ehr") == 1
    assert KeyRing(database, tmp_path).in_use and KeyRing(database, tmp_path).caller(new) is None
    with pytest.raises(InputError, match="no key in use"):
        revoke_keys(database, "ehr")
    with pytest.raises(InputError, match="name"):
        create_key(database, "(local)")


def test_a_token_is_spent_until_it_expires(database):
    now = datetime.now(UTC)
    assert first_use(database, "live", now + HOUR) and first_use(database, "expired", now - HOUR)
    forget_expired_tokens(database)
    assert not first_use(database, "live", now + HOUR)
    assert first_use(database, "expired", now + HOUR)


def test_an_idempotency_key_is_per_caller_and_a_cancellation_is_final(database):
    jobs = Jobs(database)
    first = jobs.add(Job("1", "ehr", "key", "digest", "m@1", False, datetime.now(UTC)))
    assert jobs.add(replace(first, id="2")) == first
    assert jobs.add(replace(first, id="3", caller="lab")).id == "3"
    jobs.finish("1", "cancelled")
    jobs.advance("1", patients_done=5)
    jobs.finish("1", "succeeded")
    assert (jobs.get("1").status, jobs.get("1").patients_done) == ("cancelled", 0)
    assert [job.id for job in jobs.unfinished()] == ["3"]
