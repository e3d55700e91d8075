"""What a site's concepts mean: an ICD code, or else a code and name in another vocabulary."""

from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from zcor.models.readers.tables.damage import CodeColumnCheck

ICD_VOCABULARIES = {"ICD9CM": "icd9"} | dict.fromkeys(
    ("ICD10CM", "ICD10", "ICD10GM", "ICD10CN", "CIM10", "KCD7"), "icd10"
)
DRUG_VOCABULARIES = ["RxNorm", "RxNorm Extension"]
SERVICE_VOCABULARIES = ["LOINC", "UCUM", "CPT4", "HCPCS", "ICD9Proc", "ICD10PCS"]

_CONCEPTS = pl.Schema(dict.fromkeys(("concept", "code", "system", "description"), pl.String))


class Vocabulary(NamedTuple):
    """Each has the columns `concept`, `code`, `system` and `description`."""

    icd: pl.DataFrame
    others: pl.DataFrame
    drugs: pl.DataFrame
    services: pl.DataFrame
    """Procedures, measurements and units."""


def read_vocabulary(batches: Iterable[pl.DataFrame], used: pl.Series, with_drugs: bool) -> Vocabulary:
    """Of the millions of concepts that are not ICD, only those that the tables may need are kept."""
    system, check = pl.col("system"), CodeColumnCheck("concept_code")
    icd, others, drugs, services = ([_CONCEPTS.to_frame()] for _ in Vocabulary._fields)
    for batch in batches:
        frame = batch.select(_CONCEPTS.names())
        is_icd = system.is_in(list(ICD_VOCABULARIES))
        icd.append(frame.filter(is_icd))
        check.add(icd[-1]["code"])
        others.append(
            frame.filter(~is_icd, pl.col("concept").is_in(used.implode()), pl.col("concept") != "0")
        )
        drugs.append(frame.filter(system.is_in(DRUG_VOCABULARIES if with_drugs else [])))
        is_service = system.is_in(SERVICE_VOCABULARIES) | pl.col("domain").is_in(["Procedure", "Measurement"])
        services.append(
            batch.filter(is_service)
            .with_columns(description=pl.lit(None, pl.String))
            .select(_CONCEPTS.names())
        )
    check.finish()
    return Vocabulary(*(pl.concat(parts).unique("concept") for parts in (icd, others, drugs, services)))


def nearest_icd(relationships: Iterable[pl.DataFrame], vocabulary: Vocabulary) -> pl.DataFrame:
    """For each standard `concept`, the least specific ICD code that maps to it alone, as `nearest`."""
    pairs = [pl.Schema({"concept": pl.String, "standard": pl.String}).to_frame()]
    for frame in relationships:
        valid = frame.filter(pl.col("invalid_reason").fill_null("").is_in(["", "NULL"]))
        for name, icd, standard in (("Maps to", "first", "second"), ("Mapped from", "second", "first")):
            chosen = valid.filter(pl.col("relationship") == name).select(concept=icd, standard=standard)
            pairs.append(chosen.join(vocabulary.icd, "concept", "semi"))
    # A code that maps to two concepts, such as diabetes with kidney disease, says more than either.
    single = pl.concat(pairs).unique().filter(pl.col("concept").is_unique())
    named = vocabulary.others.select(standard="concept", name="description")
    title, code = pl.col("description").str.to_lowercase(), pl.col("code")
    return (
        single.join(vocabulary.icd, "concept")
        .join(named, "standard")
        .sort(
            pl.col("system") == "ICD9CM",
            pl.col("system") != "ICD10CM",
            ~title.str.contains("unspecified").fill_null(False)
            & title.ne_missing(pl.col("name").str.to_lowercase()),
            ~code.str.contains(r"\."),
            code.str.len_bytes(),
            ~code.str.ends_with("9"),
            code,
        )
        .unique("standard", keep="first")
        .select(concept="standard", nearest="code", nearest_system=pl.col("system").replace(ICD_VOCABULARIES))
    )
