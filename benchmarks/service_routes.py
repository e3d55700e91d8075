"""The service's start, memory and other routes"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import service_bodies as bodies
from benchmarks.harness import PEER_SCRIPTS, Result, report, simulated
from benchmarks.load import Load, medians, throughput
from benchmarks.service import CONNECTIONS, PATIENTS, scoring, trained
from benchmarks.service_bodies import Record, encoded
from tests.servers import Process, Server, free_port
from zcor.models.readers.dataset import open_dataset
from zcor.models.risk.scorer import Scorer
from zcor.models.store.store import Store
from zcor.training.predictability import train_next_diagnoses

AT_THE_END = {"as_of": "2023-12-31"}  # Of the simulated data.


def measure(quick: bool) -> Iterator[Result]:
    sources = {6: simulated(PATIENTS), 60: simulated(PATIENTS), 500: simulated(2_000, "--use", 10)}
    seconds = 0.5 if quick else 3
    with trained() as (store, artifact):
        with open_dataset(str(simulated(PATIENTS))) as dataset:
            train_next_diagnoses(dataset, Store(store), "next")
        folder, scorer = store.parent, Scorer(artifact)
        records = {codes: bodies.patients(tables, scorer, codes) for codes, tables in sources.items()}
        Server(store, folder / "audited").start().stop()
        started = time.perf_counter()
        with Server(store, folder / "audited") as server:
            yield Result("`zcor serve`, until ready", "", time.perf_counter() - started, limit=3)
            yield from beside_a_plain_route(server, records, folder, seconds)
            yield from memory(server, records[60], 10_000 if quick else 100_000)
            yield from every_route(server, records, seconds / 3)
            yield from beside_a_job(server, records[60], PATIENTS if quick else 200_000)


def beside_a_plain_route(
    server: Server, records: dict[int, list[Record]], folder: Path, seconds: float
) -> Iterator[Result]:
    port = free_port()
    command = [
        sys.executable,
        str(PEER_SCRIPTS / "plain_fastapi.py"),
        str(port),
        str(folder / "plain.sqlite"),
    ]
    with Process(command, port, "/openapi.json", folder / "plain") as plain:
        for codes in (60, 500):
            ours, theirs = medians([scoring(each, records[codes]) for each in (server, plain)], seconds)
            peer = "FastAPI that only validates and commits a row"
            yield Result("`/v1/score`, audit on, median", f"{codes} codes", ours, theirs, peer, goal=1 / 1.5)


def memory(server: Server, records: list[Record], requests: int) -> Iterator[Result]:
    load = scoring(server, records)
    throughput(load, CONNECTIONS, 5_000)  # SQLite's page cache fills.
    before = server.memory()
    throughput(load, CONNECTIONS, requests)
    size = f"after {requests:,} requests"
    yield Result("A worker's memory", size, server.memory(), before, "before them", goal=1 / 1.02, unit="B")


def every_route(server: Server, records: dict[int, list[Record]], seconds: float) -> Iterator[Result]:
    def timed(path: str, size: str = "", *sent: object) -> Result:
        (median,) = medians([Load(server.port, path, [encoded(each) for each in sent] or [None])], seconds)
        return Result(f"`{path}`, median", size, median)

    shapes = {
        **dict.fromkeys(("/v1/score", "/v1/score?explain=true", "/v1/trajectory", "/v1/timeline"), dict),
        "/v1/next-diagnoses": dict,
        "/v1/records": bodies.as_file,
        "/fhir/RiskAssessment/$predict": bodies.bundle,
        "/cds-services/dementia-risk": bodies.hook_call,
    }
    for path, shape in shapes.items():
        for codes, some in records.items():
            yield timed(path, f"{codes} codes", *map(shape, some))
    for notes in (1, 20, 200):
        stay = bodies.stay(notes)
        text = "\n\n".join(note["text"] for note in stay["notes"])
        yield timed("/v1/notes/phenotype", f"{notes} notes, {len(text):,} characters", stay)
        yield timed("/v1/notes/concepts", f"{len(text):,} characters", {"text": text})
    for limit in (1, 100, 1000):
        yield timed(
            "/v1/audit/search",
            f"{limit:,} records",
            {"patient_id": records[60][0]["patient_id"], "limit": limit},
        )
    for path in (
        "/v1/models",
        "/v1/jobs",
        "/healthz",
        "/readyz",
        "/metrics",
        "/fhir/metadata",
        "/cds-services",
        "/",
    ):
        yield timed(path)


def beside_a_job(server: Server, records: list[Record], patients: int) -> Iterator[Result]:
    load = scoring(server, records)
    (idle,) = medians([load], 1)
    place, busy = server.submit(simulated(patients), params=AT_THE_END).headers["location"], []
    while not server.client.get(place).json()["finished"]:
        busy += medians([load], 0.5)
    size = f"60 codes, beside {patients:,} patients"
    yield Result("`/v1/score` during a job, worst half-second's median", size, max(busy), idle, "no job")


if __name__ == "__main__":
    report(measure)
