"""MEDS datasets in, and MEDS-style predictions out."""

from collections.abc import Iterator, Sequence
from datetime import time
from pathlib import Path

import polars as pl

from zcor.models.errors import InputError
from zcor.models.icd.cells import UNREAD
from zcor.models.readers.attributes import matched
from zcor.models.readers.column_map import MedsMap, load_column_map
from zcor.models.readers.folder import tables_under
from zcor.models.readers.omop.cdm import SEX_CONCEPTS
from zcor.models.readers.options import ReadOptions
from zcor.models.readers.rows import ATTRIBUTE, Remarks, Rows
from zcor.models.readers.tables.sheets import simplified
from zcor.models.readers.tables.table import Column, Table, read_table
from zcor.models.records.kinds import DRUGS, FIELDS, KINDS, MEASUREMENTS, PROCEDURES, VISITS

_COLUMNS = (
    Column("patient_id", ("subject_id",), required=True),
    Column("date", ("time",), "date", required=True, renamed=True),
    Column("event", ("code",), required=True, renamed=True),
)
_TIME = Column("time", kind="raw")
_RESULT = (Column("numeric_value", kind="raw"), Column("text_value"), Column("unit"))
_STATIC = r"^([^/]+)/+(.+)$"


def recognises(path: Path) -> bool:
    files = tables_under(path / "data")
    return bool(files) and all(map(Table.open(files[0], _COLUMNS).has, _COLUMNS))


def read(path: Path, options: ReadOptions, remarks: Remarks) -> Iterator[Rows]:
    patterns = load_column_map(options.column_map).meds if options.column_map else MedsMap()
    metadata, held_out = _metadata(path), held_out_subjects(path)
    if held_out and options.training:
        remarks.count("Subjects of the held_out split, left out of training", len(held_out))
    labels = read_labels(options.labels) if options.labels else None
    if labels is not None:
        if options.training:
            raise InputError("--labels is for scoring: training draws its own index dates and outcomes")
        if options.as_of is not None:
            raise InputError("--labels gives each prediction's time, so --as-of cannot be given too")
        labels = labels.select(
            "prediction_time", patient_id=pl.col("subject_id").cast(pl.String)
        ).with_row_index("key")
        yield Rows("patients", labels.with_columns(as_of=pl.col("prediction_time").dt.date()), "the labels")
    diagnosed, present = False, dict[str, None]()
    for file in tables_under(path / "data"):
        label = file.relative_to(path).as_posix()
        table = Table.open(file, _COLUMNS)
        extra = [Column(ATTRIBUTE + name, (name,), renamed=True) for name in options.keep]
        for whole in table.read((*_COLUMNS, _TIME, *_RESULT, *extra), options.date_order):
            batch = whole.remove(pl.col("patient_id").is_in(held_out)) if options.training else whole
            events = batch.join(
                _meanings(batch["event"], patterns, metadata), on="event", maintain_order="left"
            )
            held = [kind for kind in KINDS if events[kind].count()]
            remarks.count("MEDS events of other kinds, not used", len(batch) - len(events))
            diagnosed |= events["code"].count() > 0
            if labels is None:
                yield Rows("patients", batch.select(pl.col("patient_id").unique(maintain_order=True)), label)
            else:
                events = events.join(labels, "patient_id").remove(pl.col("time") > pl.col("prediction_time"))
            facts = events.filter(pl.col("born") | pl.col("died") | pl.col("sex").is_not_null())
            birth, death = pl.when("born").then("date"), pl.when("died").then("date")
            undated = pl.when(pl.col("died") & pl.col("date").is_null()).then(
                pl.lit("MEDS_DEATH has no time")
            )
            yield Rows(
                "details", facts.with_columns(birth_date=birth, death_date=death, invalid=undated), label
            )
            yield Rows("diagnoses", events.drop_nulls("code"), label)
            for kind in held:
                yield Rows(kind, _of_kind(events.drop_nulls(kind), kind), label)
            if options.keep:
                said = batch if labels is None else batch.join(labels, "patient_id", maintain_order="left")
                yield Rows("details", _attributes(said, options.keep, present), label)
                present |= dict.fromkeys(
                    [*table.unread(), *(each.synonyms[0] for each in extra if table.has(each))]
                )
    matched(options.keep, present)
    if not diagnosed:
        raise InputError(
            "no MEDS code looks like an ICD diagnosis; give patterns under [meds] in --column-map"
        )


def _of_kind(events: pl.DataFrame, kind: str) -> pl.DataFrame:
    if kind != MEASUREMENTS:
        return events.with_columns(pl.col(kind).alias(FIELDS[kind].label))
    events = events.with_columns(
        pl.lit(None, pl.String).alias(each.name) for each in _RESULT if each.name not in events.columns
    )
    parts, number = pl.col(kind).str.splitn("//", 2).struct, pl.col("numeric_value")
    typed = events.select((number.is_null() & pl.col("text_value").is_not_null()).any()).item()
    return events.with_columns(
        code=parts[0],
        value=pl.coalesce(number.cast(pl.String), "text_value") if typed else number,
        unit=pl.coalesce("unit", parts[1].replace("UNK", None)),
    )


def _attributes(events: pl.DataFrame, keep: Sequence[str], present: dict[str, None]) -> pl.DataFrame:
    """From a further column, or a timeless code such as `RACE//WHITE`. `present` gains the prefixes."""
    static = pl.when(pl.col("date").is_null()).then("event")
    events = events.with_columns(prefix=static.str.extract(_STATIC), text=static.str.extract(_STATIC, 2))
    prefixes = events["prefix"].drop_nulls().unique(maintain_order=True).to_list()
    present |= dict.fromkeys(prefixes)
    columns = {}
    for name in keep:
        coded = pl.col("prefix").is_in([each for each in prefixes if simplified(each) == simplified(name)])
        own = [ATTRIBUTE + name] if ATTRIBUTE + name in events.columns else []
        columns[ATTRIBUTE + name] = pl.coalesce(*own, pl.when(coded).then("text"))
    rows = events.select(pl.col("^(key|patient_id)$"), **columns)
    return rows.filter(pl.any_horizontal(pl.col(list(columns)).is_not_null()))


def read_labels(path: Path) -> pl.DataFrame:
    """A Parquet file of MEDS labels, or a folder of them."""
    try:
        labels = pl.concat(map(pl.read_parquet, tables_under(path) if path.is_dir() else [path]))
        times = pl.col("subject_id").cast(pl.Int64), pl.col("prediction_time").cast(pl.Datetime("us"))
        labels = labels.select(*times, pl.col("^boolean_value$"))
    except (pl.exceptions.PolarsError, OSError, ValueError):
        raise InputError(f"{path.name} must be Parquet with subject_id and prediction_time") from None
    if labels["prediction_time"].has_nulls():
        raise InputError(f"{path.name} has a label without a prediction_time")
    return labels


def held_out_subjects(path: Path) -> list[str]:
    file, split = path / "metadata/subject_splits.parquet", Column("split", required=True)
    frames = read_table(file, (_COLUMNS[0], split)) if file.is_file() else ()
    return [subject for frame in frames for subject in frame.filter(split="held_out")["patient_id"]]


def _metadata(path: Path) -> pl.DataFrame:
    """The description and parents of each code, from `codes.parquet`."""
    schema = pl.Schema({"code": pl.String(), "description": pl.String(), "parent_codes": pl.List(pl.String)})
    found, file = schema.to_frame(), path / "metadata/codes.parquet"
    try:
        if file.is_file():
            stored = pl.read_parquet(file)
            found = pl.concat(
                (found, stored.select(set(schema) & set(stored.columns))), how="diagonal_relaxed"
            )
        return found.cast(schema).rename({"code": "event"}).unique("event", keep="first")
    except pl.exceptions.PolarsError:
        raise InputError("metadata/codes.parquet does not follow the MEDS schema") from None


def _meanings(events: pl.Series, patterns: MedsMap, metadata: pl.DataFrame) -> pl.DataFrame:
    """Each distinct MEDS code that says something we use, and what it says."""
    event = pl.col("event")

    def inherited(pattern: str) -> pl.Expr:
        parents = pl.col("parent_codes").list.eval(pl.element().str.extract(pattern).drop_nulls())
        return parents.list.join(" ").replace("", None)

    def named(pattern: str) -> pl.Expr:
        return pl.coalesce(event.str.extract(pattern), event.str.extract(pattern, 2))

    drug = named(patterns.drug)
    others = {
        DRUGS: pl.when(drug.str.contains("(?i)^(rxnorm|[0-9]+$)"))
        .then(pl.coalesce("description", pl.lit("")))
        .otherwise(drug),
        PROCEDURES: named(patterns.procedure),
        MEASUREMENTS: named(patterns.measurement),
        VISITS: named(patterns.visit),
    }
    own9, own10 = event.str.extract(patterns.icd9), event.str.extract(patterns.icd10)
    icd9 = pl.coalesce(own9, pl.when(own10.is_null()).then(inherited(patterns.icd9)))
    icd10 = pl.coalesce(own10, pl.when(own9.is_null()).then(inherited(patterns.icd10)))
    other = event.str.extract(patterns.other)
    other = pl.when(other.is_not_null()).then(pl.coalesce(inherited(patterns.other), other))
    try:
        meanings = (
            events.unique()
            .to_frame()
            .join(metadata, "event", "left")
            .with_columns(
                code=pl.coalesce(icd10, icd9, UNREAD + other),
                system=pl.when(icd10.is_null()).then(pl.lit("icd9")).otherwise(pl.lit("icd10")),
                sex=event.str.extract(patterns.sex).replace(SEX_CONCEPTS),
                **others,
                born=event.str.contains("^MEDS_BIRTH($|//)"),
                died=event.str.contains("^MEDS_DEATH($|//)"),
            )
            .drop("parent_codes")
        )
    except pl.exceptions.ComputeError:
        raise InputError("a pattern under [meds] in the column map is no regular expression") from None
    return meanings.filter(pl.any_horizontal("born", "died", pl.col("code", "sex", *KINDS).is_not_null()))


def predictions(scores: pl.DataFrame, horizon: int, labels: pl.DataFrame | None = None) -> pl.DataFrame:
    """The flat score table at one horizon, in MEDS' prediction schema. Withheld patients have no row.

    `labels` has the label of each row of `scores`.
    """
    is_scored = scores["status"] == "scored"
    scored = scores.filter(is_scored)
    subjects = scored["patient_id"].cast(pl.Int64, strict=False)
    if not subjects.cast(pl.String).equals(scored["patient_id"]):
        raise InputError("MEDS needs patient ids that are whole numbers, without leading zeros")
    figure = f"probability_{horizon}y" if f"probability_{horizon}y" in scores.columns else f"score_{horizon}y"
    # MEDS lets a prediction use what is stamped at or before its time, and we read the whole day.
    times = scored.select(subject_id=subjects, prediction_time=pl.col("as_of").dt.combine(time.max, "us"))
    return (times if labels is None else labels.filter(is_scored)).with_columns(
        predicted_boolean_value=scored[f"flagged_{horizon}y"],
        predicted_boolean_probability=scored[figure].cast(pl.Float32),
    )
