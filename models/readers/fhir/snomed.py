"""A site's map from SNOMED CT to ICD-10-CM. None is shipped, since SNOMED CT needs a licence."""

from pathlib import Path

import polars as pl

from zcor.models.errors import InputError
from zcor.models.icd.normalise import ICD10_START, normalise
from zcor.models.readers.fhir.concepts import SnomedMap
from zcor.models.readers.tables.sheets import ROW
from zcor.models.readers.tables.table import Column, read_table

_COLUMNS = (
    Column(
        "snomed", ("referencedComponentId", "snomed_code", "snomed_id", "snomed_ct", "sctid"), required=True
    ),
    Column("icd10", ("mapTarget", "icd10cm", "icd10_code", "icd10cm_code", "icd_code", "icd"), required=True),
    Column("active"),
    Column("rule", ("mapRule",)),
)
_UNCONDITIONAL = ["TRUE", "OTHERWISE TRUE", ""]


def load_snomed_map(path: Path) -> SnomedMap:
    """Two columns of codes, or an extended map reference set, of which the unconditional rules are used."""
    mapped: dict[str, tuple[str, ...]] = {}
    for frame in read_table(path, _COLUMNS):
        if "active" in frame.columns:
            frame = frame.filter(~pl.col("active").fill_null("").str.to_lowercase().is_in(["0", "false"]))
        if "rule" in frame.columns:
            frame = frame.filter(pl.col("rule").fill_null("").str.to_uppercase().is_in(_UNCONDITIONAL))
        for row, concept, target in frame.select(ROW, "snomed", "icd10").drop_nulls("icd10").iter_rows():
            code = target.rstrip("?")  # It stands for an injury's episode of care.
            if not (concept and concept.isascii() and concept.isdecimal()):
                raise InputError(
                    f"{path.name}, row {row}: a SNOMED CT id is all digits; save the column as text"
                )
            if normalise(code, "icd10", ICD10_START) < 0:
                raise InputError(f"{path.name}, row {row}: the target is not one ICD-10 code")
            mapped[concept] = (*mapped.get(concept, ()), code)
    if not mapped:
        raise InputError(f"{path.name} maps no SNOMED CT id to an ICD-10 code")
    return mapped
