"""Drills of the audit: it holds every answer that was given, once, and no other."""

import time
from collections.abc import Iterator

from benchmarks.drills.site import Site
from benchmarks.harness import simulated
from tests import drills
from tests.servers import wait_for
from zcor.app.api.schemas import EXAMPLE_PATIENT

PATIENTS = 25_000
MAX_BYTES_PER_PATIENT = 250


def paging(site: Site) -> Iterator[str]:
    """Page through the audit as it grows, during a job and under 32 connections to two workers."""
    for name, url in site.databases().items():
        with site.server(name, "--workers", "2", database_url=url) as server:
            read: list[tuple[int, str, int]] = []

            def read_page(read: list = read, client=server.client) -> bool:
                search = {"after": read[-1][0] if read else 0, "limit": 10_000}
                page = client.post("/v1/audit/search", json=search).raise_for_status().json()
                read += [(record["sequence"], record["id"], record["position"]) for record in page]
                return bool(page)

            with drills.traffic(server, 32, pause=0.5) as seen:
                job = server.submit(simulated(PATIENTS), params={"as_of": "last"})
                while not (state := server.client.get(job.headers["location"]).json())["finished"]:
                    read_page()
                    time.sleep(0.02)  # The job has a low priority, and must not be starved.
            while read_page():
                pass
        assert state["status"] == "succeeded", state
        answered = [(each.headers["x-audit-id"], 0) for each in seen if each is not None and each.is_success]
        expected = sorted([*answered, *((state["id"], position) for position in range(PATIENTS))])
        assert sorted(record[1:] for record in read) == expected, f"{name}: {len(read)} of {len(expected)}"
        yield f"{name}: each of {len(read):,} records was seen once"


def frozen_database(site: Site) -> Iterator[str]:
    with site.server("server", database_url=site.postgres.new_database()) as server:

        def score():
            return server.client.post("/v1/score", json=EXAMPLE_PATIENT)

        before = score()
        with site.postgres.frozen():
            assert score().status_code == 503
        after = wait_for(lambda: (answer := score()).is_success and answer)
        recorded = [record["id"] for record in server.client.post("/v1/audit/search", json={}).json()]
    assert recorded == [before.headers["x-audit-id"], after.headers["x-audit-id"]], recorded
    yield "the refused request has no record"


def audit_size(site: Site) -> Iterator[str]:
    with site.server("server") as server:
        state = server.finished(server.submit(simulated(PATIENTS), params={"as_of": "last"}))
    size = sum(path.stat().st_size for path in server.state.glob("zcor.sqlite*")) / PATIENTS
    assert state["status"] == "succeeded" and size < MAX_BYTES_PER_PATIENT, size
    yield f"{size:.0f} bytes a patient"


DRILLS = [paging, frozen_database, audit_size]
