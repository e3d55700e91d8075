"""A screening programme

Lists and the monitor for the paper's 729,018 patients, every one of whom is scored in each of three months.
The score rows are real ones, explained, repeated under other ids. A doctor has 500 patients.
"""

from collections.abc import Iterator
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import zcor
from benchmarks.harness import ZCOR, Result, report, run, simulated
from tests.servers import released_store

PANEL = 500
MONTHS = [date(2019, month, 1) for month in (1, 2, 3)]


def prepare(folder: Path, patients: int, months: list[date] = MONTHS) -> list[Path]:
    """Write `store` and `outcomes`, and return the score files."""
    source, outcomes = simulated(patients), folder / "outcomes"
    outcomes.mkdir()
    (outcomes / "diagnoses.parquet").symlink_to(source / "diagnoses.parquet")
    people = pl.read_parquet(source / "patients.parquet").with_columns(
        observation_start=date(2006, 1, 1),
        observation_end=date(2023, 12, 31),
        death_date=pl.lit(None, pl.Date),
        pcp_id=pl.format("dr-{}", pl.int_range(pl.len()) % (patients // PANEL)),
    )
    people.write_parquet(outcomes / "patients.parquet")

    model = zcor.load(store=released_store(folder))
    real = model.score(simulated(3_000), as_of=months[0], explain=True).filter(status="scored")
    real = real.drop("^.*_0y$")
    random, files = np.random.default_rng(0), [folder / f"scores-{day}.parquet" for day in months]
    for day, file in zip(months, files, strict=True):
        rows = real[random.integers(len(real), size=patients)].with_columns(
            *people.select("patient_id", "pcp_id", "language"),
            pl.col("^(score|probability)_[0-9]+y$") * pl.Series(random.uniform(0.99, 1, patients)),
            as_of=day,
        )
        rows.write_parquet(file, compression="lz4", row_group_size=16_384)
    return files


def measure(quick: bool) -> Iterator[Result]:
    patients = 20_000 if quick else 729_018
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        scores, size = prepare(folder, patients), f"{patients:,} patients, {patients // PANEL:,} doctors"
        for ending in ("csv", "csv", "xlsx", "html"):  # The first run compiles.
            options = ["--by", "pcp_id", "--top", 20, "--output", folder / f"list.{ending}"]
            warm = (folder / "list.csv").exists()
            usage = run(ZCOR, "worklist", scores[1], "--previous", scores[0], *options)
            if warm:
                work = f"`zcor worklist --top 20 --previous`, .{ending}"
                yield Result(work, size, usage.wall_seconds, limit=5)

        # The scores are other patients', so the monitor rightly exits 1.
        monitor = ["sh", "-c", '"$@"; test $? -le 1', "-", ZCOR, "monitor", *scores, "--until", "2020-03-01"]
        monitor += [
            "--outcomes",
            folder / "outcomes",
            "--store",
            folder / "store",
            "--output",
            folder / "out",
        ]
        usage = run(*monitor, "--by", "pcp_id,language")
        work = "`zcor monitor --by pcp_id,language`, three months' scores"
        yield Result(work, size, usage.wall_seconds, limit=30)
        yield Result(f"{work}: memory", size, usage.peak_bytes, limit=2e9, unit="B")


if __name__ == "__main__":
    report(measure)
