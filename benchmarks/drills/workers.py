"""Drills of several processes: workers that die and come back, their supervisor, and a second instance."""

import re
import shutil
import socket
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.drills.site import MODEL, Site
from tests import drills
from tests.servers import Server, wait_for
from zcor.app.api.schemas import EXAMPLE_PATIENT
from zcor.models.store.store import Store


def _workers(server: Server) -> list[psutil.Process]:
    return [
        child
        for child in psutil.Process(server.process.pid).children()
        if child.status() != psutil.STATUS_ZOMBIE and "--multiprocessing-fork" in child.cmdline()
    ]


def _serving(server: Server) -> int:
    """How many workers hold a connection from a client."""
    return sum(
        any(link.status == psutil.CONN_ESTABLISHED and link.laddr.port == server.port for link in links)
        for links in (worker.net_connections() for worker in _workers(server))
    )


def _statuses_from_both(server: Server) -> Counter[int]:
    """The statuses of 200 scores on fresh connections, once both workers take some."""
    wait_for(lambda: _both_accept(server))
    with ThreadPoolExecutor(8) as pool:
        fresh = {"json": EXAMPLE_PATIENT, "headers": {"Connection": "close"}}
        return Counter(pool.map(lambda _: server.client.post("/v1/score", **fresh).status_code, range(200)))


def _both_accept(server: Server) -> bool:
    links = [socket.create_connection(("127.0.0.1", server.port)) for _ in range(16)]
    time.sleep(0.3)
    try:
        return _serving(server) == 2
    finally:
        for link in links:
            link.close()


def _replace_a_worker(server: Server) -> None:
    _workers(server)[0].kill()
    time.sleep(1)


def second_name(site: Site) -> Iterator[str]:
    """A worker restarts after a second risk model has appeared."""
    with site.server("server", "--workers", "2") as server:
        _statuses_from_both(server)
        first = Store(site.store).open(MODEL)
        files = {file: first.read(file) for file in first.manifest.files}
        Store(site.store).save("second", "risk", demo=True, details=first.manifest.details, files=files)
        _replace_a_worker(server)
        assert (statuses := _statuses_from_both(server)) == {200: 200}, statuses
    yield "the new worker kept the default"


def damaged_version(site: Site) -> Iterator[str]:
    """A worker restarts after a damaged version was made active. Another model is sound."""
    with site.server("server", "--workers", "2") as server:
        shutil.copytree(site.folder / "released" / "store" / "next", site.store / "next")
        _statuses_from_both(server)
        drills.promote_damaged(site.store, MODEL)
        _replace_a_worker(server)
        assert (statuses := _statuses_from_both(server)) == {200: 200}, statuses
    yield "the new worker served the last sound version"


def worker_in_outage(site: Site) -> Iterator[str]:
    with site.server("server", "--workers", "2", database_url=site.postgres.new_database()) as server:
        _statuses_from_both(server)
        site.postgres.stop()
        try:
            _replace_a_worker(server)
            time.sleep(75)  # Past the supervisor's patience with a worker.
        finally:
            site.postgres.start()
        assert server.process.poll() is None, f"the service ended with status {server.process.returncode}"
        assert (statuses := _statuses_from_both(server)) == {200: 200}, statuses
    yield "both workers answer after the outage"


def killed_supervisor(site: Site) -> Iterator[str]:
    with site.server("server", "--workers", "2") as server:
        _statuses_from_both(server)
        try:
            server.process.kill()
            wait_for(lambda: _is_free(server.port), 20)
        finally:
            server.kill()
    yield "the workers let go of the port"


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def second_instance(site: Site) -> Iterator[str]:
    url = site.postgres.new_database()
    with site.server("first", database_url=url) as first:
        with site.server("sharing", database_url=url, state=first.state) as sharing:
            assert sharing.finished(first.client.post("/v1/jobs", json=[EXAMPLE_PATIENT]))["results"]
        assert re.search(
            "status 2.*another state folder", site.server("apart", database_url=url).refusal(), re.S
        )
    with site.server("apart", database_url=url) as successor:
        assert successor.finished(successor.client.post("/v1/jobs", json=[EXAMPLE_PATIENT]))["results"]
    yield "another state folder is refused beside a running instance, and taken once that has stopped"


DRILLS = [second_name, damaged_version, worker_in_outage, killed_supervisor, second_instance]
