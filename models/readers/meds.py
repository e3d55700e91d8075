"""MEDS datasets in, and MEDS-style predictions out."""

from collections.abc import Iterator
from datetime import time
from pathlib import Path

import polars as pl

from zcor.models.errors import InputError
from zcor.models.readers.column_map import MedsMap, load_column_map
from zcor.models.readers.folder import tables_under
from zcor.models.readers.omop.cdm import SEX_CONCEPTS
from zcor.models.readers.options import ReadOptions
from zcor.models.readers.rows import Remarks, Rows
from zcor.models.readers.tables.table import Column, Table

_COLUMNS = (
    Column("patient_id", ("subject_id",), required=True),
    Column("date", ("time",), "date", required=True, renamed=True),
    Column("event", ("code",), required=True, renamed=True),
)


def recognises(path: Path) -> bool:
    files = tables_under(path / "data")
    return bool(files) and all(map(Table.open(files[0], _COLUMNS).has, _COLUMNS))


def read(path: Path, options: ReadOptions, remarks: Remarks) -> Iterator[Rows]:
    patterns = load_column_map(options.column_map).meds if options.column_map else MedsMap()
    diagnosed = False
    for file in tables_under(path / "data"):
        label = file.relative_to(path).as_posix()
        for batch in Table.open(file, _COLUMNS).read(_COLUMNS, options.date_order):
            subjects = batch.select(pl.col("patient_id").unique(maintain_order=True))
            yield Rows("patients", subjects, label)
            events = batch.join(_meanings(batch["event"], patterns), on="event", maintain_order="left")
            facts = events.filter(pl.col("born") | pl.col("died") | pl.col("sex").is_not_null())
            birth, death = pl.when("born").then("date"), pl.when("died").then("date")
            undated = pl.when(pl.col("died") & pl.col("date").is_null()).then(
                pl.lit("MEDS_DEATH has no time")
            )
            yield Rows(
                "details", facts.with_columns(birth_date=birth, death_date=death, invalid=undated), label
            )
            diagnoses = events.drop_nulls("code")
            diagnosed |= len(diagnoses) > 0
            yield Rows("diagnoses", diagnoses, label)
            yield Rows("prescriptions", events.drop_nulls("drug"), label)
            remarks.count("MEDS events of other kinds, not used", len(batch) - len(events))
    if not diagnosed:
        raise InputError(
            "no MEDS code looks like an ICD diagnosis; give patterns under [meds] in --column-map"
        )


def _meanings(events: pl.Series, patterns: MedsMap) -> pl.DataFrame:
    """Each distinct MEDS code that says something we use, and what it says."""
    event = pl.col("event")
    icd9, icd10 = event.str.extract(patterns.icd9), event.str.extract(patterns.icd10)
    try:
        meanings = (
            events.unique()
            .to_frame()
            .with_columns(
                code=pl.coalesce(icd9, icd10),
                system=pl.when(icd9.is_null()).then(pl.lit("icd10")).otherwise(pl.lit("icd9")),
                sex=event.str.extract(patterns.sex).replace(SEX_CONCEPTS),
                drug=event.str.extract(patterns.drug),
                born=event.str.contains("^MEDS_BIRTH($|//)"),
                died=event.str.contains("^MEDS_DEATH($|//)"),
            )
        )
    except pl.exceptions.ComputeError:
        raise InputError("a pattern under [meds] in the column map is no regular expression") from None
    return meanings.filter(pl.any_horizontal("born", "died", pl.col("code", "sex", "drug").is_not_null()))


def predictions(scores: pl.DataFrame, horizon: int) -> pl.DataFrame:
    """The flat score table at one horizon, in MEDS' prediction schema. Withheld patients have no row."""
    scored = scores.filter(pl.col("status") == "scored")
    subjects = scored["patient_id"].cast(pl.Int64, strict=False)
    if not subjects.cast(pl.String).equals(scored["patient_id"]):
        raise InputError("MEDS needs patient ids that are whole numbers, without leading zeros")
    figure = f"probability_{horizon}y" if f"probability_{horizon}y" in scores.columns else f"score_{horizon}y"
    return scored.select(
        subject_id=subjects,
        # MEDS lets a prediction use what is stamped at or before its time, and we read the whole day.
        prediction_time=pl.col("as_of").dt.combine(time.max, "us"),
        predicted_boolean_value=f"flagged_{horizon}y",
        predicted_boolean_probability=pl.col(figure).cast(pl.Float32),
        model="model",
        demo="demo",
    )
