"""Running the application under uvicorn, in one process or several."""

import multiprocessing
import os
import signal
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

import orjson
import uvicorn
from fastapi import FastAPI
from sqlalchemy.exc import SQLAlchemyError

from zcor.app.api.application import create_app
from zcor.app.api.metrics import SHARED_FOLDER
from zcor.app.api.service import Service
from zcor.app.logs import capture_library_logs, log
from zcor.app.outages import DATABASE_AWAY
from zcor.app.settings import Settings, load_settings
from zcor.models.errors import InputError, ZcorError

RETRY_SECONDS = 2
_GIVEN = "ZCOR_WORKER_SETTINGS"


def run(port: int, workers: int, only_check: bool, **given: str | Path | None) -> None:
    """Serve until told to stop. `given` are the settings from the command line."""
    settings = load_settings(**given)
    # With several workers this one only proves the set-up, and migrates and compiles once for them all.
    app = _prepared(settings)
    models = _service(app).models
    if only_check:
        if fault := "; ".join(models.refused.values()) or models.fault():
            raise InputError(fault)
        _service(app).state_folder.check()
        return log("ready to serve")
    models.forget_unloaded()
    options: dict[str, Any] = {
        "host": settings.host,
        "port": port,
        "workers": workers,  # Even one, or uvicorn would read WEB_CONCURRENCY.
        "ws": "none",
        "log_config": None,
        "access_log": False,  # It would print paths and queries as sent.
        "proxy_headers": False,
        "server_header": False,
        "timeout_keep_alive": 75,  # Longer than the usual proxies keep an idle connection.
        "timeout_graceful_shutdown": settings.shutdown_seconds,
    }
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    log("serving", url=f"http://{host}:{port}", workers=workers, audit=settings.audit)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A stop that was asked for has status 0.
    try:
        if workers == 1:
            if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under `nohup`.
                signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
            return uvicorn.run(app, **options)
        with TemporaryDirectory(prefix="zcor-metrics-") as shared:
            os.environ.update({SHARED_FOLDER: shared, _GIVEN: orjson.dumps(given, default=str).decode()})
            uvicorn.run(f"{__name__}:worker", factory=True, timeout_worker_healthcheck=60, **options)
    except SystemExit:
        raise InputError(f"cannot listen on {host}:{port}; the log says why") from None


def worker() -> FastAPI:
    """The application of one of several workers. It takes no request until it can answer as the others do."""
    Thread(target=_end_with_supervisor, daemon=True).start()
    # Uvicorn's handlers only note a signal, for a loop that does not run yet.
    handlers = {number: signal.signal(number, signal.SIG_DFL) for number in (signal.SIGINT, signal.SIGTERM)}
    settings, logged = load_settings(**orjson.loads(os.environ[_GIVEN])), ""
    while True:
        try:
            app = _prepared(settings)
            _service(app).models.require_remembered()
            break
        except (ZcorError, OSError, SQLAlchemyError) as error:
            reason = DATABASE_AWAY if isinstance(error, SQLAlchemyError) else str(error)
            if reason != logged:
                log("worker cannot start yet", "error", reason=(logged := reason))
        time.sleep(RETRY_SECONDS)
    for number, handler in handlers.items():
        signal.signal(number, handler)
    return app


def _end_with_supervisor() -> None:
    if supervisor := multiprocessing.parent_process():
        supervisor.join()
        os.kill(os.getpid(), signal.SIGTERM)


def _service(app: FastAPI) -> Service:
    service: Service = app.state.service
    return service


def _prepared(settings: Settings) -> FastAPI:
    capture_library_logs()
    sys.setswitchinterval(0.0005)  # A large request in a thread makes way for small ones this often.
    return create_app(**dict(settings))
