"""Group commit: records that arrive together, or while a commit is under way, share the next one."""

import asyncio
import hmac
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from sqlalchemy import Engine

from zcor.app.api.problems import Problem
from zcor.app.database.audit import Entry, NewRow, append, rows_of, withdraw_step
from zcor.app.database.engine import PATIENCE_SECONDS
from zcor.app.database.state_folder import lasting_secret
from zcor.app.logs import log, trace
from zcor.app.outages import DATABASE_AWAY
from zcor.app.settings import Settings

DEADLINE_SECONDS = 3 * PATIENCE_SECONDS
RETRY_SECONDS = 1


def service_secret(settings: Settings) -> bytes:
    given = settings.audit_secret
    return given.get_secret_value().encode() if given else lasting_secret(settings.state / "audit-secret")


def digest_key(settings: Settings) -> hmac.HMAC:
    """What input digests start from. Without the secret, no guessed history can be checked against one."""
    return hmac.new(service_secret(settings), digestmod="sha256")


@dataclass(slots=True)
class _Request:
    id: str
    inserted: bool = False
    """The database may hold a row of it, even if the commit seemed to fail."""
    refused: bool = False


_Waiter = tuple[_Request, NewRow, asyncio.Future[bool]]


class Auditor:
    def __init__(self, database: Engine) -> None:
        self._database = database
        self._thread = ThreadPoolExecutor(1, "audit")
        self._waiting: list[_Waiter] = []
        self._to_withdraw: set[str] = set()
        self._busy = self._failing = False

    async def commit(self, entry: Entry) -> None:
        """Return once the records are safe. If this raises, the audit keeps none of them."""
        request = _Request(entry.id)
        rows = rows_of(entry) if len(entry.results) == 1 else await asyncio.to_thread(rows_of, entry)
        try:
            for row in rows:  # One at a time, so that a large batch holds up no one for long.
                await self._commit_row(request, row)
        except BaseException:
            request.refused = True
            if request.inserted:
                self._to_withdraw.add(request.id)
                self._wake()
            raise

    def close(self) -> None:
        self._thread.shutdown()

    async def _commit_row(self, request: _Request, row: NewRow) -> None:
        loop = asyncio.get_running_loop()
        committed: asyncio.Future[bool] = loop.create_future()
        self._waiting.append((request, row, committed))
        self._wake()
        deadline = loop.call_later(DEADLINE_SECONDS, _settle, committed, False)
        try:
            if not await committed:
                raise Problem(503, f"no answer is given without its audit record, and {DATABASE_AWAY}")
        finally:
            deadline.cancel()

    def _wake(self) -> None:
        if not self._busy:
            self._busy = True
            asyncio.get_running_loop().call_soon(self._start_group)

    def _start_group(self) -> None:
        group = [waiter for waiter in self._waiting if not waiter[2].done()]
        self._waiting, withdrawn = [], list(self._to_withdraw)
        self._busy = bool(group or withdrawn)
        if self._busy:
            writing = asyncio.get_running_loop().run_in_executor(self._thread, self._write, group, withdrawn)
            writing.add_done_callback(lambda done: self._finish(group, withdrawn, done.exception()))

    def _write(self, group: list[_Waiter], withdrawn: list[str]) -> None:
        with self._database.begin() as connection:
            if group:
                append(connection, [row for _, row, _ in group])
            for request, _, _ in group:
                request.inserted = True
            # While the database was slow, some may have been refused.
            for id in withdrawn + [request.id for request, _, _ in group if request.refused]:
                while withdraw_step(connection, id):
                    pass

    def _finish(self, group: list[_Waiter], withdrawn: list[str], error: BaseException | None) -> None:
        if error is None:
            self._to_withdraw.difference_update(withdrawn)
        elif not self._failing:
            log("audit writes are failing", "error", trace=trace(error))
        self._failing = error is not None
        for _, _, committed in group:
            _settle(committed, error is None)
        if self._failing and withdrawn:
            asyncio.get_running_loop().call_later(RETRY_SECONDS, self._start_group)
        else:
            self._start_group()


def _settle(committed: asyncio.Future[bool], written: bool) -> None:
    if not committed.done():
        committed.set_result(written)
