"""Failure drills against a real service. The tests run them small, and `benchmarks.drills` at full size.

Each asserts what must hold, and gives one line on what it saw.
"""

import gzip
import random
import resource
import socket
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

import httpx
import polars as pl
from polars.testing import assert_frame_equal
from sqlalchemy import create_engine, text

from tests.servers import Postgres, Server, wait_for
from zcor.app.api.schemas import EXAMPLE_PATIENT
from zcor.models.store.store import Store

GIGABYTE = 10**9
MAX_TRAFFIC_SECONDS = 1800


def second_version(store: Path, name: str) -> str:
    """The active version, saved again."""
    active = Store(store).open(name)
    files = {file: active.read(file) for file in active.manifest.files}
    return Store(store).save(name, "risk", demo=True, details=active.manifest.details, files=files).reference


def promote_damaged(store: Path, name: str) -> None:
    damaged = Store(store).open(second_version(store, name))
    (damaged.folder / next(iter(damaged.manifest.files))).write_text("damaged")
    (store / name / "ACTIVE").write_text(damaged.manifest.version)


@contextmanager
def traffic(server: Server, connections: int, pause: float = 0) -> Iterator[list[httpx.Response | None]]:
    """Score over and over during the block. A request that got no answer is None."""
    seen: list[httpx.Response | None] = []
    stop, deadline = Event(), time.monotonic() + MAX_TRAFFIC_SECONDS

    def ask() -> None:
        with httpx.Client(base_url=server.url, timeout=60, trust_env=False) as client:
            while not stop.wait(pause) and time.monotonic() < deadline:
                try:
                    seen.append(client.post("/v1/score", json=EXAMPLE_PATIENT))
                except httpx.TransportError:
                    seen.append(None)

    with ThreadPoolExecutor(connections) as pool:
        clients = [pool.submit(ask) for _ in range(connections)]
        try:
            yield seen
        finally:
            stop.set()
        for client in clients:
            client.result()


def _assert_audited(database_url: str, seen: list[httpx.Response | None]) -> int:
    answered = {each.headers["x-audit-id"] for each in seen if each is not None and each.status_code == 200}
    recorded = _query(database_url, "SELECT id FROM audit_records WHERE route = '/v1/score'")
    assert answered and answered <= {id for (id,) in recorded}
    return len(answered)


def _query(database_url: str, statement: str) -> list[tuple]:
    engine = create_engine(database_url)
    with engine.connect() as connection:
        rows = [tuple(row) for row in connection.execute(text(statement))]
    engine.dispose()
    return rows


def crashes(server: Server, database_url: str, tables: Path, expected: pl.DataFrame, kills: int) -> str:
    """`kill -9` at random moments of a job, under single requests."""
    chance, killed_at = random.Random(0), []
    with traffic(server, 2, pause=0.02) as seen:
        job = server.submit(tables, params={"as_of": "last"})

        def done() -> int:
            return int(server.client.get(job.headers["location"]).json()["patients_done"])

        for kill in range(kills):
            # Every third kill falls in the start-up or the reading; the others are spread over the job.
            if kill % 3 == 2:
                time.sleep(chance.uniform(0, 2))
            else:
                wait_for(lambda kill=kill: done() > len(expected) * kill / kills, 600)
                time.sleep(chance.uniform(0, 0.1))
            killed_at.append(done())
            # Now and then only the service dies, and its job's process has to notice.
            server.process.kill() if kill % 2 else server.kill()
            server.process.wait()
            server.start()
        state = server.finished(job)
    assert state["status"] == "succeeded", state
    assert_frame_equal(
        pl.read_parquet(server.client.get(state["results"] + "?format=parquet").content),
        expected,
        check_exact=True,
    )
    audited = server.audit(id=state["id"])
    assert [(each["position"], each["patient_id"]) for each in audited] == list(
        enumerate(expected["patient_id"])
    )
    answers = _assert_audited(database_url, seen)
    return f"killed at {killed_at} of {len(expected):,} patients; {answers:,} single answers, all audited"


def promotion(server: Server, store: Path, name: str, connections: int, rounds: int) -> str:
    """Promote and roll back under load."""
    first, second = Store(store).open(name).reference, second_version(store, name)

    def versions(answers: list[httpx.Response | None]) -> set[str]:
        return {each.json()["model"]["version"] for each in answers if each is not None and each.is_success}

    with traffic(server, connections) as seen:
        for reference in [second, first] * rounds:
            Store(store).promote(reference)
            wanted = {reference.partition("@")[2]}
            wait_for(
                lambda wanted=wanted: (
                    len(seen) > 4 * connections and versions(seen[-4 * connections :]) == wanted
                )
            )
    assert all(each is not None and each.status_code == 200 for each in seen)
    return f"{2 * rounds} promotions, {len(seen):,} requests, none failed"


def database_restart(server: Server, database_url: str, postgres: Postgres, connections: int) -> str:
    def latest_are(status: int) -> bool:
        return {each and each.status_code for each in seen[-2 * connections :]} == {status}

    with traffic(server, connections) as seen:
        wait_for(lambda: latest_are(200))
        postgres.stop()
        try:
            wait_for(lambda: latest_are(503))
            assert server.client.get("/readyz").status_code == 503
            assert server.client.get("/healthz").status_code == 200
        finally:
            postgres.start()
        started = time.monotonic()
        wait_for(lambda: latest_are(200))
        recovery = time.monotonic() - started
    statuses = Counter(each and each.status_code for each in seen)
    assert set(statuses) == {200, 503} and server.client.get("/readyz").status_code == 200
    _assert_audited(database_url, seen)
    return f"{dict(statuses)}, recovered {recovery:.2f} s after PostgreSQL"


def oversize(server: Server) -> dict[str, float]:
    """Seconds until each hostile body is refused, with the service's data held to 1 GB."""
    resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (GIGABYTE, GIGABYTE))
    megabyte = b" " * 10**6
    bomb = gzip.compress(10 * megabyte) * 100
    stated, chunked = f"Content-Length: {GIGABYTE}", "Transfer-Encoding: chunked"
    zipped = f"Content-Encoding: gzip\r\nContent-Length: {len(bomb)}"
    attempts = {
        "1 GB, stated": ("/v1/score", stated, [megabyte] * 1000),
        "1 GB, chunked": ("/v1/score/batch", chunked, [b"%x\r\n%b\r\n" % (10**6, megabyte)] * 1000),
        "1 GB line, to a job": ("/v1/jobs", stated, [megabyte] * 1000),
        "gzip bomb": ("/v1/score", zipped, [bomb]),
        "gzip bomb, to a job": ("/v1/jobs", zipped, [bomb]),
    }
    seconds, ndjson = {}, "Content-Type: application/x-ndjson"
    for name, (path, headers, pieces) in attempts.items():
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{ndjson}\r\n{headers}\r\n\r\n"
        with (
            ThreadPoolExecutor(1) as sender,
            socket.create_connection(("127.0.0.1", server.port), 60) as link,
        ):
            started = time.monotonic()
            sender.submit(_send, link, [head.encode(), *pieces])
            status_line = link.recv(12)
            seconds[name] = round(time.monotonic() - started, 3)
            with suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)
        assert status_line == b"HTTP/1.1 413", name
    assert server.memory("VmHWM") < GIGABYTE
    assert server.client.post("/v1/score", json=EXAMPLE_PATIENT).status_code == 200
    return seconds


def _send(link: socket.socket, pieces: list[bytes]) -> None:
    for piece in pieces:
        link.sendall(piece)
