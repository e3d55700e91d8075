"""Each issued score beside what then happened to its patient, by the follow-up that training uses."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from zcor.models.compiled import Ints
from zcor.models.errors import InputError
from zcor.models.icd.targets import Target
from zcor.models.parallel import map_shards
from zcor.models.progress import Progress
from zcor.models.readers.dataset import Dataset
from zcor.models.records.histories import Histories
from zcor.models.risk.study import Study
from zcor.training.cohorts.follow_up import FollowUp
from zcor.training.cohorts.review import Review
from zcor.training.cohorts.splits import split_patients
from zcor.training.evidence.fairness import labels_of
from zcor.training.programme.drift import CodeCounts, Window, count_codes
from zcor.training.programme.issued import ATTRIBUTE

CENSORED, DIAGNOSED, COMPETING = range(3)

CLUSTERS = 4096
"""Patients are resampled in this many random clusters, so that a bootstrap costs the same for any number."""

LEFT_OUT = {
    "missing": "missing from the outcomes",
    "invalid": "with an invalid record in the outcomes",
    "listed": "on the list to exclude",
    "diagnosed_before": "already diagnosed when first scored, as later records show",
    "gone_before": "dead or gone when first scored, as later records show",
    "too_recent": "first scored on or after the outcomes' last day",
}


class Definition(NamedTuple):
    """What counts as a diagnosis for a version, and whom to leave out."""

    target: Target
    review: Review
    cautions: tuple[str, ...] = ()
    """Where that is not what the version learnt."""


class Issued(NamedTuple):
    rows: pl.DataFrame
    """`patient` (a number), `day`, `model`, `scored`, the figures and the attributes, in the order read."""
    ids: pl.Series
    """Of each patient number."""
    demo: bool
    lacking: list[str]
    """The attributes that some of the scores do not have."""


def gather(batches: Iterable[pl.DataFrame], attributes: Sequence[str]) -> Issued:
    """The batches in about 35 bytes a score, since years of monthly scores must fit in memory."""
    patients, labels = (pl.Categorical(pl.Categories.random()) for _ in range(2))
    parts, demo, lacking = [], False, set()
    for batch in batches:
        batch = batch.drop_nulls(["patient_id", "as_of"])  # A scored row has both.
        if len(batch):
            demo |= batch["demo"].any()
            lacking |= {name for name in attributes if ATTRIBUTE + name not in batch.columns}
            slim = batch.select(
                pl.col("patient_id").cast(patients),
                pl.col("model", f"^{ATTRIBUTE}.*$").cast(labels),
                pl.col("^(score|probability|percentile)_.*$").cast(pl.Float32),
                pl.col("^flagged_.*$"),
                day=pl.col("as_of").cast(pl.Int32),
                scored=pl.col("status") == "scored",
            )
            parts.append(slim)
    if not any(part["scored"].any() for part in parts):
        raise InputError(
            "there are no scores to judge: no patient was given a risk by the model and dates asked for"
        )
    rows = pl.concat(parts, how="diagonal_relaxed")
    distinct = rows["patient_id"].unique()
    ids = pl.repeat("", len(distinct), eager=True).scatter(distinct.to_physical(), distinct.cast(pl.String))
    rows = rows.with_columns(patient=pl.col("patient_id").to_physical()).drop("patient_id")
    return Issued(rows, ids.alias("patient_id"), demo, [name for name in attributes if name in lacking])


@dataclass(frozen=True, repr=False)
class Outcomes:
    """What happened to the scored patients, for one target."""

    patients: pl.DataFrame
    """A row for each patient number, of nulls where the data lacks them."""
    last_day: int
    codes: CodeCounts
    remarks: list[str]
    """On the site's table of onsets and its list to exclude."""

    def beside(self, scores: pl.DataFrame) -> pl.DataFrame:
        """The scores with `days` until follow-up ends, its `outcome`, and the `reach` of the data in days."""
        day, onset, competing = pl.col("day"), pl.col("onset"), pl.col("competing")
        own = self.patients[scores["patient"]]
        both = [name for name in own.columns if name in scores.columns]
        joined = scores.hstack(own.drop(both)).with_columns(
            pl.col(name).cast(pl.String).fill_null(own[name]) for name in both
        )
        resolved = pl.min_horizontal(onset, competing)
        outcome = pl.when(resolved > pl.col("end")).then(CENSORED).when(onset <= competing).then(DIAGNOSED)
        return joined.with_columns(
            days=pl.min_horizontal(resolved, "end") - day,
            outcome=outcome.otherwise(COMPETING).cast(pl.Int8),
            reach=self.last_day - day,
        )

    def left_out(self, scores: pl.DataFrame) -> pl.Series:
        """For each score, the key in `LEFT_OUT` of why it cannot be judged, or null."""
        day = pl.lit(scores["day"])
        tests = {
            "missing": pl.col("invalid").is_null(),
            "invalid": pl.col("invalid"),
            "listed": pl.col("listed"),
            "too_recent": day >= self.last_day,
            "diagnosed_before": pl.min_horizontal("exclusion", "onset") <= day,
            "gone_before": pl.min_horizontal("competing", "end") <= day,
        }
        keys = pl.Enum(list(LEFT_OUT))
        known = self.patients.select("invalid", "listed", "exclusion", "onset", "competing", "end")
        reasons = (pl.when(test).then(pl.lit(key, keys)) for key, test in tests.items())
        return known[scores["patient"]].select(pl.coalesce(reasons)).to_series()


def follow(
    dataset: Dataset,
    ids: pl.Series,
    definitions: Sequence[Definition],
    last_day: int,
    windows: Sequence[Window],
    attributes: Sequence[str],
    progress: Progress,
) -> list[Outcomes]:
    """One pass over the data, for every definition."""
    numbers = dict(zip(ids.to_list(), range(len(ids)), strict=True))
    work = partial(_follow, numbers, definitions, last_day, windows, attributes)
    shards = list(progress(map_shards(work, dataset.shards), "Following the patients", len(dataset.shards)))
    frames, matches, counts = zip(*shards, strict=True)
    codes = reduce(CodeCounts.plus, counts)
    everyone = pl.select(patient=pl.int_range(len(ids), dtype=pl.UInt32))
    outcomes = []
    for place, definition in enumerate(definitions):
        if not len(found := pl.concat(each[place] for each in frames).unique("patient", keep="first")):
            raise InputError(
                f"none of the {len(ids):,} scored patients is in the outcomes: write their ids alike"
            )
        patients = everyone.join(found, "patient", "left", maintain_order="left").drop("patient")
        cluster = (ids.hash(seed=0) % CLUSTERS).cast(pl.Int16)
        remarks = definition.review.checked(np.sum(matches, axis=0)[place])
        outcomes.append(Outcomes(patients.with_columns(cluster=cluster), last_day, codes, remarks))
    return outcomes


def _follow(
    numbers: Mapping[str, int],
    definitions: Sequence[Definition],
    last_day: int,
    windows: Sequence[Window],
    attributes: Sequence[str],
    histories: Histories,
) -> tuple[list[pl.DataFrame], Ints, CodeCounts]:
    patient = np.array([numbers.get(each, -1) for each in histories.ids])
    invalid = np.isin(np.arange(len(histories)), list(histories.invalid))
    about = {"patient": patient, "invalid": invalid, "birth": histories.patients.birth}
    everyone, no_ages = np.arange(len(histories)), np.empty(0)
    labels = [labels_of(name, histories, everyone, no_ages).alias(ATTRIBUTE + name) for name in attributes]
    frames, split = [], split_patients(histories.ids, 0)
    for target, review, _ in definitions:
        found = FollowUp(histories, Study(target=target), split, last_day, last_day, review)
        days = {
            name: getattr(found, name).astype(np.int32) for name in ("onset", "competing", "end", "exclusion")
        }
        frame = pl.DataFrame({**about, **days, "end_known": found.end_known, "died": found.died})
        frame = frame.with_columns(*labels, listed=review.is_excluded(histories.ids))
        frames.append(frame.filter(patient >= 0).cast({"patient": pl.UInt32}))
    matches = np.array([each.review.matches(histories.ids) for each in definitions])
    return frames, matches, count_codes(found, (patient >= 0) & ~invalid, windows)
