"""Cohorts as the files that MEDS-Tab reads, laid out so that version 0.2.0 sees all that they hold.

- It drops the last row of each patient's moment, so every moment ends with a filler row.
- Its windows end at the last event before an index date, so each index date has a filler too. Being dropped,
  these do not betray that cases' index dates are sampled more often.
- Its aggregations of timed values come out empty, so a measurement also gives a code for each cut it passes.
- It derives no age, so for the static features each index date is a subject of its own.
"""

import numpy as np
import polars as pl

from zcor.models.icd.codes import dotted, system_of
from zcor.models.icd.hierarchy import CATEGORY, symbols
from zcor.models.records.histories import DAYS_PER_YEAR, MALE, NO_DATE
from zcor.models.records.kinds import MEASUREMENTS, concept

WINDOWS = {"182d": 182, "730d": 730, "full": 150 * 364}
CUTS = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98)
FILLER = "FILLER"


def write_inputs(splits, folder):
    events = {split: _events(cohort) for split, cohort in splits.items()}
    cuts = _cuts(events["train"])
    for split, cohort in splits.items():
        rows = cohort.rows
        labels = pl.DataFrame(
            {"subject_id": rows.patient, "prediction_time": _times(rows.index_date)}
        ).with_columns(boolean_value=rows.outcome[:, 0])
        tables = {
            "data/time-series": _time_series(events[split], cuts, labels),
            "labels/time-series": labels,
            "data/static": _static(cohort),
            "labels/static": labels.with_columns(subject_id=np.arange(len(cohort))),
        }
        for name, table in tables.items():
            table.write_parquet(folder / name / split / "0.parquet", mkdir=True)


def check_counts(folder, split):
    """Fail unless each of MEDS-Tab's rows counts exactly the events in its window."""

    def moments(table, column):
        return table["subject_id"].to_numpy() * 1_000_000 + table[column].dt.epoch("d").to_numpy()

    events = pl.read_parquet(folder / "data/time-series" / split / "0.parquet")
    happened = moments(events.filter(pl.col("code") != FILLER), "time")
    asked = moments(pl.read_parquet(folder / "labels/time-series" / split / "0.parquet"), "prediction_time")
    for window, days in WINDOWS.items():
        start, stop = np.searchsorted(happened, [asked - days, asked], "right")
        counts, row, _ = np.load(folder / "output/tabularize" / split / "0" / window / "code/count.npz")[
            "array"
        ]
        np.testing.assert_array_equal(np.bincount(row.astype(int), counts, len(asked)), stop - start)


def _times(days):
    return pl.Series(days.astype(np.int32)).cast(pl.Date).cast(pl.Datetime("us"))


def _events(cohort):
    """Every kind, up to each patient's last index date, with zcor's categories and ingredients."""
    histories, latest = cohort.histories, cohort.latest_index_dates

    def table(events, keys, name, values=np.nan):
        patient = np.repeat(np.arange(len(histories)), np.diff(events.offsets))
        distinct, places = np.unique(keys, return_inverse=True)
        codes = pl.Series([name(key) for key in distinct.tolist()], dtype=pl.String).gather(places)
        return (
            pl.DataFrame({"subject_id": patient, "day": events.days, "code": codes})
            .with_columns(value=pl.lit(values, pl.Float32).fill_nan(None))
            .filter((events.days != NO_DATE) & (events.days <= latest[patient]))
        )

    diagnoses = histories.diagnoses
    tables = [
        table(diagnoses, diagnoses.codes, lambda code: f"{system_of(code)}//{dotted(code)}"),
        table(diagnoses, symbols(diagnoses.codes, CATEGORY), lambda code: f"category//{dotted(code)}"),
    ]
    for kind, named in histories.others.items():
        names = [f"{kind}//{concept(kind, name)}" for name in named.names]
        values = named.values if kind == MEASUREMENTS else np.nan
        tables.append(table(named.events, named.events.codes, names.__getitem__, values))
    events = pl.concat(tables)
    return events.with_columns(time=_times(events["day"].to_numpy()))


def _cuts(events):
    measured = events.drop_nulls("value").group_by("code")
    return pl.concat(
        measured.agg(cut=pl.col("value").quantile(share)).with_columns(share=pl.lit(share)) for share in CUTS
    )


def _time_series(events, cuts, labels):
    value, cut = pl.col("value"), pl.col("cut")
    passed = (
        events.join(cuts, on="code")
        .filter(pl.when(pl.col("share") < 0.5).then(value < cut).otherwise(value > cut))
        .with_columns(code=pl.format("{}//beyond {}", "code", "share"))
    )
    moment = ["subject_id", "time"]
    coded = pl.concat(each.select(*moment, "code") for each in (events, passed))
    moments = pl.concat([coded.select(moment), labels.select("subject_id", time="prediction_time")])
    return (
        pl.concat([coded, moments.with_columns(code=pl.lit(FILLER))])
        .unique()
        .sort(*moment, pl.col("code") == FILLER, "code")
        .with_columns(numeric_value=pl.lit(None, pl.Float32))
    )


def _static(cohort):
    facts = {
        "AGE": cohort.age,
        "MALE": cohort.sex == MALE,
        "YEARS_OBSERVED": (cohort.rows.index_date - cohort.observed_since) / DAYS_PER_YEAR,
    }
    return (
        pl.DataFrame(facts)
        .cast(pl.Float32)
        .with_columns(subject_id=np.arange(len(cohort)))
        .unpivot(index="subject_id", variable_name="code", value_name="numeric_value")
        .with_columns(time=pl.lit(None, pl.Datetime("us")))
        .sort("subject_id", "code")
    )
