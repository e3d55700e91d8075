"""Running the application under uvicorn, in one process or several."""

import os
import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson
import uvicorn
from fastapi import FastAPI
from uvicorn.config import STARTUP_FAILURE

from zcor.app.api.application import create_app
from zcor.app.api.metrics import SHARED_FOLDER
from zcor.app.logs import capture_library_logs, log
from zcor.app.settings import Settings, load_settings
from zcor.models.errors import InputError, ZcorError

_GIVEN = "ZCOR_WORKER_SETTINGS"


def run(port: int, workers: int, only_check: bool, **given: str | Path | None) -> None:
    """Serve until told to stop. `given` are the settings from the command line."""
    settings = load_settings(**given)
    # With several workers this one only proves the set-up, and migrates and compiles once for them all.
    app = _prepared(settings)
    if only_check:
        return log("ready to serve")
    options: dict[str, Any] = {
        "host": settings.host,
        "port": port,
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
            return uvicorn.run(app, **options)
        with TemporaryDirectory(prefix="zcor-metrics-") as shared:
            os.environ.update({SHARED_FOLDER: shared, _GIVEN: orjson.dumps(given, default=str).decode()})
            uvicorn.run(
                f"{__name__}:worker", factory=True, workers=workers, timeout_worker_healthcheck=60, **options
            )
    except SystemExit:
        raise InputError(f"cannot listen on {host}:{port}; the log says why") from None


def worker() -> FastAPI:
    try:
        return _prepared(load_settings(**orjson.loads(os.environ[_GIVEN])))
    except ZcorError as error:
        log("worker cannot start", "error", reason=str(error))
        sys.exit(STARTUP_FAILURE)


def _prepared(settings: Settings) -> FastAPI:
    capture_library_logs()
    sys.setswitchinterval(0.0005)  # A large request in a thread makes way for small ones this often.
    return create_app(**dict(settings))
