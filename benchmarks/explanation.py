"""Explanations and trajectories"""

import json
from collections.abc import Iterator
from datetime import date
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

from benchmarks.harness import Result, cpu_seconds, report, simulated
from tests.servers import Server
from zcor.models.readers.dataset import ReadOptions, open_dataset
from zcor.models.records.export import to_record
from zcor.models.records.histories import Histories
from zcor.models.risk.explanation import explain
from zcor.models.risk.scorer import Scorer
from zcor.models.store.store import Store
from zcor.training.risk.settings import read_settings
from zcor.training.risk.train import train


def measure(quick: bool) -> Iterator[Result]:
    with (
        TemporaryDirectory() as scratch,
        open_dataset(str(simulated(20_000)), ReadOptions("last")) as dataset,
    ):
        store = Path(scratch, "store")
        scorer = Scorer(train(dataset, Store(store), "timed", read_settings(horizons=(1,))).artifact)
        histories = Histories.concatenate([shard.load() for shard in dataset.shards])
        histories = histories.take(np.flatnonzero(scorer.score(histories).risks.status == 0))

        with Server(store, Path(scratch, "server"), audit=False) as server:
            for codes in (60, 500):
                body = _body(histories, codes)
                paths = ("/v1/score", "/v1/score?explain=true", "/v1/trajectory")
                plain, explained, traced = _latencies(server, paths, body, 30 if quick else 300)
                size, goal = f"{codes} codes", 1 / 10 if codes == 500 else None
                yield Result("`/v1/score?explain=true`", size, explained, plain, "a plain request", goal=goal)
                yield Result("`/v1/trajectory`, 21 dates", size, traced, plain, "a plain request")

        shard = histories.take(np.arange(200 if quick else 2000))
        risks = scorer.score(shard).risks
        seconds = cpu_seconds(lambda: explain(scorer.model, shard, risks), repeats=2)
        yield Result("An explanation in bulk, CPU time", f"{len(shard):,} patients", seconds / len(shard))


def _body(histories: Histories, codes: int) -> bytes:
    """The latest `codes` diagnoses of the first patient who has that many."""
    record = to_record(histories, int(np.flatnonzero(np.diff(histories.diagnoses.offsets) >= codes)[0]))
    record["diagnoses"] = [{"date": row["date"], "code": row["code"]} for row in record["diagnoses"][-codes:]]
    record["prescriptions"] = None
    return json.dumps(record, default=date.isoformat).encode()


def _latencies(server: Server, paths: tuple[str, ...], body: bytes, repeats: int) -> list[float]:
    """Each path's median, taking turns on one connection. A heavier client would flatter the ratios."""
    connection = HTTPConnection("127.0.0.1", server.port)
    times: dict[str, list[float]] = {path: [] for path in paths}
    for _ in range(repeats):
        for path in paths:
            start = perf_counter()
            connection.request("POST", path, body)
            answer = connection.getresponse().read()
            times[path].append(perf_counter() - start)
            assert b'"scored"' in answer, answer
    connection.close()
    return [median(each) for each in times.values()]


if __name__ == "__main__":
    report(measure)
