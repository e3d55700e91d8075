"""Which code a condition has, whether it is a diagnosis of the patient's own, and when it became known."""

from collections.abc import Collection, Iterable

import polars as pl

from zcor.models.icd.cells import ASIDE, read_cell
from zcor.models.icd.normalise import ICD10_START
from zcor.models.readers.omop.vocabulary import ICD_VOCABULARIES, Vocabulary
from zcor.models.readers.rows import Remarks

STAY_CONCEPTS = ["9201", "262", "8717", "32037", "581379", "581383"]
"""Inpatient visits, alone or through the emergency room, and intensive care."""

_PRELIMINARY = ["32899", "4033240"]
_SUSPECTED_OR_FAMILY = ["4219847", "4167217", "4210989"]
_OF_HISTORY = "^(Z|V[0-9])"  # Such as Z82.0, whose own meaning is a family history.


class Conditions:
    def __init__(self, vocabulary: Vocabulary, nearest: pl.DataFrame, mapped: Collection[str]) -> None:
        """`mapped` holds the SNOMED CT ids that `--snomed-map` knows, which staging translates."""
        self._icd = vocabulary.icd.select("concept", "code", pl.col("system").replace(ICD_VOCABULARIES))
        self._known = pl.concat((self._icd, vocabulary.others), how="diagonal")
        standard = vocabulary.others.join(nearest, "concept", "left")
        in_map = (pl.col("system") == "SNOMED") & pl.col("code").is_in(list(mapped))
        self._standard = standard.with_columns(pl.when(~in_map).then("nearest")).rename("standard_{}".format)

    def rows(self, conditions: pl.DataFrame) -> pl.DataFrame:
        """By the ICD source concept; else the source text, unless known not to be ICD; else SNOMED CT."""
        frame = conditions.join(self._known, "concept", "left", maintain_order="left")
        texts = frame.filter(pl.col("code").is_null())["text"].drop_nulls().unique()
        readable = [text for text in texts if read_cell(text, None, ICD10_START).codes[0] >= 0]
        by_text = pl.when(pl.col("code").is_null()).then(pl.col("text").is_in(readable))
        is_icd = by_text.otherwise(pl.col("system").is_in(["icd9", "icd10"])).fill_null(False)
        frame = frame.with_columns(is_icd=is_icd, code=pl.coalesce("code", "text"))
        others = frame.filter(~pl.col("is_icd")).join(self._standard, "standard_concept", "left")

        words = pl.concat_str(
            "code", "description", "standard_description", separator="; ", ignore_nulls=True
        )
        others = others.with_columns(words=words)
        near = others.drop_nulls("standard_nearest")
        far = others.filter(pl.col("standard_nearest").is_null())
        shared = ("row", "patient_id", "date")
        parts = (
            frame.filter("is_icd").select(*shared, "code", "system"),
            near.select(*shared, code="standard_nearest", system="standard_nearest_system"),
            near.select(*shared, code=ASIDE + pl.concat_str("standard_code", "words", separator="; ")),
            far.select(
                *shared,
                code=pl.coalesce("standard_code", "code"),
                system=pl.coalesce("standard_system", "system"),
                description=pl.col("words").replace("", None),
            ),
        )
        return pl.concat(parts, how="diagonal")

    def among(self, events: pl.DataFrame, remarks: Remarks) -> pl.DataFrame:
        """The rows of another domain's table whose source concept is an ICD diagnosis."""
        coded = events.join(self._icd, "concept")
        doubted = pl.any_horizontal(pl.col("context", "qualifier").is_in(_SUSPECTED_OR_FAMILY))
        return _without(coded, doubted & ~pl.col("code").str.contains(_OF_HISTORY), remarks)


def firm(conditions: pl.DataFrame, remarks: Remarks) -> pl.DataFrame:
    return _without(conditions, pl.col("status_concept").is_in(_PRELIMINARY + _SUSPECTED_OR_FAMILY), remarks)


def discharges(ends: Iterable[pl.DataFrame]) -> pl.DataFrame:
    stays = [pl.Schema({"visit": pl.String, "discharge": pl.Date}).to_frame(), *ends]
    # An open stay may end on 9999-12-31.
    return pl.concat(stays).filter(pl.col("discharge").dt.year() < 2500).unique("visit")


def at_discharge(events: pl.DataFrame, stays: pl.DataFrame) -> pl.DataFrame:
    """A stay is coded when it ends, whatever day its conditions are given."""
    if not len(stays):
        return events
    joined = events.join(stays, "visit", "left", maintain_order="left")
    return joined.with_columns(date=pl.max_horizontal("date", "discharge"))


def _without(frame: pl.DataFrame, unwanted: pl.Expr, remarks: Remarks) -> pl.DataFrame:
    kept = frame.remove(unwanted)
    remarks.count("Diagnoses left out as ruled out, unconfirmed or a relative's", len(frame) - len(kept))
    return kept
