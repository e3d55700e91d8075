"""A Dask cluster: the share of the work that is left to the machine that runs the command

The scheduler and two workers run on this machine, so the figures are CPU times. The coordinator's share
bounds what more workers can gain. It includes starting Python, so it falls as the data grows.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import polars as pl
import psutil

from benchmarks.harness import ZCOR, Result, report, run, simulated
from tests.servers import Cluster, dask_cluster

PAPER_PATIENTS = 729_018
COPIES = 4


def measure(quick: bool) -> Iterator[Result]:
    small = simulated(15_000)
    with TemporaryDirectory(dir=small.parent) as scratch:
        folder = Path(scratch)
        run(ZCOR, "train", small, "--store", folder / "store", "--name", "timed", "--horizons", 1)
        with dask_cluster(folder, workers=2) as cluster:
            list(shares(cluster, small, folder))  # A worker imports zcor only once in its life.
            data = small if quick else simulated(PAPER_PATIENTS)
            yield from shares(cluster, data, folder)
            yield from shares(cluster, repeated(data, folder / "copies"), folder)


def repeated(data: Path, folder: Path) -> Path:
    """The same patients several times over, under other ids. Simulating more would take far longer."""
    for part in data.glob("*.parquet/*.parquet"):
        (table := folder / part.parent.name).mkdir(parents=True, exist_ok=True)
        rows = pl.read_parquet(part)
        for copy in range(COPIES):
            rows.with_columns(pl.col("patient_id") + f"-{copy}").write_parquet(table / f"{copy}-{part.name}")
    return folder


def shares(cluster: Cluster, data: Path, folder: Path) -> Iterator[Result]:
    command = (ZCOR, "score", data, "--store", folder / "store", "--as-of", "last", "--scratch", folder)
    alone = run(*command, "--output", output := folder / "alone.parquet").cpu_seconds
    expected = row_hashes(output)
    for options in (["--parts"], []):
        output, before = Path(mkdtemp(dir=folder), "scores.parquet"), spent(cluster)
        coordinator = run(*command, "--output", output, "--cluster", cluster.address, *options).cpu_seconds
        total = coordinator + spent(cluster) - before
        assert row_hashes(output).equals(expected), "the cluster's results differ"
        work, size = f"`{' '.join(['zcor score --cluster', *options])}`", f"{len(expected):,} patients"
        yield Result(f"{work}: the coordinator's share", size, 100 * coordinator / total, limit=10, unit="%")
        yield Result(f"{work}: CPU time of all processes", size, total, alone, "no cluster")


def row_hashes(scores: Path) -> pl.DataFrame:
    return pl.scan_parquet(scores).select(pl.struct(pl.all()).hash()).collect(engine="streaming")


def spent(cluster: Cluster) -> float:
    times = [psutil.Process(each.pid).cpu_times() for each in (cluster.scheduler, *cluster.workers)]
    return sum(each.user + each.system for each in times)


if __name__ == "__main__":
    report(measure)
