"""The HTTP service"""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import service_bodies as bodies
from benchmarks.harness import PEER_SCRIPTS, Result, peer_python, report, simulated
from benchmarks.load import Load, medians, throughput
from benchmarks.service_bodies import Record, encoded
from tests.servers import Process, Server, free_port
from zcor.models.progress import silent
from zcor.models.readers.dataset import open_dataset
from zcor.models.risk.scorer import Scorer
from zcor.models.store.artifact import Artifact
from zcor.models.store.store import Store
from zcor.training.predictability import train_next_diagnoses
from zcor.training.risk.settings import read_settings
from zcor.training.risk.train import train

CONNECTIONS = 32
MLSERVER = [
    "mlserver==1.7.1",
    "mlserver-lightgbm==1.7.1",
    "httptools",  # The faster HTTP parser, which zcor has too.
    # MLServer needs these pre-releases, which pip takes only when they are named.
    "opentelemetry-instrumentation-fastapi==0.67b1",
    "opentelemetry-instrumentation-grpc==0.67b1",
]
AT_THE_END = {"as_of": "2023-12-31"}  # Of the simulated data.


def measure(quick: bool) -> Iterator[Result]:
    with TemporaryDirectory(dir=simulated(20_000).parent) as scratch:
        folder = Path(scratch)
        with open_dataset(str(simulated(20_000))) as dataset:
            trained = train(dataset, Store(folder / "store"), "timed", read_settings(horizons=(1,)), silent)
            train_next_diagnoses(dataset, Store(folder / "store"), "next")
        yield from measure_store(folder / "store", trained.artifact, folder, quick)


def measure_store(store: Path, artifact: Artifact, folder: Path, quick: bool) -> Iterator[Result]:
    sources = {6: simulated(20_000), 60: simulated(20_000), 500: simulated(2_000, "--use", 10)}
    records = {codes: bodies.patients(tables, Scorer(artifact), codes) for codes, tables in sources.items()}
    seconds = 0.5 if quick else 3
    Server(store, folder / "audited").start().stop()
    started = time.perf_counter()
    with Server(store, folder / "audited") as audited:
        yield Result("`zcor serve`, until ready", "", time.perf_counter() - started, limit=3)
        with Server(store, folder / "unaudited", audit=False) as unaudited:
            yield from beside_mlserver(unaudited, artifact, records[60], folder, seconds)
        yield from beside_a_plain_route(audited, records, folder, seconds)
        yield from memory(audited, records[60], 10_000 if quick else 100_000)
        yield from every_route(audited, records, seconds / 3)
        yield from beside_a_job(audited, records[60], 20_000 if quick else 200_000)


def _scoring(server: Process, records: list[Record]) -> Load:
    return Load(server.port, "/v1/score", [encoded(record) for record in records])


def beside_mlserver(
    server: Server, artifact: Artifact, records: list[Record], folder: Path, seconds: float
) -> Iterator[Result]:
    """MLServer gets only the model's largest forest, and its features ready-made."""
    trees = max((artifact.read(file) for file in artifact.manifest.files if file.endswith(".txt")), key=len)
    features = 1 + int(trees.partition(b"max_feature_idx=")[2].split()[0])
    row = np.random.default_rng(0).normal(size=features).round(4).tolist()
    body = encoded({"inputs": [{"name": "x", "shape": [1, features], "datatype": "FP32", "data": row}]})
    home, port = folder / "mlserver", free_port()
    home.mkdir(exist_ok=True)
    (home / "model.bst").write_bytes(trees)
    model = {
        "name": "m",
        "implementation": "mlserver_lightgbm.LightGBMModel",
        "parameters": {"uri": "model.bst"},
    }
    ports = {"http_port": port, "grpc_port": free_port(), "metrics_port": free_port()}
    quiet = {"host": "127.0.0.1", "debug": False, "parallel_workers": 0, "metrics_dir": str(home / "metrics")}
    (home / "model-settings.json").write_text(json.dumps(model))
    (home / "settings.json").write_text(json.dumps(ports | quiet))
    program = peer_python("mlserver", MLSERVER).with_name("mlserver")
    # One thread is LightGBM's best for one row.
    with Process(
        [str(program), "start", str(home)], port, "/v2/models/m/ready", home, {"OMP_NUM_THREADS": "1"}
    ):
        loads = [_scoring(server, records), Load(port, "/v2/models/m/infer", [body])]
        peer = f"MLServer, bare trees on {features} features"
        ours, theirs = medians(loads, seconds)
        yield Result("`/v1/score`, audit off, median", "60 codes", ours, theirs, peer, goal=1)
        rounds = [[throughput(load, CONNECTIONS, int(1000 * seconds)) for load in loads] for _ in range(3)]
        ours, theirs = np.median(rounds, axis=0)
        size = f"60 codes, {CONNECTIONS} connections"
        yield Result("`/v1/score`, audit off", size, ours, theirs, peer, goal=2, unit="requests/s")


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
            ours, theirs = medians([_scoring(each, records[codes]) for each in (server, plain)], seconds)
            peer = "FastAPI that only validates and commits a row"
            yield Result("`/v1/score`, audit on, median", f"{codes} codes", ours, theirs, peer, goal=1 / 1.5)


def memory(server: Server, records: list[Record], requests: int) -> Iterator[Result]:
    load = _scoring(server, records)
    throughput(load, CONNECTIONS, 5_000)  # SQLite's page cache fills.
    before = server.memory()
    rate = throughput(load, CONNECTIONS, requests)
    yield Result("`/v1/score`, audit on", f"60 codes, {CONNECTIONS} connections", rate, unit="requests/s")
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
    for patients in (10, 100, 1000):
        yield timed(
            "/v1/score/batch", f"{patients:,} patients of 60 codes", (records[60] * patients)[:patients]
        )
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
    load = _scoring(server, records)
    (idle,) = medians([load], 1)
    place, busy = server.submit(simulated(patients), params=AT_THE_END).headers["location"], []
    while not server.client.get(place).json()["finished"]:
        busy += medians([load], 0.5)
    size = f"60 codes, beside {patients:,} patients"
    yield Result("`/v1/score` during a job, worst half-second's median", size, max(busy), idle, "no job")


if __name__ == "__main__":
    report(measure)
