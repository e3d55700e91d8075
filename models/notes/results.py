"""Writing the verdicts of many stays to a file."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import orjson
import polars as pl

from zcor.models.errors import InputError
from zcor.models.files import atomically
from zcor.models.notes.answers import PhenotypeAnswer
from zcor.models.readers.tables.safe_csv import write_csv

_SCHEMA = pl.Schema(
    {
        "patient_id": pl.String,
        "day": pl.Int64,
        "phenotype": pl.String,
        "verdict": pl.String,
        "score": pl.Float64,
    }
    | {"method": pl.String, "model": pl.String, "demo": pl.Boolean, "notes": pl.Int64, "notices": pl.String}
)


def write_answers(answers: Iterable[PhenotypeAnswer], output: Path) -> None:
    """NDJSON has each stay's whole answer. CSV and Parquet have a row for each day, and no note text."""
    suffix = output.suffix.lower()
    if suffix not in (".csv", ".parquet", ".ndjson"):
        raise InputError("the output's name must end in .csv, .parquet or .ndjson")
    with atomically(output) as draft, draft.open("wb") as file:
        if suffix == ".ndjson":
            file.writelines(orjson.dumps(answer) + b"\n" for answer in answers)
            return
        table = pl.DataFrame([row for answer in answers for row in _rows(answer)], _SCHEMA, orient="row")
        if suffix == ".csv":
            write_csv(table, file)
        else:
            table.write_parquet(file)


def _rows(answer: PhenotypeAnswer) -> Iterator[tuple[object, ...]]:
    model = answer["model"]
    source = (f"{model['name']}@{model['version']}", model["demo"]) if model else (None, False)
    notices = " ".join(notice["code"] for notice in answer["notices"])
    for day in answer["days"]:
        verdict = (day["day"], answer["phenotype"], day["verdict"], day["score"])
        yield answer["patient_id"], *verdict, answer["method"], *source, day["notes"], notices
