"""Everything that one worker process holds, and the tasks that it repeats in the background."""

import atexit
from collections import Counter
from collections.abc import Callable, Iterable
from threading import Event, Thread
from typing import Any

from zcor.app.api.auditor import Auditor, digest_key
from zcor.app.api.lanes import Lanes
from zcor.app.api.metrics import Metrics
from zcor.app.api.registry import ModelKind, Registry
from zcor.app.database.engine import PATIENCE_SECONDS, open_database
from zcor.app.database.keys import REFRESH_SECONDS, KeyRing
from zcor.app.database.retention import delete_expired_records
from zcor.app.database.state_folder import HEARTBEAT_SECONDS, StateFolder
from zcor.app.database.tokens import forget_expired_tokens
from zcor.app.logs import log, trace
from zcor.app.settings import Settings, is_loopback
from zcor.models.errors import InputError
from zcor.models.store.artifact import Kind
from zcor.models.store.store import Store

STORE_POLL_SECONDS = 0.5
EXPIRY_SECONDS = 60


class Service:
    def __init__(self, settings: Settings, kinds: Iterable[ModelKind[Any]]) -> None:
        self.settings = settings
        self.database = open_database(settings)
        self.keys = KeyRing(self.database, settings.state)
        if not self.keys.in_use and not is_loopback(settings.host):
            raise InputError(
                "without an API key the service listens only on loopback: run `zcor keys create NAME`"
            )
        store = Store(settings.store, settings.demo_store)
        self.models = Registry(store, kinds, _default_models(settings), settings.state)
        self.state_folder = StateFolder(self.database, settings.state)
        self.digest_key = digest_key(settings)
        self.metrics = Metrics(self.models)
        self.auditor: Auditor | None = None
        self.held_bytes = Counter[str]()
        """Of the bodies and answers in memory, by caller."""
        self.stopping = Event()
        self._tasks: dict[str, Callable[[], None]] = {}
        self._threads: list[Thread] = []
        self.repeat("keys", REFRESH_SECONDS, self.keys.refresh)
        self.repeat("models", STORE_POLL_SECONDS, self.models.refresh)
        self.repeat("heartbeat", HEARTBEAT_SECONDS, self.state_folder.heartbeat)
        self.repeat("expiry", EXPIRY_SECONDS, self._expire)

    def repeat(self, name: str, seconds: float, task: Callable[[], None]) -> None:
        """Run `task` from `start` to `close`, in a thread of its own. A run of failures is logged once."""

        def run() -> None:
            failing = False
            while not self.stopping.is_set():
                try:
                    task()
                    failing = False
                except Exception as error:
                    if not failing:
                        log("task failed", "error", task=name, trace=trace(error))
                    failing = True
                self.stopping.wait(seconds)

        self._tasks[name] = run

    def start(self) -> None:
        """Does nothing if the service is running."""
        if not self._threads:
            self.keys.refresh()  # The first key may have been made since.
            self.auditor = Auditor(self.database) if self.settings.audit else None
            self.lanes = Lanes(self.settings)
            self.stopping.clear()
            self._threads = [Thread(target=run, name=name, daemon=True) for name, run in self._tasks.items()]
            for thread in self._threads:
                thread.start()
            atexit.register(self.close)

    def close(self) -> None:
        atexit.unregister(self.close)
        self.stopping.set()
        if self._threads:
            self.lanes.close()
        while self._threads:
            self._threads.pop().join(PATIENCE_SECONDS)
        if self.auditor is not None:
            self.auditor.close()
        self.database.dispose()

    def _expire(self) -> None:
        forget_expired_tokens(self.database)
        while delete_expired_records(self.database, self.settings.audit_retention_days):
            if self.stopping.wait(0.1):
                return


def _default_models(settings: Settings) -> dict[Kind, str]:
    demo = settings.demo_store is not None
    chosen: dict[Kind, str | None] = {
        "risk": settings.model or ("demo" if demo else None),
        "next-diagnoses": settings.next_diagnoses_model or ("demo-next" if demo else None),
        "notes": settings.notes_model,
    }
    return {kind: reference for kind, reference in chosen.items() if reference}
