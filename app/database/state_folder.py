"""The state folder that belongs with the database. Jobs' files are there, so all instances need the same."""

import os
import secrets
import time
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile

from sqlalchemy import Engine, select

from zcor.app.database.schema import service
from zcor.models.errors import InputError

HEARTBEAT_SECONDS = 2
PROBE_BYTES = 64_000

ANOTHER_FOLDER = (
    "a running instance uses this database with another state folder: "
    "share one ZCOR_STATE at the same path, or stop that instance"
)


def lasting_secret(path: Path) -> bytes:
    """The random text in this file, which is made on first use."""
    if not path.exists():
        with NamedTemporaryFile(dir=path.parent, buffering=0) as draft, suppress(FileExistsError):
            draft.write(secrets.token_hex(32).encode())
            os.fsync(draft.fileno())
            path.hardlink_to(draft.name)  # Unlike a rename, this lets the first of several workers win.
    return path.read_bytes()


class StateFolder:
    """Running instances send heartbeats. Another folder takes over only when those have stopped."""

    def __init__(self, database: Engine, path: Path) -> None:
        self._database, self._path = database, path
        self._name = f"{lasting_secret(path / 'id').decode()} {path.resolve()}"
        with database.connect() as connection:
            holder, beats = connection.execute(select(service.c.state_folder, service.c.heartbeats)).one()
        if holder != self._name:
            time.sleep(0 if holder is None else 2.5 * HEARTBEAT_SECONDS)
            free = (service.c.heartbeats == beats) | (service.c.state_folder == self._name)
            with database.begin() as connection:
                claim = service.update().where(free).values(state_folder=self._name, heartbeats=beats + 1)
                if not connection.execute(claim).rowcount:
                    raise InputError(ANOTHER_FOLDER)

    def heartbeat(self) -> None:
        beat = service.update().where(service.c.state_folder == self._name)
        with self._database.begin() as connection:
            if not connection.execute(beat.values(heartbeats=service.c.heartbeats + 1)).rowcount:
                raise InputError(ANOTHER_FOLDER)

    def check(self) -> None:
        """Raise unless the folder and the database both take a write. A full disk still answers reads."""
        with TemporaryFile(dir=self._path) as probe:
            probe.write(bytes(PROBE_BYTES))
        self.heartbeat()
