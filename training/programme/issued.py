"""Scores as they were issued, from any file that `zcor score` writes, as batches of one flat table.

Its columns are `patient_id`, `as_of`, `status`, `model`, `demo`, the `FIGURES` of each horizon, `explanation`
and the attributes.
"""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

import polars as pl

from zcor.models.errors import InputError
from zcor.models.readers.columns import PATIENT_ID
from zcor.models.readers.lines import byte_blocks, line_blocks
from zcor.models.readers.options import DateOrder
from zcor.models.readers.people import NO, YES
from zcor.models.readers.tables.frames import FrameSheet
from zcor.models.readers.tables.sheets import ROW, simplified, suffix_of
from zcor.models.readers.tables.table import Column, Table

Source = str | Path | pl.DataFrame

FIGURES = ("score", "probability", "reference_probability", "percentile", "flagged")
ATTRIBUTE = "attribute "
"""The prefix of an attribute's column, which keeps it from clashing with the other columns."""

_FIGURE = re.compile(f"({'|'.join(map(simplified, FIGURES))})([0-9]+)y")
_OWN_COLUMN = re.compile(
    r"patientid|asof|status|model|demo|explanation|notices|defect.+|(entropy|predictability)cat[1-4].+"
    r"|(score|probability(low|high)?|referenceprobability|thresholdratio|percentile|flagged)[0-9]+y|"
)
_REQUIRED = (
    PATIENT_ID,
    Column("as_of", kind="date", required=True),
    *(Column(name, required=True) for name in ("status", "model")),
    Column("demo", kind="raw", required=True),
)
_RISK = {"horizon_years": pl.Int64, **dict.fromkeys(FIGURES, pl.Float64), "flagged": pl.Boolean}
_ANSWER: dict[str, Any] = {
    **dict.fromkeys(("patient_id", "as_of", "status"), pl.String),
    "model": pl.Struct({"name": pl.String, "version": pl.String, "demo": pl.Boolean}),
    "risk": pl.List(pl.Struct(_RISK)),
}
_CODE = pl.Struct({"code": pl.String, "description": pl.String, "effect": pl.Float64})
EXPLANATION = pl.Struct({"reasons": pl.List(pl.String), "codes": pl.List(_CODE)})


class Reading(NamedTuple):
    attributes: Collection[str] | None = ()
    """Those to read, if the scores have them. None is all."""
    explanations: bool = False
    date_order: DateOrder | None = None
    horizon: int | None = None
    """Of MEDS predictions, which do not state it."""


def read_scores(source: Source, reading: Reading) -> Iterator[pl.DataFrame]:
    if not isinstance(source, pl.DataFrame) and is_ndjson(path := _file(source)):
        return _from_ndjson(path, reading)
    table = open_table(source, "scores")
    if "predictedbooleanprobability" in table.names and not isinstance(source, pl.DataFrame):
        return _from_meds(Path(source), reading.horizon)
    return _from_table(table, reading)


def several(sources: Source | Sequence[Source]) -> list[Source]:
    return list(sources) if isinstance(sources, list | tuple) else [cast(Source, sources)]


def open_table(source: Source, name: str) -> Table:
    if isinstance(source, pl.DataFrame):
        return Table(FrameSheet(name, source))
    return Table.open(_file(source), _REQUIRED)


def is_ndjson(path: Path) -> bool:
    return suffix_of(path) in (".ndjson", ".jsonl")


def horizons_of(scores: pl.DataFrame, figure: str = "flagged") -> list[int]:
    """Those at which some row has this figure."""
    named = (re.fullmatch(f"{figure}_([0-9]+)y", column.name) for column in scores if column.count())
    return sorted(int(match[1]) for match in named if match)


def of_model(reference: str | None) -> pl.Expr:
    """The rows of `NAME@VERSION`, or of every version of `NAME`."""
    if reference is None:
        return pl.lit(True)
    model = pl.col("model").cast(pl.String)
    return (model == reference) | model.str.starts_with(f"{reference}@")


def without_apostrophes(cells: pl.Expr) -> pl.Expr:
    """Undo what keeps a spreadsheet from running the text of our CSV."""
    return cells.str.replace_all(r"(^|[;\t\r\n])'(\s*[=+\-@＝＋－＠])", "${1}${2}")


def _flatten(answers: pl.DataFrame, label: str) -> pl.DataFrame:
    """Answers as the service gives them, in columns of `_ANSWER`'s types and with `ROW`."""
    model = pl.col("model").struct
    table = answers.drop("risk").with_columns(
        pl.col("as_of").str.to_date("%Y-%m-%d", strict=False),
        model=model["name"] + "@" + model["version"],
        demo=model["demo"],
    )
    risk = answers["risk"].list
    for years in sorted(risk.eval(pl.element().struct["horizon_years"]).explode().drop_nulls().unique()):
        at_horizon = risk.filter(pl.element().struct["horizon_years"] == years).list.first().struct
        table = table.with_columns(at_horizon.field(name).alias(f"{name}_{years}y") for name in FIGURES)
    return _checked(table, label)


def from_answers(answers: list[dict[str, Any]], label: str) -> pl.DataFrame:
    return _flatten(pl.DataFrame(answers, schema=_ANSWER).with_row_index(ROW, 1), label)


def _file(source: str | Path) -> Path:
    if not isinstance(source, str | Path):
        raise InputError(f"give a path or a Polars frame, not a {type(source).__name__}")
    if not Path(source).is_file():
        raise InputError(f"{source} is not a file")
    return Path(source)


def _wanted(names: Collection[str], reading: Reading) -> dict[str, str]:
    """Our column for each attribute that is to be read."""
    if reading.attributes is None:
        return {name: ATTRIBUTE + name for name in names}
    asked = {simplified(name): name for name in reading.attributes}
    return {name: ATTRIBUTE + asked[simplified(name)] for name in names if simplified(name) in asked}


def _from_table(table: Table, reading: Reading) -> Iterator[pl.DataFrame]:
    full_names = {simplified(name): name for name in FIGURES}
    figures = [
        f"{full_names[match[1]]}_{match[2]}y" for match in map(_FIGURE.fullmatch, table.names) if match
    ]
    if not any(name.startswith("flagged") for name in figures) or not table.has(Column("status")):
        raise InputError(
            f"{table.label} is not from `zcor score`: it needs columns such as status and flagged_1y"
        )
    others = [header for header in table.header if not _OWN_COLUMN.fullmatch(simplified(header))]
    attributes = _wanted(others, reading)
    columns = [
        *_REQUIRED,
        *(Column(name, kind="raw") for name in [*figures, *["explanation"] * reading.explanations]),
        *(Column(name, (header,), renamed=True) for header, name in attributes.items()),
    ]
    texts = ["patient_id", *attributes.values()] if suffix_of(Path(table.label)) == ".csv" else []
    for batch in table.read(columns, reading.date_order):
        typed = batch.with_columns(
            *(_typed(batch, name, table.label) for name in ("demo", *figures)),
            *(without_apostrophes(pl.col(name)) for name in texts),
            pl.col("status").str.to_lowercase(),
        )
        yield _checked(typed.drop("invalid"), table.label)


def _typed(batch: pl.DataFrame, name: str, label: str) -> pl.Series:
    """A figure or a flag, also as a spreadsheet saves it."""
    cells, is_flag = batch[name], name.startswith(("flagged", "demo"))
    if cells.dtype != pl.String:
        return cells.cast(pl.Boolean) if is_flag else cells.cast(pl.Float64).fill_nan(None)
    cells = cells.str.strip_chars()
    if is_flag:
        meanings = dict.fromkeys(YES, True) | dict.fromkeys(NO, False)
        typed = cells.str.to_lowercase().replace_strict(meanings, default=None, return_dtype=pl.Boolean)
    else:
        typed = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_nan(None)
    unread = batch.filter(typed.is_null(), ~cells.is_in(["", "NA", "NaN", "nan", "NULL", "null"]))
    if len(unread):
        kind = "true or false" if is_flag else "a number"
        raise InputError(f"{label}, row {unread[ROW][0]}: {name} is not {kind}")
    return typed


def _checked(batch: pl.DataFrame, label: str) -> pl.DataFrame:
    scored = pl.col("status") == "scored"
    chances = [name for name in batch.columns if name.startswith(("probability_", "reference_probability_"))]
    faults = {
        **{f"it has no {name}": pl.col(name).is_null() for name in ("status", "model")},
        "it has no patient_id": scored & pl.col("patient_id").is_null(),
        "as_of is not a date": scored & pl.col("as_of").is_null(),
        "it is scored, but has no flag": scored
        & ~pl.any_horizontal(False, pl.col("^flagged_.*$").is_not_null()),
        **{f"{name} is not from 0 to 1": ~pl.col(name).is_between(0, 1) for name in chances},
    }
    first_rows = batch.select(pl.col(ROW).filter(at).first().alias(fault) for fault, at in faults.items())
    for fault, row in first_rows.row(0, named=True).items():
        if row is not None:
            raise InputError(f"{label}, row {row}: {fault}")
    return batch.drop(ROW)


def _from_ndjson(path: Path, reading: Reading) -> Iterator[pl.DataFrame]:
    attributes = None
    for block in line_blocks(byte_blocks(path), path.name):
        if not len(lines := block.filter(pl.col("line").str.contains(r"\S"))):
            continue
        try:
            if attributes is None:
                attributes = _wanted(json.loads(lines["line"][0]).get("attributes") or (), reading)
            schema = _ANSWER | ({"explanation": EXPLANATION} if reading.explanations else {})
            if attributes:
                schema["attributes"] = pl.Struct(dict.fromkeys(attributes, pl.String))
            answers = lines["line"].str.json_decode(pl.Struct(schema)).struct.unnest()
        except (ValueError, AttributeError, pl.exceptions.PolarsError):  # Their messages quote the line.
            raise InputError(
                f"{path.name}, lines {lines[ROW][0]} to {lines[ROW][-1]}: not all are answers of `zcor score`"
            ) from None
        kept = [answers["attributes"].struct.field(name).alias(ours) for name, ours in attributes.items()]
        yield _flatten(answers.drop("attributes", strict=False).with_columns(lines[ROW], *kept), path.name)


def _from_meds(path: Path, years: int | None) -> Iterator[pl.DataFrame]:
    about = pl.read_parquet_metadata(path)
    if "model" not in about:
        raise InputError(f"{path.name} is not from `zcor score`: it names no model")
    if years is None:
        raise InputError(
            f"{path.name} holds MEDS predictions, which do not state their horizon: give --horizon"
        )
    figure = f"{'probability' if years else 'score'}_{years}y"
    table = pl.read_parquet(path, glob=False).select(
        pl.col("subject_id").cast(pl.String).alias("patient_id"),
        pl.col("prediction_time").dt.date().alias("as_of"),
        pl.col("predicted_boolean_value").alias(f"flagged_{years}y"),
        pl.col("predicted_boolean_probability").cast(pl.Float64).alias(figure),
        status=pl.lit("scored"),
        model=pl.lit(about["model"]),
        demo=about.get("demo") == "true",
    )
    yield _checked(table.with_row_index(ROW, 1), path.name)
