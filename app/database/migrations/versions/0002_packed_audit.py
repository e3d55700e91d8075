"""Many answers to an audit row, and the service's own row. Earlier records stay as they are."""

from alembic import op
from sqlalchemy import BigInteger, Column, DateTime, Integer, LargeBinary, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("audit_records", Column("answers", Integer, nullable=False, server_default="1"))
    op.add_column("audit_records", Column("packed", LargeBinary))
    op.create_table(
        "audit_patients",
        Column("patient_id", Text, primary_key=True),
        Column("sequence", BigInteger, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "service",
        Column("id", Integer, primary_key=True, autoincrement=False),
        *(Column(name, BigInteger, nullable=False) for name in ("last_sequence", "heartbeats")),
        *(Column(name, DateTime(timezone=True)) for name in ("trusted_time", "clock_checked")),
        Column("state_folder", Text),
    )
    op.execute(
        "INSERT INTO service (id, heartbeats, last_sequence, trusted_time) VALUES (1, 0, "
        "(SELECT coalesce(max(sequence), 0) FROM audit_records), "
        "(SELECT time FROM audit_records ORDER BY sequence DESC LIMIT 1))"
    )
    if op.get_bind().dialect.name == "postgresql":
        # An instance of the earlier release now fails to write, where it would take numbers out of turn.
        op.alter_column("audit_records", "sequence", server_default=None)
