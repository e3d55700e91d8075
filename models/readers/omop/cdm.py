"""The CDM's tables as standard rows. ICD codes are the source concepts: the standard ones are SNOMED CT."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import polars as pl

from zcor.models.errors import InputError
from zcor.models.readers.folder import table_files
from zcor.models.readers.options import DateOrder, ReadOptions
from zcor.models.readers.rows import Remarks, Rows
from zcor.models.readers.tables.damage import CodeColumnCheck
from zcor.models.readers.tables.table import Column, Kind, Table

Tables = Callable[[str, Sequence[Column]], list[Table]]
"""The parts of the table with this name, if there is one."""

_SYSTEMS = {"ICD9CM": "icd9", "ICD10CM": "icd10", "ICD10": "icd10"}
_DRUG_VOCABULARIES = ["RxNorm", "RxNorm Extension"]
SEX_CONCEPTS = {"8532": "F", "8507": "M"}
_PREFIXED = r"(?i)^(ICD-?(?:9|10)(?:-?CM)?)[:/ ]+(.+)$"


def _column(name: str, *headers: str, kind: Kind = "text", required: bool = False) -> Column:
    return Column(name, headers, kind, required, renamed=True)


def _date(name: str, *headers: str) -> Column:
    return _column(name, *headers, kind="date", required=True)


_ID = _column("patient_id", "person_id", required=True)
_PERSON = (
    _ID,
    _column("sex", "gender_concept_id", required=True),
    _column("year", "year_of_birth", required=True),
    _column("month", "month_of_birth"),
    _column("day", "day_of_birth"),
    _column("birth_date", "birth_datetime", kind="birth"),
    _column("death_date", "death_datetime", kind="date"),
)
_DETAILS = {
    "death": (_ID, _date("death_date", "death_date", "death_datetime")),
    "observation_period": (
        _ID,
        _date("observation_start", "observation_period_start_date"),
        _date("observation_end", "observation_period_end_date"),
    ),
}
_CONCEPT = (
    _column("concept", "concept_id", required=True),
    _column("vocabulary", "vocabulary_id", required=True),
    Column("concept_code", required=True),
    Column("concept_name"),
)
_CONDITION = (
    _ID,
    _date("date", "condition_start_date", "condition_start_datetime"),
    _column("concept", "condition_source_concept_id"),
    _column("text", "condition_source_value", kind="code"),
)
# The CDM files an ICD code under its domain, so "history of" and screening codes are in these tables.
_OTHER_DOMAINS = {
    table: (_ID, _date("date", f"{stem}_date"), _column("concept", f"{stem}_source_concept_id"))
    for table, stem in (
        ("observation", "observation"),
        ("procedure_occurrence", "procedure"),
        ("measurement", "measurement"),
    )
}
_DRUG = (
    _ID,
    _date("date", "drug_exposure_start_date"),
    _column("concept", "drug_concept_id", required=True),
    _column("text", "drug_source_value"),
)


def recognises(path: Path) -> bool:
    return path.is_dir() and any(table_files(path, name) for name in ("person", "condition_occurrence"))


def read(path: Path, options: ReadOptions, remarks: Remarks) -> Iterator[Rows]:
    def tables(name: str, columns: Sequence[Column]) -> list[Table]:
        # Athena's vocabulary files leave the quotation marks in names unescaped.
        return [Table.open(file, columns, bare_tabs=name == "concept") for file in table_files(path, name)]

    return _read(tables, options, remarks)


def read_database(url: str, options: ReadOptions, remarks: Remarks) -> Iterator[Rows]:
    from zcor.models.readers.omop.database import connected

    with connected(url) as database:

        def tables(name: str, columns: Sequence[Column]) -> list[Table]:
            sheet = database.sheet(name, {"vocabulary_id": [*_SYSTEMS, *_DRUG_VOCABULARIES]})
            return [Table(sheet)] if sheet else []

        yield from _read(tables, options, remarks)


def _read(tables: Tables, options: ReadOptions, remarks: Remarks) -> Iterator[Rows]:
    batches = partial(_batches, tables, options.date_order)
    for name, columns in (("person", _PERSON), ("condition_occurrence", _CONDITION)):
        if not tables(name, columns):
            raise InputError(
                f"the OMOP data has no {name} table (in a database URL, ?schema= names its schema)"
            )
    for label, people in batches("person", _PERSON):
        yield Rows("patients", _patients(people, remarks), label)
    for name, details in _DETAILS.items():
        if not tables(name, details):
            remarks.note(f"There is no {name} table.")
        yield from (Rows("details", frame, label) for label, frame in batches(name, details))

    has_drugs = bool(tables("drug_exposure", _DRUG))
    codes, drugs = _concepts(batches("concept", _CONCEPT), has_drugs)
    if not len(codes):
        remarks.note(
            "With no ICD concepts in a concept table, codes come from condition_source_value alone, "
            "and those filed as observations, procedures or measurements are not read."
        )
    check = CodeColumnCheck("condition_source_value")
    for label, frame in batches("condition_occurrence", _CONDITION):
        conditions = frame.join(codes, on="concept", how="left", maintain_order="left")
        check.add(conditions.filter(pl.col("code").is_null())["text"])
        yield Rows("diagnoses", _with_source_values(conditions), label)
    check.finish()
    for name, other in _OTHER_DOMAINS.items() if len(codes) else ():
        yield from (
            Rows("diagnoses", frame.join(codes, on="concept"), label) for label, frame in batches(name, other)
        )
    for label, frame in batches("drug_exposure", _DRUG):
        exposures = frame.join(drugs, on="concept", how="left", maintain_order="left")
        yield Rows("prescriptions", exposures.with_columns(drug=pl.coalesce("concept_name", "text")), label)


def _batches(
    tables: Tables, order: DateOrder | None, name: str, columns: Sequence[Column]
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Optional columns that a table lacks are null."""
    for table in tables(name, columns):
        absent = [pl.lit(None, pl.String).alias(column.name) for column in columns if not table.has(column)]
        yield from ((table.label, frame.with_columns(absent)) for frame in table.read(columns, order))


def _patients(people: pl.DataFrame, remarks: Remarks) -> pl.DataFrame:
    """Only the year of birth is mandatory. The middle of a year or month is the least wrong guess."""
    year, month, day = (pl.col(name).cast(pl.Int32, strict=False) for name in ("year", "month", "day"))
    parts = (year, month.fill_null(7), pl.when(month.is_null()).then(1).otherwise(day.fill_null(15)))
    built = pl.format("{}-{}-{}", *parts).str.to_date("%Y-%m-%d", strict=False)
    stated = pl.col("birth_date").cast(pl.Date)
    partial_date = month.is_null() | day.is_null()
    guessed = people.select((partial_date & stated.is_null() & year.is_not_null()).sum()).item()
    remarks.count("Birth dates taken as the middle of their year or month", guessed)
    return people.with_columns(
        sex=pl.col("sex").replace_strict(SEX_CONCEPTS, default="unknown"),
        birth_date=pl.when(partial_date).then(stated).fill_null(built),
    )


def _concepts(
    batches: Iterator[tuple[str, pl.DataFrame]], has_drugs: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The ICD concepts with their codes, and the drug concepts with their names."""
    vocabulary = pl.col("vocabulary")
    codes = [pl.Schema(dict.fromkeys(("concept", "code", "system"), pl.String)).to_frame()]
    drugs = [pl.Schema(dict.fromkeys(("concept", "concept_name"), pl.String)).to_frame()]
    check = CodeColumnCheck("concept_code")
    for _, frame in batches:
        icd = frame.filter(vocabulary.is_in(list(_SYSTEMS)))
        codes.append(icd.select("concept", code="concept_code", system=vocabulary.replace(_SYSTEMS)))
        check.add(icd["concept_code"])
        if has_drugs:
            drugs.append(frame.filter(vocabulary.is_in(_DRUG_VOCABULARIES)).select("concept", "concept_name"))
    check.finish()
    return pl.concat(codes).unique("concept"), pl.concat(drugs).unique("concept")


def _with_source_values(conditions: pl.DataFrame) -> pl.DataFrame:
    """Where the source concept is no ICD code, the raw text may be one, perhaps as `ICD10CM:E11.9`."""
    text = pl.col("text")
    if conditions["text"].str.contains(_PREFIXED).any():
        conditions = conditions.with_columns(
            text.str.replace(_PREFIXED, "${2}"), system=pl.coalesce("system", text.str.extract(_PREFIXED))
        )
    return conditions.with_columns(code=pl.coalesce("code", text))
