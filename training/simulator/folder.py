"""Writing a simulated population as a table folder, one part at a time."""

import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from zcor.models.compiled import Ints
from zcor.models.errors import InputError
from zcor.models.files import atomically
from zcor.models.icd.normalise import ICD10_START
from zcor.models.progress import Progress, silent
from zcor.models.records.histories import SEXES
from zcor.models.records.kinds import KINDS, SETTINGS
from zcor.training.simulator.care import Rows, draw_care, recorded
from zcor.training.simulator.conditions import MEASUREMENTS, PROCEDURES
from zcor.training.simulator.lives import draw_lives
from zcor.training.simulator.services import Services
from zcor.training.simulator.settings import SimulatorSettings
from zcor.training.simulator.vocabulary import Vocabulary

FileFormat = Literal["parquet", "csv"]

TABLES = ("patients", "diagnoses", *KINDS)
PART_PATIENTS = 25_000
DOCTORS = 12
LANGUAGES = {"English": 0.6, "Spanish": 0.3, "Mandarin": 0.1}


class Totals(NamedTuple):
    patients: int
    diagnoses: int
    others: int
    """Events of the other kinds."""


def simulate(
    patients: int,
    seed: int,
    output: Path,
    settings: SimulatorSettings = SimulatorSettings(),  # noqa: B008
    file_format: FileFormat = "parquet",
    progress: Progress = silent,
) -> Totals:
    """Write `patients` invented people to `output`, which must be new, empty or an earlier simulation."""
    earlier = _earlier_simulation(output)
    vocabulary = Vocabulary(settings.planted)
    size = max(1, int(PART_PATIENTS / max(settings.use, 1)))
    firsts = range(0, patients, size)
    names = (*TABLES[:2], *settings.kinds)
    totals = np.zeros(len(names), dtype=np.int64)
    with ExitStack() as stack:
        # The patients table is renamed last, so that an interrupted run leaves nothing that reads as data.
        drafts = [
            stack.enter_context(atomically(output / f"{table}.{file_format}", shared=True)) for table in names
        ]
        for part, first in enumerate(progress(firsts, "Simulating patients", len(firsts))):
            numbers = range(first, min(first + size, patients))
            drawn = _draw_tables(seed, numbers, vocabulary, settings)
            tables = [drawn[name] for name in names]
            for table, draft in zip(tables, drafts, strict=True):
                _append(table, draft, part, file_format)
            totals += [len(table) for table in tables]
        for path in earlier:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
    return Totals(int(totals[0]), int(totals[1]), int(totals[2:].sum()))


def _draw_tables(
    seed: int, numbers: range, vocabulary: Vocabulary, settings: SimulatorSettings
) -> dict[str, pl.DataFrame]:
    random = np.random.default_rng([seed, numbers.start])
    aside = np.random.default_rng([seed, numbers.start, 1])
    lives = draw_lives(random, aside, len(numbers), vocabulary, settings)
    diagnoses, drugs = draw_care(random, lives, vocabulary, settings)
    ids = pl.Series("patient_id", [f"S{seed}-{number:08d}" for number in numbers])
    people = pl.DataFrame(
        [
            ids,
            pl.Series("sex", SEXES).gather(lives.sex),
            _dates("birth_date", lives.birth),
            _dates("observation_start", lives.start),
            _dates("observation_end", lives.end),
            _dates("death_date", lives.end).set(pl.Series(lives.death > lives.end), None),
        ]
    ).with_columns(**_attributes(np.random.default_rng([seed, numbers.start, 2]), len(ids)), simulated=True)
    codes = vocabulary.codes.gather(2 * diagnoses.item + (diagnoses.day >= ICD10_START))

    def table(rows: Rows, *columns: pl.Series) -> pl.DataFrame:
        return pl.DataFrame([ids.gather(rows.person), _dates("date", rows.day), *columns])

    services = Services(aside, lives, vocabulary, diagnoses)
    drugs = recorded(lives, [drugs, services.exposures()])
    procedures, (results, values), visits = services.procedures(), services.measurements(), services.visits()
    return {
        "patients": people,
        "diagnoses": table(diagnoses, codes),
        "prescriptions": table(drugs, vocabulary.drugs.gather(drugs.item)),
        "procedures": table(
            procedures, pl.Series("code", [each.cpt for each in PROCEDURES]).gather(procedures.item)
        ),
        "measurements": table(
            results,
            pl.Series("code", [test.loinc for test in MEASUREMENTS]).gather(results.item),
            pl.Series("value", values),
            pl.Series("unit", [test.unit for test in MEASUREMENTS]).gather(results.item),
        ),
        "visits": table(visits, pl.Series("setting", SETTINGS).gather(visits.item)),
    }


def _attributes(random: np.random.Generator, patients: int) -> dict[str, pl.Series]:
    """To group by. They bear on nothing else."""
    doctors = pl.Series([f"dr-{number:02d}" for number in range(1, DOCTORS + 1)])
    language = random.choice(len(LANGUAGES), patients, p=list(LANGUAGES.values()))
    return {
        "pcp_id": doctors.gather(random.integers(DOCTORS, size=patients)),
        "language": pl.Series(list(LANGUAGES)).gather(language),
    }


def _dates(name: str, days: Ints) -> pl.Series:
    return pl.Series(name, days.astype(np.int32)).cast(pl.Date)


def _append(table: pl.DataFrame, path: Path, part: int, file_format: FileFormat) -> None:
    if file_format == "csv":
        with path.open("ab") as file:
            table.write_csv(file, include_header=part == 0)
    else:
        path.mkdir(exist_ok=True)
        table.write_parquet(path / f"part-{part:06d}.parquet")


def _earlier_simulation(output: Path) -> list[Path]:
    """What `output` holds, patients first, provided that it is the simulator's own and may be replaced."""
    present = (
        {path for path in output.iterdir() if not path.name.startswith(".")} if output.exists() else set()
    )
    if not present:
        return []
    for file_format, scan in (("parquet", pl.scan_parquet), ("csv", pl.scan_csv)):
        paths = [output / f"{table}.{file_format}" for table in TABLES]
        if set(paths[:2]) <= present <= set(paths) and _is_marked(scan(paths[0], glob=False)):
            return [path for path in paths if path in present]
    raise InputError(f"{output} holds files that are not a simulation: choose a new or empty folder")


def _is_marked(patients: pl.LazyFrame) -> bool:
    try:
        return bool(patients.select(pl.col("simulated").fill_null(False).all()).collect().item())
    except pl.exceptions.PolarsError:
        return False
