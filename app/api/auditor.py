"""Group commit: records that arrive together, or while a commit is under way, share the next one."""

import asyncio
import hmac
import os
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from tempfile import NamedTemporaryFile

from sqlalchemy import Engine

from zcor.app.api.problems import Problem
from zcor.app.database.audit import Entry, append
from zcor.app.database.engine import PATIENCE_SECONDS
from zcor.app.logs import log, trace
from zcor.app.outages import DATABASE_AWAY
from zcor.app.settings import Settings

_Waiter = tuple[Entry, asyncio.Future[bool]]


def digest_key(settings: Settings) -> hmac.HMAC:
    """What input digests start from. Without the secret, no guessed history can be checked against one."""
    if settings.audit_secret is not None:
        return hmac.new(settings.audit_secret.get_secret_value().encode(), digestmod="sha256")
    path = settings.state / "audit-secret"
    if not path.exists():
        with NamedTemporaryFile(dir=settings.state, buffering=0) as draft, suppress(FileExistsError):
            draft.write(secrets.token_hex(32).encode())
            os.fsync(draft.fileno())
            path.hardlink_to(draft.name)  # Unlike a rename, this lets the first of several workers win.
    return hmac.new(path.read_bytes(), digestmod="sha256")


class Auditor:
    def __init__(self, database: Engine) -> None:
        self._database = database
        self._thread = ThreadPoolExecutor(1, "audit")
        self._waiting: list[_Waiter] = []
        self._busy = self._failing = False

    async def commit(self, entry: Entry) -> None:
        loop = asyncio.get_running_loop()
        committed: asyncio.Future[bool] = loop.create_future()
        self._waiting.append((entry, committed))
        if not self._busy:
            self._busy = True
            loop.call_soon(self._write_group)
        deadline = loop.call_later(3 * PATIENCE_SECONDS, _settle, committed, False)
        try:
            if not await committed:
                raise Problem(503, f"no answer is given without its audit record, and {DATABASE_AWAY}")
        finally:
            deadline.cancel()

    def close(self) -> None:
        self._thread.shutdown()

    def _write_group(self) -> None:
        group = [waiter for waiter in self._waiting if not waiter[1].done()]
        self._waiting = []
        self._busy = bool(group)
        if group:
            writing = asyncio.get_running_loop().run_in_executor(self._thread, self._write, group)
            writing.add_done_callback(lambda done: self._finish(group, done.exception()))

    def _write(self, group: list[_Waiter]) -> None:
        with self._database.begin() as connection:
            append(connection, [entry for entry, _ in group])

    def _finish(self, group: list[_Waiter], error: BaseException | None) -> None:
        if error is not None and not self._failing:
            log("audit writes are failing", "error", trace=trace(error))
        self._failing = error is not None
        for _, committed in group:
            _settle(committed, error is None)
        self._write_group()


def _settle(committed: asyncio.Future[bool], written: bool) -> None:
    if not committed.done():
        committed.set_result(written)
