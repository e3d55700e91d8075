"""Single and batch requests, beside MLServer"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import service_bodies as bodies
from benchmarks.harness import ZCOR, Result, peer_python, report, run, simulated
from benchmarks.load import Load, medians, throughput
from benchmarks.service_bodies import Record, encoded
from tests.servers import Process, Server, free_port
from zcor.models.records.requests import MAX_BATCH_PATIENTS
from zcor.models.risk.scorer import Scorer
from zcor.models.store.artifact import Artifact
from zcor.models.store.store import Store

PATIENTS = 15_000
CODES = 60
CONNECTIONS = 32
BATCH_SECONDS = 100e-6  # The most for each patient.
MLSERVER = [
    "mlserver==1.7.1",
    "mlserver-lightgbm==1.7.1",
    "httptools",  # The faster HTTP parser, which zcor has too.
    # MLServer needs these pre-releases, which pip takes only when they are named.
    "opentelemetry-instrumentation-fastapi==0.67b1",
    "opentelemetry-instrumentation-grpc==0.67b1",
]


class MLServer(Process):
    """It gets only the model's largest forest, and its features ready-made."""

    def __init__(self, artifact: Artifact, home: Path) -> None:
        port, program = free_port(), peer_python("mlserver", MLSERVER).with_name("mlserver")
        one_thread = {"OMP_NUM_THREADS": "1"}  # LightGBM's best for one row.
        super().__init__([str(program), "start", str(home)], port, "/v2/models/m/ready", home, one_thread)
        files = (file for file in artifact.manifest.files if file.endswith(".txt"))
        trees = max(map(artifact.read, files), key=len)
        self.features = 1 + int(trees.partition(b"max_feature_idx=")[2].split()[0])
        self.name = f"MLServer, bare trees on {self.features} features"
        model = {
            "name": "m",
            "implementation": "mlserver_lightgbm.LightGBMModel",
            "parameters": {"uri": "model.bst"},
        }
        ports = {"http_port": port, "grpc_port": free_port(), "metrics_port": free_port()}
        quiet = {
            "host": "127.0.0.1",
            "debug": False,
            "parallel_workers": 0,
            "metrics_dir": str(home / "metrics"),
        }
        (home / "model.bst").write_bytes(trees)
        (home / "model-settings.json").write_text(json.dumps(model))
        (home / "settings.json").write_text(json.dumps(ports | quiet))

    def scoring(self, rows: int) -> Load:
        data = np.random.default_rng(0).normal(size=rows * self.features).round(4).tolist()
        tensor = {"name": "x", "shape": [rows, self.features], "datatype": "FP32", "data": data}
        return Load(self.port, "/v2/models/m/infer", [encoded({"inputs": [tensor]})])


@contextmanager
def trained() -> Iterator[tuple[Path, Artifact]]:
    """A store in a scratch folder, and its one model, which has the default settings."""
    with TemporaryDirectory(dir=simulated(PATIENTS).parent) as scratch:
        store = Path(scratch, "store")
        run(ZCOR, "train", simulated(PATIENTS), "--store", store, "--name", "timed")
        yield store, Store(store).open("timed")


def scoring(server: Process, records: list[Record]) -> Load:
    return Load(server.port, "/v1/score", [encoded(record) for record in records])


def measure(quick: bool) -> Iterator[Result]:
    with trained() as (store, artifact):
        yield from measure_store(store, artifact, quick)


def measure_store(store: Path, artifact: Artifact, quick: bool) -> Iterator[Result]:
    records = bodies.patients(simulated(PATIENTS), Scorer(artifact), CODES, count=1000)
    folder, seconds = store.parent, 0.5 if quick else 3
    with (
        MLServer(artifact, folder / "mlserver") as peer,
        Server(store, folder / "unaudited", audit=False) as unaudited,
        Server(store, folder / "audited") as audited,
    ):
        yield from singles([scoring(unaudited, records), scoring(audited, records)], peer, seconds)
        for patients in (100, 1000) if quick else (100, 1000, MAX_BATCH_PATIENTS):
            yield batch(audited, records, patients, peer, seconds)


def singles(ours: list[Load], peer: MLServer, seconds: float) -> Iterator[Result]:
    """`ours` are without the audit and with it."""
    loads, size = [*ours, peer.scoring(1)], f"{CODES} codes"
    off, on, theirs = medians(loads, seconds)
    yield Result("`/v1/score`, audit off, median", size, off, theirs, peer.name, goal=1)
    yield Result("`/v1/score`, audit on, median", size, on)
    rounds = [[throughput(load, CONNECTIONS, int(1000 * seconds)) for load in loads] for _ in range(5)]
    off, on, theirs = np.median(rounds, axis=0)
    size += f", {CONNECTIONS} connections"
    yield Result("`/v1/score`, audit off", size, off, theirs, peer.name, goal=2, unit="requests/s")
    yield Result("`/v1/score`, audit on", size, on, unit="requests/s")


def batch(server: Server, records: list[Record], patients: int, peer: MLServer, seconds: float) -> Result:
    body = [record | {"patient_id": f"p{n}"} for n, record in zip(range(patients), cycle(records))]
    loads = [Load(server.port, "/v1/score/batch", [encoded(body)]), peer.scoring(patients)]
    ours, theirs = np.divide(medians(loads, seconds), patients)
    work, size = "`/v1/score/batch`, audit on, for each patient", f"{patients:,} patients of {CODES} codes"
    return Result(work, size, ours, theirs, peer.name, limit=BATCH_SECONDS)


if __name__ == "__main__":
    report(measure)
