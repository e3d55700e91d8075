"""Drills of `zcor score`: signals, and a cluster that dies under it."""

import filecmp
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.drills.site import Site
from benchmarks.harness import ZCOR, run, simulated
from tests.servers import Cluster, dask_cluster, wait_for

PATIENTS = 60_000


@contextmanager
def _scoring(site: Site, *options: str) -> Iterator[subprocess.Popen[str]]:
    """The command, once it has begun to write its results to the folder `output`."""
    command = [ZCOR, "score", simulated(PATIENTS), "--store", site.store, "--as-of", "last", *options]
    earlier = set(_results(site))
    with subprocess.Popen(
        [*command, "--output", site.folder / "output/scores.ndjson"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # The drill may run under `nohup`.
    ) as process:
        try:
            wait_for(lambda: any(path.stat().st_size for path in set(_results(site)) - earlier), 600)
            yield process
        finally:
            process.kill()


def _results(site: Site) -> list[Path]:
    return list(site.folder.glob("output/**/*scores.ndjson"))


def hang_up(site: Site) -> Iterator[str]:
    with _scoring(site) as process:
        process.send_signal(signal.SIGHUP)
        assert process.wait(60) and not _results(site), _results(site)
    yield "no partial result is left"


def killed_score(site: Site) -> Iterator[str]:
    with _scoring(site):
        pass
    assert _results(site)
    with _scoring(site) as process:
        assert process.wait(600) == 0
    assert [(path.name, path.stat().st_mode & 0o777) for path in _results(site)] == [("scores.ndjson", 0o600)]
    yield "the next run removed the partial result, and only its owner can read the new one"


def _dying(site: Site, role: str, message: str) -> Iterator[str]:
    with (
        dask_cluster(site.folder, workers=1) as cluster,
        _scoring(site, "--cluster", cluster.address) as process,
    ):
        (cluster.scheduler if role == "scheduler" else cluster.workers[0]).kill()
        errors = process.communicate(timeout=150)[1]
    assert process.returncode == 2 and message in errors and "Traceback" not in errors, errors
    assert not _results(site)
    yield errors.splitlines()[-1]


def dead_dask_worker(site: Site) -> Iterator[str]:
    return _dying(site, "worker", "has no workers")


def dead_dask_scheduler(site: Site) -> Iterator[str]:
    return _dying(site, "scheduler", "stopped answering")


@contextmanager
def _staging(site: Site, cluster: Cluster, *options: str) -> Iterator[subprocess.Popen[str]]:
    """The command, once a worker has staged its first piece in the folder `scratch`."""
    command = [ZCOR, "score", simulated(PATIENTS), "--store", site.store, "--as-of", "last", *options]
    command += ["--cluster", cluster.address, "--scratch", site.folder / "scratch"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_for(lambda: any(site.folder.glob("scratch/*/[0-9]*")), 600)
            yield process
        finally:
            process.kill()


def stopped_cluster_staging(site: Site) -> Iterator[str]:
    shared, alone = site.folder / "shared.csv", site.folder / "alone.csv"
    with dask_cluster(site.folder, workers=2) as cluster:
        with _staging(site, cluster, "--output", str(shared)) as process:
            process.terminate()
            assert process.wait(60) == 128 + signal.SIGTERM
        time.sleep(3)  # The workers' tasks end.
        assert not list((site.folder / "scratch").iterdir())
        yield "a terminated run left nothing in the scratch folder"
        with _staging(site, cluster, "--output", str(shared)) as process:
            cluster.workers[0].kill()
            assert process.wait(600) == 0
    run(ZCOR, "score", simulated(PATIENTS), "--store", site.store, "--as-of", "last", "--output", alone)
    assert filecmp.cmp(shared, alone, shallow=False) and not list((site.folder / "scratch").iterdir())
    yield "a worker killed while staging changed no result"


DRILLS = [hang_up, killed_score, stopped_cluster_staging, dead_dask_worker, dead_dask_scheduler]
