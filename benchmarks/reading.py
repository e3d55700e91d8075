"""Reading records into shards"""

import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.harness import WORK, Result, cpu_seconds, report, run, simulated
from zcor.models.files import atomically
from zcor.models.records.requests import from_records, parse_patient

PAPER_PATIENTS = 729_018
EXAMPLE = Path(__file__).parents[1] / "examples" / "patient.json"

_READ = """
import sys
from zcor.models.parallel import map_shards
from zcor.models.readers.dataset import open_dataset
with open_dataset(sys.argv[1]) as dataset:
    assert sum(map_shards(len, dataset.shards)) == dataset.patients
"""
_READ_AND_SORT = """
import sys, polars
polars.read_parquet(sys.argv[1] + "/diagnoses.parquet").sort("patient_id", "date")
"""


def _table(source: Path, name: str) -> pl.LazyFrame:
    return pl.scan_parquet(source / f"{name}.parquet")


def _as_csv(source: Path, target: Path) -> None:
    target.mkdir()
    for name in ("patients", "diagnoses", "prescriptions"):
        _table(source, name).sink_csv(target / f"{name}.csv")


def _shuffled(source: Path, target: Path) -> None:
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("diagnoses.*"))
    diagnoses = _table(source, "diagnoses").collect()
    diagnoses.sample(fraction=1, shuffle=True, seed=0).write_parquet(target / "diagnoses.parquet")


def _as_ndjson(source: Path, target: Path) -> None:
    with target.open("wb") as file:
        for part in sorted((source / "patients.parquet").iterdir()):
            patients = pl.read_parquet(part).drop("simulated")
            for name in ("diagnoses", "prescriptions"):
                events = pl.read_parquet(source / f"{name}.parquet" / part.name)
                lists = events.group_by("patient_id").agg(pl.struct(pl.exclude("patient_id")).alias(name))
                patients = patients.join(lists, on="patient_id", how="left", maintain_order="left")
            patients.with_columns(pl.col("diagnoses").fill_null([])).write_ndjson(file)


def _made(source: Path, ending: str, make: Callable[[Path, Path], None]) -> Path:
    target = WORK / "data" / f"{source.name}{ending}"
    if not target.exists():
        with atomically(target) as draft:
            make(source, draft)
    return target


def measure(quick: bool) -> Iterator[Result]:
    body = EXAMPLE.read_bytes()
    seconds = cpu_seconds(lambda: from_records([parse_patient(body)], 0), calls=500)
    yield Result("Validate a request and build its history", f"{body.count(b'code')} codes", seconds)

    patients = 20_000 if quick else PAPER_PATIENTS
    size, source = f"{patients:,} patients", simulated(patients)
    read = partial(run, sys.executable, "-c", _READ)
    for warm_up in (EXAMPLE, EXAMPLE.with_name("tables")):
        read(warm_up)
    peer = min(run(sys.executable, "-c", _READ_AND_SORT, source) for _ in range(4))  # Its first is slow.
    for layout, data in (
        ("Parquet", source),
        ("Parquet in random row order", _made(source, "_shuffled", _shuffled)),
        ("CSV", _made(source, "_as_csv", _as_csv)),
        ("NDJSON", _made(source, ".ndjson", _as_ndjson)),
    ):
        usage, name = read(data), "Polars, read and sort Parquet"
        goal = 1 / 1.5 if data == source and not quick else None
        yield Result(f"Read {layout} into shards", size, usage.wall_seconds, peer.wall_seconds, name, goal)
        yield Result("Its peak memory", size, usage.peak_bytes, peer.peak_bytes, name, unit="B")


if __name__ == "__main__":
    report(measure)
