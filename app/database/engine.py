"""Opening the database, SQLite or PostgreSQL, with its schema up to date."""

import fcntl
import os
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, func, inspect, make_url, select, text
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from zcor.app.database.schema import REVISION, audit_records, service
from zcor.app.settings import Settings
from zcor.models.errors import InputError

MIGRATIONS = Path(__file__).with_name("migrations")
PATIENCE_SECONDS = 5
_MIGRATION_LOCK = int.from_bytes(b"zcor")


def open_database(settings: Settings) -> Engine:
    settings.state.mkdir(mode=0o700, parents=True, exist_ok=True)
    url = _url(settings)
    engine = _sqlite(url) if url.get_backend_name() == "sqlite" else _postgresql(url)
    state = os.open(settings.state, os.O_RDONLY)
    try:
        fcntl.flock(state, fcntl.LOCK_EX)  # SQLite does not wait its turn when it first switches to WAL.
        with engine.begin() as connection:
            if _revision(connection) != REVISION:
                _migrate(connection)
            _catch_up(connection)
    except DBAPIError as error:
        raise InputError(f"cannot open the database: {str(error.orig).splitlines()[0]}") from None
    finally:
        os.close(state)
    return engine


def _url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.state / "zcor.sqlite"))
    try:
        url = make_url(settings.database_url.get_secret_value())
        if url.get_backend_name() in ("postgres", "postgresql"):
            return url.set(drivername="postgresql+psycopg")
        if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
            return url.set(drivername="sqlite")
    except (ArgumentError, ValueError):
        pass
    raise InputError(
        "ZCOR_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE"
    )


def _sqlite(url: URL) -> Engine:
    path = Path(str(url.database)).absolute()
    if not path.exists():
        path.touch(mode=0o600)
    opened = path.stat()
    engine = create_engine(url, hide_parameters=True, connect_args={"timeout": PATIENCE_SECONDS})

    @event.listens_for(engine, "do_connect")
    @event.listens_for(engine, "checkout")
    def require_the_file(*_: object) -> None:
        """SQLite would go on writing to a deleted file, or make an empty one."""
        with suppress(FileNotFoundError):
            if os.path.samestat(path.stat(), opened):
                return
        raise OperationalError(None, None, FileNotFoundError("its file was deleted or replaced"))

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")  # A commit survives a power cut.
        connection.execute("PRAGMA secure_delete = ON")  # Expired records do not linger in free pages.

    return engine


def _postgresql(url: URL) -> Engine:
    patience = {"connect_timeout": str(PATIENCE_SECONDS), "tcp_user_timeout": str(PATIENCE_SECONDS * 2000)}
    try:
        engine = create_engine(
            url.set(query={**patience, **url.query}), hide_parameters=True, pool_pre_ping=True
        )
    except ImportError:
        raise InputError("PostgreSQL needs its driver: install zcor with the `postgres` extra") from None

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        # An instance that is cut off in mid-commit must not keep the audit locked for the others.
        connection.execute(f"SET idle_in_transaction_session_timeout = '{2 * PATIENCE_SECONDS}s'")
        connection.commit()

    return engine


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return str(connection.scalar(text("SELECT version_num FROM alembic_version")))


def _catch_up(connection: Connection) -> None:
    """A service of 0.1.0 that outlived SQLite's migration took audit numbers without counting them."""
    highest = select(func.max(audit_records.c.sequence)).scalar_subquery()
    behind = service.c.last_sequence < highest
    if connection.scalar(select(behind)):  # Read first, so that opening does not wait for a writer.
        connection.execute(service.update().where(behind).values(last_sequence=highest))


def _migrate(connection: Connection) -> None:
    # Imported here because it takes a noticeable part of the start-up time.
    from alembic.command import upgrade
    from alembic.config import Config
    from alembic.util import CommandError

    # Several processes may start at once; the later ones find nothing left to do.
    sqlite = connection.dialect.name == "sqlite"
    connection.exec_driver_sql(
        "BEGIN IMMEDIATE" if sqlite else f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
    )
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    try:
        upgrade(config, REVISION)
    except CommandError:
        raise InputError("the database was set up by a newer release: upgrade zcor") from None
