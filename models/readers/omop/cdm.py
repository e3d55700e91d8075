"""The CDM's tables as standard rows. ICD codes are the source concepts: the standard ones are SNOMED CT."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import polars as pl

from zcor.models.errors import InputError
from zcor.models.readers.diagnoses import confirmed
from zcor.models.readers.fhir.snomed import load_snomed_map
from zcor.models.readers.folder import table_files
from zcor.models.readers.omop.conditions import STAY_CONCEPTS, Conditions, at_discharge, discharges, firm
from zcor.models.readers.omop.vocabulary import (
    DRUG_VOCABULARIES,
    ICD_VOCABULARIES,
    nearest_icd,
    read_vocabulary,
)
from zcor.models.readers.options import Order, ReadOptions
from zcor.models.readers.people import birth_from_parts
from zcor.models.readers.rows import Remarks, Rows
from zcor.models.readers.tables.damage import CodeColumnCheck
from zcor.models.readers.tables.table import Column, Kind, Table

Tables = Callable[[str, Sequence[Column]], list[Table]]
"""The parts of the table with this name, if there is one."""

SEX_CONCEPTS = {"8532": "F", "8507": "M"}
_WANTED_ROWS: dict[str, dict[str, list[str]]] = {
    "concept": {
        "vocabulary_id": [*ICD_VOCABULARIES, *DRUG_VOCABULARIES],
        "domain_id": [
            "Condition",
            "Observation",
            "Procedure",
            "Measurement",
            "Condition/Obs",
            "Condition/Meas",
        ],
    },
    "concept_relationship": {"relationship_id": ["Maps to", "Mapped from"]},
    "visit_occurrence": {"visit_concept_id": STAY_CONCEPTS},
}
"""A database need send only the rows that have one of these values."""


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
    _column("system", "vocabulary_id", required=True),
    _column("code", "concept_code", required=True),
    _column("description", "concept_name"),
)
_RELATIONSHIP = (
    _column("first", "concept_id_1", required=True),
    _column("second", "concept_id_2", required=True),
    _column("relationship", "relationship_id", required=True),
    Column("invalid_reason"),
)
_VISIT_ID = _column("visit", "visit_occurrence_id")
_VISIT = (
    _VISIT_ID,
    _column("kind", "visit_concept_id"),
    _date("discharge", "visit_end_date", "visit_end_datetime"),
)
_CONDITION_CONCEPTS = (
    _ID,
    _column("concept", "condition_source_concept_id"),
    _column("standard_concept", "condition_concept_id"),
)
_STATUS = _column("status", "condition_status_source_value")
_CONDITION = (
    *_CONDITION_CONCEPTS,
    _date("date", "condition_start_date", "condition_start_datetime"),
    _column("text", "condition_source_value", kind="code"),
    _column("status_concept", "condition_status_concept_id"),
    _STATUS,
    _VISIT_ID,
)
# The CDM files an ICD code under its domain, so "history of" and screening codes are in these tables.
_OTHER_DOMAINS = {
    table: (
        _ID,
        _date("date", f"{stem}_date"),
        _column("concept", f"{stem}_source_concept_id"),
        _column("context", f"{stem}_concept_id"),
        _column("qualifier", "qualifier_concept_id"),
        _VISIT_ID,
    )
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
            sheet = database.sheet(name, _WANTED_ROWS.get(name, {}))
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
        for label, frame in batches(name, details):
            yield Rows("details", frame.with_columns(dead=name == "death"), label)

    def frames(name: str, columns: Sequence[Column]) -> Iterator[pl.DataFrame]:
        return (frame for _, frame in batches(name, columns))

    used = pl.Series(dtype=pl.String)
    for frame in frames("condition_occurrence", _CONDITION_CONCEPTS) if tables("concept", _CONCEPT) else ():
        used = pl.concat((used, frame["concept"].unique(), frame["standard_concept"].unique())).unique()
    vocabulary = read_vocabulary(frames("concept", _CONCEPT), used, bool(tables("drug_exposure", _DRUG)))
    if not len(vocabulary.icd):
        remarks.note(
            "With no ICD concepts in a concept table, codes come from condition_source_value or "
            "--snomed-map, and those filed as observations, procedures or measurements are not read."
        )
    reachable = len(vocabulary.icd) and len(vocabulary.others)
    nearest = nearest_icd(frames("concept_relationship", _RELATIONSHIP) if reachable else (), vocabulary)
    conditions = Conditions(
        vocabulary, nearest, load_snomed_map(options.snomed_map) if options.snomed_map else ()
    )
    stays = discharges(frames("visit_occurrence", _VISIT))

    check = CodeColumnCheck("condition_source_value")
    for label, frame in batches("condition_occurrence", _CONDITION):
        rows = conditions.rows(at_discharge(confirmed([_STATUS], remarks, firm(frame, remarks)), stays))
        check.add(rows.filter(pl.col("system").is_null())["code"])
        yield Rows("diagnoses", rows, label)
    check.finish()
    for name, other in _OTHER_DOMAINS.items() if len(vocabulary.icd) else ():
        for label, frame in batches(name, other):
            yield Rows("diagnoses", at_discharge(conditions.among(frame, remarks), stays), label)
    for label, frame in batches("drug_exposure", _DRUG):
        exposures = frame.join(vocabulary.drugs, on="concept", how="left", maintain_order="left")
        yield Rows("prescriptions", exposures.with_columns(drug=pl.coalesce("description", "text")), label)


def _batches(
    tables: Tables, order: Order, name: str, columns: Sequence[Column]
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Optional columns that a table lacks are null."""
    for table in tables(name, columns):
        absent = [pl.lit(None, pl.String).alias(column.name) for column in columns if not table.has(column)]
        yield from ((table.label, frame.with_columns(absent)) for frame in table.read(columns, order))


def _patients(people: pl.DataFrame, remarks: Remarks) -> pl.DataFrame:
    """Only the year of birth is mandatory. The middle of a year or month is the least wrong guess."""
    year, month, day = (pl.col(name).cast(pl.Int32, strict=False) for name in ("year", "month", "day"))
    built = birth_from_parts(year, month, day)
    stated = pl.col("birth_date").cast(pl.Date)
    partial_date = month.is_null() | day.is_null()
    guessed = people.select((partial_date & stated.is_null() & year.is_not_null()).sum()).item()
    remarks.count("Birth dates taken as the middle of their year or month", guessed)
    return people.with_columns(
        sex=pl.col("sex").replace_strict(SEX_CONCEPTS, default="unknown"),
        birth_date=pl.when(partial_date).then(stated).fill_null(built),
    )
