"""API keys. A key is 256 random bits, so one SHA-256 is hash enough."""

import re
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from sqlalchemy import Engine, RowMapping

from zcor.app.database.schema import api_keys
from zcor.models.errors import InputError
from zcor.models.store.artifact import NAME_PATTERN

REFRESH_SECONDS = 0.25
"""How often a running service reads the keys again."""

TRUSTED_SECONDS = 10
"""How long it goes on with the keys it knows while the database is away."""

KEYED_MARKER = "keyed"
"""A file in the state folder, so that losing the database does not open the service to everyone."""


class Caller(NamedTuple):
    name: str
    auditor: bool = False


def create_key(database: Engine, name: str, auditor: bool = False) -> str:
    """Keys of one name are one caller, so a key can be replaced without losing jobs and records."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise InputError("a caller's name has up to 64 letters, digits, dots, dashes and underscores")
    key_id = secrets.token_hex(4)
    token = f"zcor_{key_id}_{secrets.token_hex(32)}"
    with database.begin() as connection:
        connection.execute(
            api_keys.insert().values(
                id=key_id, name=name, digest=_digest(token), auditor=auditor, created=datetime.now(UTC)
            )
        )
    return token


def revoke_keys(database: Engine, name_or_id: str) -> int:
    named = (api_keys.c.name == name_or_id) | (api_keys.c.id == name_or_id)
    with database.begin() as connection:
        revoke = (
            api_keys.update().where(named, api_keys.c.revoked.is_(None)).values(revoked=datetime.now(UTC))
        )
        if not (count := connection.execute(revoke).rowcount):
            raise InputError("no key in use has that name or id; `zcor keys list` shows them")
    return count


def list_keys(database: Engine) -> Sequence[RowMapping]:
    with database.connect() as connection:
        return connection.execute(api_keys.select().order_by(api_keys.c.created)).mappings().all()


class KeyRing:
    """The keys in memory, so that checking one costs no query."""

    def __init__(self, database: Engine, state: Path) -> None:
        self._database, self._marker = database, state / KEYED_MARKER
        self.in_use = False
        """Whether a key was ever made. Revoking the last one does not open the service again."""
        self.refresh()
        if not self.in_use and self._marker.exists():
            raise InputError(
                "this service had API keys, and its database now has none: restore the database, "
                "or start afresh with `zcor keys create NAME`"
            )

    def refresh(self) -> None:
        keys = list_keys(self._database)
        self._callers = {
            key["digest"]: Caller(key["name"], key["auditor"]) for key in keys if not key["revoked"]
        }
        self._refreshed = monotonic()
        if keys and not self.in_use:
            self.in_use = True
            self._marker.touch(0o600)

    @property
    def current(self) -> bool:
        return monotonic() - self._refreshed < TRUSTED_SECONDS

    def caller(self, token: str) -> Caller | None:
        return self._callers.get(_digest(token))


def _digest(token: str) -> str:
    return sha256(token.encode()).hexdigest()
