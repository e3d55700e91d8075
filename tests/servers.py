"""Real servers on loopback, for the tests and the benchmarks: `zcor serve` and PostgreSQL."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import httpx

from zcor.app.database.engine import open_database
from zcor.app.database.keys import create_key
from zcor.app.jobs.uploads import TABLES
from zcor.app.settings import Settings
from zcor.models.readers.folder import table_files

ZCOR = str(Path(sys.executable).with_name("zcor"))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def wait_for(condition: Callable[[], Any], seconds: float = 120) -> Any:
    """The first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still not so after {seconds} s")
        time.sleep(0.02)
    return value


class Process:
    """A server in a process group of its own, with its output in a file."""

    def __init__(
        self,
        command: list[str],
        port: int,
        ready: str,
        folder: Path,
        environment: dict[str, str] | None = None,
    ) -> None:
        self.command, self.port, self.folder = command, port, folder
        self.url = f"http://127.0.0.1:{port}"
        self.client = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("ZCOR_")}
        self.environment = inherited | (environment or {})
        self._ready = ready
        folder.mkdir(parents=True, exist_ok=True)

    def start(self) -> Self:
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command, env=self.environment, stdout=log, stderr=log, start_new_session=True
            )
        try:
            wait_for(self._is_ready, 600)
        except BaseException:
            self.kill()
            raise
        return self

    def _is_ready(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"the server ended with status {self.process.returncode}:\n{self.log()}")
        try:
            return self.client.get(self._ready).status_code == 200
        except httpx.TransportError:
            return False

    def memory(self, field: str = "VmRSS") -> int:
        """Resident bytes now, or at their peak with "VmHWM". Linux only."""
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return 1024 * int(next(line for line in lines if line.startswith(field)).split()[1])

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def stop(self) -> None:
        if self.process.poll() is None:
            self.process.terminate()
            try:
                self.process.wait(60)
            except subprocess.TimeoutExpired:
                self.kill()
                raise

    def kill(self) -> None:
        """`kill -9` of the server and its children."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_error: object) -> None:
        self.stop()
        self.client.close()


class Server(Process):
    """`zcor serve`, with its state in `folder`. Settings are passed as variables."""

    def __init__(self, store: Path, folder: Path, *arguments: str, **settings: object) -> None:
        port = free_port()
        self._settings: dict[str, Any] = {"store": store, "state": folder / "state", **settings}
        self.state = Path(self._settings["state"])
        variables = {f"ZCOR_{name.upper()}": str(value) for name, value in self._settings.items()}
        super().__init__([ZCOR, "serve", "--port", str(port), *arguments], port, "/readyz", folder, variables)

    def create_key(self, name: str, auditor: bool = False) -> str:
        """A new key, once the running server asks for one and knows it."""
        database = open_database(Settings(state=self.state, database_url=self._settings.get("database_url")))
        token = create_key(database, name, auditor)
        database.dispose()

        def status(key: str) -> int:
            return self.client.get("/v1/audit/none", headers={"Authorization": f"Bearer {key}"}).status_code

        wait_for(lambda: status("wrong") == 401 and status(token) != 401)
        return token

    def submit(self, tables: Path, **options: Any) -> httpx.Response:
        """Upload a folder of tables as a job."""
        with ExitStack() as opened:
            files = [
                (name, (path.name, opened.enter_context(path.open("rb"))))
                for name in TABLES
                for path in table_files(tables, name)
            ]
            return self.client.post("/v1/jobs", files=files, **options)

    def finished(self, job: httpx.Response, seconds: float = 600, **options: Any) -> dict[str, Any]:
        """The state of a submitted job, once it has ended."""
        assert job.status_code == 202, job.text

        def ended() -> dict[str, Any] | None:
            time.sleep(0.05)
            state = self.client.get(job.headers["location"], **options).json()
            return state if state.get("finished") else None

        return dict(wait_for(ended, seconds))


class Postgres:
    """A PostgreSQL server in a folder of its own. Root must run it as the user `postgres`."""

    def __init__(self) -> None:
        self.port = free_port()
        self._user = "postgres" if os.geteuid() == 0 else None

    @staticmethod
    def programs() -> Path | None:
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        return None if found is None else Path(found).resolve().parent

    def _run(self, program: str, *arguments: str) -> None:
        command = [f"{self.programs()}/{program}", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)

    def start(self) -> None:
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self._run("pg_ctl", "start", "--wait", "-D", "data", "-l", "log", "-o", options)

    def stop(self) -> None:
        self._run("pg_ctl", "stop", "--wait", "-D", "data", "-m", "fast")

    def new_database(self) -> str:
        """The URL of an empty database."""
        name = f"zcor_{uuid4().hex}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "zcor", name)
        return f"postgresql+psycopg://zcor@127.0.0.1:{self.port}/{name}"

    def __enter__(self) -> Self:
        self._folder = tempfile.mkdtemp(prefix="zcor-postgres-")
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run(
            "initdb", "-D", "data", "-U", "zcor", "--auth=trust", "--no-sync", "-E", "UTF8", "--no-locale"
        )
        self.start()
        return self

    def __exit__(self, *_error: object) -> None:
        self.stop()
        shutil.rmtree(self._folder)
