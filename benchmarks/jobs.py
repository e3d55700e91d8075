"""Batch jobs, beside `zcor score` on the same tables"""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import ZCOR, Result, report, run, simulated
from tests.servers import Server

PAPER_PATIENTS = 729_018
RUNS = 3  # Of the job and of the command alike. The best counts.
AS_OF = "last"  # On the data's last day most patients have left or died, and would cost nothing.


def measure(quick: bool) -> Iterator[Result]:
    with TemporaryDirectory(dir=simulated(15_000).parent) as scratch:
        store = Path(scratch, "store")
        run(ZCOR, "train", simulated(15_000), "--store", store, "--name", "timed", "--horizons", 1)
        with Server(store, Path(scratch, "server")) as server:
            for patients in (15_000,) if quick else (15_000, PAPER_PATIENTS // 10, PAPER_PATIENTS):
                yield beside_the_command(server, store, patients, Path(scratch, "scores.parquet"))


def beside_the_command(server: Server, store: Path, patients: int, output: Path) -> Result:
    tables = simulated(patients)
    command = (ZCOR, "score", tables, "--store", store, "--as-of", AS_OF, "--output", output)
    rounds = [(job_seconds(server, tables), run(*command).wall_seconds) for _ in range(RUNS)]
    job, direct = map(min, zip(*rounds, strict=True))
    work = "A job: upload, score, audit and download"
    return Result(work, f"{patients:,} patients", job, direct, "`zcor score`", goal=1 / 1.3)


def job_seconds(server: Server, tables: Path) -> float:
    started = time.perf_counter()
    state = server.finished(server.submit(tables, params={"as_of": AS_OF}))
    with server.client.stream("GET", f"{state['results']}?format=parquet") as results:
        assert sum(map(len, results.raise_for_status().iter_bytes()))
    seconds = time.perf_counter() - started
    server.client.delete(f"/v1/jobs/{state['id']}")
    return seconds


if __name__ == "__main__":
    report(measure)
