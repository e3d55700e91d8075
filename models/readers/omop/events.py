"""The CDM's drugs, procedures, measurements and visits as standard rows."""

import polars as pl

from zcor.models.readers.omop.conditions import STAY_CONCEPTS
from zcor.models.readers.omop.vocabulary import Vocabulary

_SETTINGS = (
    dict.fromkeys(STAY_CONCEPTS, "inpatient")
    | dict.fromkeys(("9203", "8870", "581381"), "emergency")
    | dict.fromkeys(("9202", "8756", "8782", "581476", "581477", "5083", "722455"), "outpatient")
)
_ANSWERS = dict.fromkeys(("9191", "4126681", "45884084", "45877985"), "positive")
_ANSWERS |= dict.fromkeys(("9189", "9190", "45878583", "45880296"), "negative")
_EQUALS = ["0", "4172703"]


def drugs(frame: pl.DataFrame, vocabulary: Vocabulary) -> pl.DataFrame:
    named = frame.join(vocabulary.drugs, on="concept", how="left", maintain_order="left")
    return named.select("row", "patient_id", "date", drug=pl.coalesce("description", "text"))


def procedures(frame: pl.DataFrame, vocabulary: Vocabulary) -> pl.DataFrame:
    """By the code as it was billed, which is what a claim or a request would hold."""
    coded = _coded(frame, vocabulary, "concept", "context")
    code = pl.coalesce("concept code", "text", "context code", _by_id("context"))
    return coded.select("row", "patient_id", "date", code=code)


def measurements(frame: pl.DataFrame, vocabulary: Vocabulary) -> pl.DataFrame:
    """By the standard concepts, which are LOINC and UCUM. An unknown unit keeps its id, so that none mix."""
    return _coded(frame, vocabulary, "concept", "context", "unit_concept").select(
        "row",
        "patient_id",
        "date",
        code=pl.coalesce("context code", "concept code", "text", _by_id("context")),
        value=pl.coalesce("number", pl.col("answer").replace_strict(_ANSWERS, default=None), "typed"),
        unit=pl.coalesce("unit_concept code", "unit", _by_id("unit_concept")),
        comparator=pl.when(~pl.col("operator").is_in(_EQUALS)).then("operator"),
    )


def visits(frame: pl.DataFrame) -> pl.DataFrame:
    setting = pl.col("kind").replace_strict(_SETTINGS, default=None).fill_null(pl.col("text"))
    return frame.select(
        "row", "patient_id", date=pl.coalesce(pl.col("date").cast(pl.Date), "discharge"), setting=setting
    )


def _coded(frame: pl.DataFrame, vocabulary: Vocabulary, *concepts: str) -> pl.DataFrame:
    """With the code of each of these concepts, and without the rows that are ICD diagnoses."""
    frame = frame.join(vocabulary.icd, "concept", "anti", maintain_order="left")
    for name in concepts:
        codes = vocabulary.services.select(
            pl.col("concept").alias(name), pl.col("code").alias(f"{name} code")
        )
        frame = frame.join(codes, name, "left", maintain_order="left")
    return frame


def _by_id(concept: str) -> pl.Expr:
    return pl.when(pl.col(concept) != "0").then("concept " + pl.col(concept))
