"""The CDM's tables as standard rows. ICD codes are the source concepts: the standard ones are SNOMED CT."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import polars as pl

from zcor.models.errors import InputError
from zcor.models.readers.attributes import kept_columns, spelt_out
from zcor.models.readers.diagnoses import confirmed
from zcor.models.readers.fhir.snomed import load_snomed_map
from zcor.models.readers.folder import open_parts, table_files
from zcor.models.readers.omop import events, schema
from zcor.models.readers.omop.conditions import STAY_CONCEPTS, Conditions, at_discharge, discharges, firm
from zcor.models.readers.omop.vocabulary import (
    DRUG_VOCABULARIES,
    ICD_VOCABULARIES,
    SERVICE_VOCABULARIES,
    nearest_icd,
    read_vocabulary,
)
from zcor.models.readers.options import Order, ReadOptions
from zcor.models.readers.people import birth_from_parts
from zcor.models.readers.rows import Remarks, Rows
from zcor.models.readers.tables.damage import CodeColumnCheck
from zcor.models.readers.tables.table import Column, Table
from zcor.models.records.kinds import DRUGS, MEASUREMENTS, PROCEDURES, VISITS

Tables = Callable[[str, Sequence[Column]], list[Table]]
"""The parts of the table with this name, if there is one."""

SEX_CONCEPTS = {"8532": "F", "8507": "M"}
_WANTED_ROWS: dict[str, dict[str, list[str]]] = {
    "concept": {
        "vocabulary_id": [*ICD_VOCABULARIES, *DRUG_VOCABULARIES, *SERVICE_VOCABULARIES],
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
}
"""A database need send only the rows that have one of these values."""
_KIND_OF_TABLE = {
    "drug_exposure": DRUGS,
    "procedure_occurrence": PROCEDURES,
    "measurement": MEASUREMENTS,
    "visit_occurrence": VISITS,
}
_FEW_PATIENTS = 100
"""Among more, an empty table was not loaded: the CDM has every table, filled or not."""


def recognises(path: Path) -> bool:
    return path.is_dir() and any(table_files(path, name) for name in ("person", "condition_occurrence"))


def read(path: Path, options: ReadOptions, remarks: Remarks) -> Iterator[Rows]:
    def tables(name: str, columns: Sequence[Column]) -> list[Table]:
        # Athena's vocabulary files leave the quotation marks in names unescaped.
        return open_parts(path, name, columns, bare_tabs=name == "concept")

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
    for name, columns in (("person", schema.PERSON), ("condition_occurrence", schema.CONDITION)):
        if not tables(name, columns):
            raise InputError(
                f"the OMOP data has no {name} table (in a database URL, ?schema= names its schema)"
            )
    kept = kept_columns(
        options.keep,
        tables("person", schema.PERSON),
        *schema.ATTRIBUTES,
        elsewhere=[(table, schema.PAYER) for table in tables("payer_plan_period", schema.COVERED)],
    )
    patients = 0
    for label, people in batches("person", (*schema.PERSON, *kept)):
        patients += len(people)
        named = spelt_out(
            people, options.keep, sex=SEX_CONCEPTS, race=schema.RACES, ethnicity=schema.ETHNICITIES
        )
        yield Rows("patients", _patients(named, remarks), label)
    if payers := [column for column in kept if column.synonyms == tuple(schema.PAYER.headers)]:
        plans = [frame for _, frame in batches("payer_plan_period", (*schema.COVERED, *payers))]
        yield Rows(
            "details",
            pl.concat(plans).sort("since", maintain_order=True) if plans else pl.DataFrame(),
            "payer_plan_period",
        )
    for name, details in schema.DETAILS.items():
        if not tables(name, details):
            remarks.note(f"There is no {name} table.")
        for label, frame in batches(name, details):
            yield Rows("details", frame.with_columns(dead=name == "death"), label)

    def frames(name: str, columns: Sequence[Column]) -> Iterator[pl.DataFrame]:
        return (frame for _, frame in batches(name, columns))

    used = pl.Series(dtype=pl.String)
    for frame in (
        frames("condition_occurrence", schema.CONDITION_CONCEPTS) if tables("concept", schema.CONCEPT) else ()
    ):
        used = pl.concat((used, frame["concept"].unique(), frame["standard_concept"].unique())).unique()
    vocabulary = read_vocabulary(
        frames("concept", schema.CONCEPT), used, bool(tables("drug_exposure", schema.DRUG))
    )
    if not len(vocabulary.icd):
        remarks.note(
            "With no ICD concepts in a concept table, codes come from condition_source_value or "
            "--snomed-map, and those filed as observations, procedures or measurements are not read."
        )
    reachable = len(vocabulary.icd) and len(vocabulary.others)
    nearest = nearest_icd(
        frames("concept_relationship", schema.RELATIONSHIP) if reachable else (), vocabulary
    )
    conditions = Conditions(
        vocabulary, nearest, load_snomed_map(options.snomed_map) if options.snomed_map else ()
    )
    if patients <= _FEW_PATIENTS:
        yield from (
            Rows(kind, pl.DataFrame(), name)
            for name, kind in _KIND_OF_TABLE.items()
            if tables(name, [schema.ID])
        )
    ends = []
    for label, frame in batches("visit_occurrence", schema.VISIT):
        ends.append(frame.filter(pl.col("kind").is_in(STAY_CONCEPTS)).select("visit", "discharge"))
        yield Rows(VISITS, events.visits(frame), label)
    stays = discharges(ends)

    check = CodeColumnCheck("condition_source_value")
    for label, frame in batches("condition_occurrence", schema.CONDITION):
        rows = conditions.rows(at_discharge(confirmed([schema.STATUS], remarks, firm(frame, remarks)), stays))
        check.add(rows.filter(pl.col("system").is_null())["code"])
        yield Rows("diagnoses", rows, label)
    check.finish()
    for name, other in schema.OTHER_DOMAINS.items():
        kind = _KIND_OF_TABLE.get(name) if options.needs(_KIND_OF_TABLE.get(name, "")) else None
        wanted = (*other, *schema.RESULT) if kind == MEASUREMENTS else other
        for label, frame in batches(name, wanted) if kind or len(vocabulary.icd) else ():
            yield Rows("diagnoses", at_discharge(conditions.among(frame, remarks), stays), label)
            if kind:
                rows = (events.measurements if kind == MEASUREMENTS else events.procedures)(frame, vocabulary)
                yield Rows(kind, rows, label)
    for label, frame in batches("drug_exposure", schema.DRUG):
        yield Rows(DRUGS, events.drugs(frame, vocabulary), label)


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
