"""Real servers on loopback, for the tests and the benchmarks: `zcor serve`, PostgreSQL and Dask."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self
from uuid import uuid4

import httpx
import psutil
from sqlalchemy import create_engine

from zcor.app.database.keys import create_key
from zcor.app.jobs.uploads import TABLES
from zcor.models.readers.folder import table_files

ZCOR = os.environ.get("ZCOR_COMMAND") or str(Path(sys.executable).with_name("zcor"))
"""Set the variable to run the tests and drills against another install, such as an earlier release."""

FIRST_RELEASE = Path(__file__).with_name("releases") / "0.1.0.tar.xz"


def unpack(path: Path, folder: Path) -> None:
    with tarfile.open(path) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # Debian 12's Python has none.
        archive.extractall(folder)


def released_store(folder: Path) -> Path:
    """A store with the risk model `default`, which every release can load. The rest is in `released`."""
    unpack(FIRST_RELEASE, folder / "released")
    shutil.copytree(folder / "released/store/default", folder / "store/default")
    return folder / "store"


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
        self.ready = ready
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

    def refusal(self) -> str:
        """Why the server does not start. It is an error if it does."""
        try:
            self.start()
        except RuntimeError as error:
            return str(error)
        self.stop()
        raise AssertionError("the server started")

    def _is_ready(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"the server ended with status {self.process.returncode}:\n{self.log()}")
        try:
            return self.client.get(self.ready).status_code == 200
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
        database = create_engine(self._settings.get("database_url") or f"sqlite:///{self.state}/zcor.sqlite")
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

    def audit(self, **search: object) -> list[dict[str, Any]]:
        """Every record that matches."""
        records: list[dict[str, Any]] = []
        while True:
            paging = {"after": records[-1]["sequence"] if records else 0, "limit": 10_000}
            if not (
                page := self.client.post("/v1/audit/search", json=search | paging).raise_for_status().json()
            ):
                return records
            records += page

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

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Connections stay open and get no answer, as when the server's machine hangs."""
        server = psutil.Process(int(Path(self._folder, "data/postmaster.pid").read_text().split()[0]))
        server.suspend()
        with ExitStack() as thaw:
            thaw.callback(server.resume)
            for child in server.children():
                with suppress(psutil.NoSuchProcess):
                    child.suspend()
                    thaw.callback(child.resume)
            yield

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


class Cluster(NamedTuple):
    address: str
    scheduler: subprocess.Popen[bytes]
    workers: list[subprocess.Popen[bytes]]


@contextmanager
def dask_cluster(folder: Path, workers: int) -> Iterator[Cluster]:
    from distributed import Client

    loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    python, file = Path(ZCOR).with_name("python"), folder / "scheduler.json"
    with ExitStack() as running:

        def start(role: str, *options: str | Path) -> subprocess.Popen[bytes]:
            command = [python, "-m", f"distributed.cli.dask_{role}", *loopback, "--scheduler-file", file]
            process = subprocess.Popen([*command, *options], stderr=subprocess.DEVNULL, cwd=folder)
            running.enter_context(process)
            running.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0")
        options = ("--nthreads", "1", "--no-nanny", "--local-directory", folder)
        started = [start("worker", *options) for _ in range(workers)]
        with Client(scheduler_file=str(file), timeout=120, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=120)
        yield Cluster(json.loads(file.read_text())["address"], scheduler, started)
