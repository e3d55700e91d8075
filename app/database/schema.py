"""The tables. A change here needs a migration, and a new `REVISION`."""

from datetime import UTC, datetime

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)

REVISION = "0002"


class Moment(TypeDecorator[datetime]):
    """A time in UTC. SQLite keeps no time zone, so it is put back on the way out."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)


metadata = MetaData()

audit_records = Table(
    "audit_records",
    metadata,
    Column("sequence", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
    Column("id", Text, nullable=False),
    Column("position", Integer, nullable=False),
    Column("time", Moment, nullable=False, index=True),
    Column("caller", Text, nullable=False),
    Column("route", Text, nullable=False),
    Column("model", Text),
    Column("input_digest", Text, nullable=False),
    Column("patient_id", Text, index=True),
    Column("result", Text, nullable=False),
    # A row of several answers has them in `packed`, the last one's sequence and the first one's position.
    Column("answers", Integer, nullable=False, server_default="1"),
    Column("packed", LargeBinary),
    Index("ix_audit_records_id", "id", "position", unique=True),
)

audit_patients = Table(
    "audit_patients",
    metadata,
    Column("patient_id", Text, primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

service = Table(
    "service",  # One row, for what all the instances share.
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("last_sequence", BigInteger, nullable=False),
    Column("trusted_time", Moment),
    Column("clock_checked", Moment),
    Column("state_folder", Text),
    Column("heartbeats", BigInteger, nullable=False),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("auditor", Boolean, nullable=False),
    Column("created", Moment, nullable=False),
    Column("revoked", Moment),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("caller", Text, nullable=False),
    Column("idempotency_key", Text),
    Column("input_digest", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("demo", Boolean, nullable=False),
    Column("status", Text, nullable=False, index=True),
    Column("created", Moment, nullable=False),
    Column("finished", Moment),
    Column("patients", BigInteger),
    Column("patients_done", BigInteger, nullable=False),
    Column("summary", Text),
    Column("error", Text),
    UniqueConstraint("caller", "idempotency_key", name="uq_jobs_idempotency_key"),
)

spent_tokens = Table(
    "spent_tokens",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("expires", Moment, nullable=False),
)
