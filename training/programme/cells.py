"""Which scores are judged together. No cell counts a patient's time twice, however often they were scored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from zcor.models.records.histories import DAYS_PER_YEAR, to_date
from zcor.models.risk.study import horizon_days
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.cohorts.screening import MIN_UNCENSORED, uncensored
from zcor.training.evidence.fairness import AGE, NOT_RECORDED, SMALLER_GROUPS, age_groups
from zcor.training.programme.expected import Forecast
from zcor.training.programme.issued import ATTRIBUTE
from zcor.training.programme.joining import CENSORED, DIAGNOSED, Outcomes
from zcor.training.programme.periods import PERIOD, YEAR

Kind = Literal["overall", "year", "period", "version", "group"]

MIN_DAYS = 90
"""Of follow-up. In less, diagnoses that are yet to be recorded would pass for a fault of the model."""
EARLY_DAYS = 14
"""A yearly run may come this much short of a year after the last, and still count."""
WINDOW_QUANTILE = 0.75
"""Short of the horizon, the window is the time for which a quarter of the scores have been followed."""


class Cell(NamedTuple):
    kind: Kind
    grouping: str | None
    name: str
    rows: pl.DataFrame
    window: int | None
    """The days after a score within which a diagnosis makes a case. A year of outcomes has none."""


@dataclass(frozen=True, repr=False)
class Judged:
    """One model's scores that can be judged, at the last of `horizons`."""

    scores: pl.DataFrame
    """In the order of their days."""
    outcomes: Outcomes
    horizons: Sequence[int]
    by: Sequence[str]

    @cached_property
    def episodes(self) -> pl.DataFrame:
        """Each patient's first score, then their first after its horizon has passed, and so on."""
        patient, day = self.scores["patient"].to_numpy(), self.scores["day"].to_numpy()
        free_from, chosen = np.full(len(self.outcomes.patients), day[0]), []
        left = pl.select(row=pl.int_range(len(day), dtype=pl.UInt32), patient=patient)
        while len(left):
            chosen.append(first := left["row"].filter(left["patient"].is_first_distinct()).to_numpy())
            free_from[patient[first]] = day[first] + horizon_days(self.horizons[-1]) - EARLY_DAYS
            left = left.filter(day[left["row"]] >= free_from[left["patient"]])
        return self._followed(self.scores[np.concatenate(chosen)])

    @cached_property
    def window(self) -> int:
        return self._window(self.episodes)

    def is_reached(self) -> bool:
        """Whether follow-up says anything of this horizon that it does not say of the one before."""
        return self.window >= horizon_days([0, *self.horizons][-2]) + MIN_DAYS

    def cells(self) -> Iterator[Cell]:
        rows = self.episodes
        yield Cell("overall", None, "All", weighted(rows, self.window), self.window)
        yield from self._years()
        for kind, column in (("period", PERIOD), ("version", "model")):
            if len(names := self.scores[column].unique(maintain_order=True)) > 1:
                for name in names:
                    own = self.scores.filter(pl.col(column) == name)
                    own = self._followed(own.filter(pl.col("patient").is_first_distinct()))
                    window = self._window(own)
                    yield Cell(kind, None, name, weighted(own, window), window)  # type: ignore[arg-type]
        for grouping in self.by:
            grouped = rows.with_columns(group=labels(rows, grouping)).drop_nulls("group").sort("group")
            for (name,), own in grouped.group_by("group", maintain_order=True):
                yield Cell("group", grouping, str(name), weighted(own, self.window), self.window)

    def _years(self) -> Iterator[Cell]:
        """The outcomes of each twelve months, counted back from the data's last day."""
        reach = self.episodes["reach"].to_numpy()
        if (years := (reach.max() - MIN_DAYS) // YEAR + 1) > 1:
            forecast = Forecast(self.episodes, self.horizons)
            for back in reversed(range(years)):
                until = reach - back * YEAR
                rows = self.episodes.with_columns(forecast.between(until - YEAR, until))
                if len(rows := rows.filter(pl.col("expected") > 0)):
                    name = f"To {to_date(self.outcomes.last_day - back * YEAR)}"
                    yield Cell("year", None, name, rows, None)

    @cached_property
    def _first_flags(self) -> pl.Series:
        """The day of each patient's first flag, in any score."""
        flagged = self.scores.select("patient", "day").filter(self.scores[f"flagged_{self.horizons[-1]}y"])
        first = flagged.filter(pl.col("patient").is_first_distinct())
        nobody = pl.repeat(None, len(self.outcomes.patients), dtype=pl.Int32, eager=True)
        return nobody.scatter(first["patient"], first["day"])

    def _followed(self, scores: pl.DataFrame) -> pl.DataFrame:
        years, rows = self.horizons[-1], self.outcomes.beside(scores)
        # Scores of different versions are on different scales, and a RiskAssessment has none.
        score = rows.get_column(f"score_{years}y", default=pl.Series([None]))
        comparable = rows["model"].n_unique() == 1 and not score.has_nulls()
        forecast = Forecast(rows, self.horizons)
        rows = rows.with_columns(
            *forecast.between(),
            chance=forecast.chance(self._window(rows)),
            score=score if comparable else f"probability_{years}y",
            flagged=f"flagged_{years}y",
            age=(pl.col("day") - pl.col("birth")) / DAYS_PER_YEAR,
        )
        warned = pl.col("onset") - self._first_flags.gather(rows["patient"])
        return rows.with_columns(days_warned=pl.when("observed").then(warned))

    def _window(self, rows: pl.DataFrame) -> int:
        reach = np.quantile(rows["reach"], WINDOW_QUANTILE, method="lower")
        return min(horizon_days(self.horizons[-1]), int(reach))


def labels(rows: pl.DataFrame, grouping: str) -> pl.Series:
    """Each row's group. Groups too small to be named are pooled, and are null if still too few."""
    if grouping == AGE:
        label = age_groups(rows["age"].to_numpy())
        order = label.unique().sort().cast(pl.String)
    else:
        label = rows[ATTRIBUTE + grouping]
        order = label.unique().cast(pl.String).sort()
    patients, group = pl.col("patient").n_unique().over("group"), pl.col("group")
    names = pl.Enum(list(dict.fromkeys([*order.drop_nulls(), NOT_RECORDED, SMALLER_GROUPS])))
    return (
        rows.select("patient", group=label.cast(pl.String).fill_null(NOT_RECORDED).cast(names))
        .with_columns(
            group=pl.when(patients >= MIN_PATIENTS).then(group).otherwise(pl.lit(SMALLER_GROUPS, names))
        )
        .select(pl.when(patients >= MIN_PATIENTS).then(group))
        .to_series()
    )


def weighted(rows: pl.DataFrame, window: int) -> pl.DataFrame:
    """Add `case` and `weight`: those followed through the window stand in for those who were not.

    The flagged and the others are weighted apart, so that the weighted share of cases in each is its
    Aalen-Johansen incidence. All weights are 0 if too few stay in view.
    """
    days, outcome, flagged = (rows[name].to_numpy() for name in ("days", "outcome", "flagged"))
    known, in_view = (days >= window) | (outcome != CENSORED), np.minimum(days, window)
    places = (known * 2 + flagged) * (window + 1) + in_view
    exits = np.bincount(places, minlength=4 * (window + 1)).reshape(1, 2, 2, window + 1)
    staying = uncensored(exits)[0]
    weight = np.zeros(len(rows))
    if staying[:, -1].min() >= MIN_UNCENSORED:
        weight = known / staying[flagged.astype(int), in_view]
    return rows.hstack(
        [pl.Series("case", (outcome == DIAGNOSED) & (days <= window)), pl.Series("weight", weight)]
    )
