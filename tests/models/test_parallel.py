import socket
import time

import polars as pl
import pytest
from joblib import cpu_count

from tests.models.readers.reading import write_tables
from tests.models.readers.staging.test_passes import everything, untidy_tables
from tests.servers import dask_cluster
from zcor.models import parallel
from zcor.models.errors import InputError
from zcor.models.parallel import map_shards
from zcor.models.readers.dataset import Dataset, ReadOptions, open_dataset
from zcor.models.readers.staging import passes, spill
from zcor.models.readers.staging.layout import SHARD_PATIENTS
from zcor.models.readers.tables import parquet
from zcor.models.records.requests import Invalid, from_records


def numbered_shards(count):
    return Dataset.of([from_records([Invalid(str(number), "")], 0) for number in range(count)]).shards


def test_results_keep_their_order_and_work_waits_for_the_consumer():
    started = []

    def slower_at_first(histories):
        started.append(number := int(histories.ids[0]))
        time.sleep(0.05 if number == 0 else 0)
        return number

    count = 3 * cpu_count() + 5
    results = map_shards(slower_at_first, numbered_shards(count))
    assert next(results) == 0
    assert len(started) <= cpu_count() + 1
    assert list(results) == list(range(1, count))


def test_an_error_in_a_shard_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(map_shards(lambda histories: 1 / int(histories.ids[0]), numbered_shards(3)))


@pytest.fixture
def cluster(tmp_path):
    """A scheduler's address, and its two worker processes."""
    pytest.importorskip("distributed")
    with dask_cluster(tmp_path, workers=2) as running:
        yield running.address, running.workers


def workers_read_as_this_machine_does(address, folder, monkeypatch):
    data, scratch = untidy_tables(folder / "untidy"), folder / "staged"
    local = everything(data)
    with monkeypatch.context() as patch:
        patch.setattr(passes._Task, "__call__", None)  # Not in the workers.
        patch.setattr(parquet, "STRETCH_ROWS", 300)
        assert everything(data, cluster=address, scratch=scratch) == local
        (folder / "untidy/prescriptions/1.csv").rename(folder / "kept.csv")
        write_tables(folder / "untidy/prescriptions", **{"1": "patient_id,date,drug\n p1,2020-01-01,a,b"})
        with pytest.raises(InputError, match=r"1\.csv\), row 2: more cells"):
            everything(data, cluster=address, scratch=scratch)
        (folder / "kept.csv").replace(folder / "untidy/prescriptions/1.csv")
    with monkeypatch.context() as patch:
        patch.setattr(passes, "_stamp", lambda table: (0,))  # As if theirs were other files.
        remarks, *rest = everything(data, cluster=address, scratch=scratch)
        assert rest == list(local[1:]) and "read on this machine alone" in "".join(remarks)
    assert not list(scratch.iterdir())


def test_a_cluster_gives_the_local_scores_though_a_worker_is_killed(
    cluster, simulated_folder, scorer, tmp_path, monkeypatch
):
    # Seven shards, with real histories spread thinly among patients who have none.
    size = 7 * SHARD_PATIENTS
    real = pl.read_parquet(simulated_folder / "patients.parquet").head(size // 32)
    everyone = real.select(pl.all().gather(pl.int_range(size) // 32)).with_columns(
        pl.when(pl.int_range(size) % 32 == 0).then("patient_id").otherwise(pl.int_range(size).cast(pl.String))
    )
    (tmp_path / "data").mkdir()
    everyone.write_parquet(tmp_path / "data/patients.parquet")
    diagnoses = pl.read_parquet(simulated_folder / "diagnoses.parquet").join(real, "patient_id", "semi")
    diagnoses.write_parquet(tmp_path / "data/diagnoses.parquet")

    address, workers = cluster
    workers_read_as_this_machine_does(address, tmp_path, monkeypatch)
    monkeypatch.setattr(spill, "MEMORY_BYTES", 0)
    with open_dataset(str(tmp_path / "data"), ReadOptions("last", scratch=tmp_path / "shared")) as dataset:
        local = pl.concat(scores.table() for scores in map_shards(scorer.score, dataset.shards))
        results = map_shards(scorer.score, dataset.shards, address)
        first = next(results)
        workers[0].kill()
        remote = pl.concat(scores.table() for scores in (first, *results))
    assert (local["status"] == "scored").sum() > 100
    assert remote.equals(local)


def test_an_absent_scheduler_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(parallel, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unused, pytest.raises(InputError, match="no Dask scheduler answers"):
        unused.bind(("127.0.0.1", 0))
        list(map_shards(len, numbered_shards(1), f"tcp://127.0.0.1:{unused.getsockname()[1]}"))


def test_results_lost_with_the_last_worker_are_an_error_and_no_hang(tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(parallel, "WORKER_WAIT_SECONDS", 1)
    with dask_cluster(tmp_path, workers=1) as running:
        results = parallel.map_tasks(abs, range(50), running.address)
        next(results)
        time.sleep(0.5)  # The next tasks finish, and their results stay on the worker.
        running.workers[0].kill()
        with pytest.raises(InputError, match="has no workers"):
            list(results)
