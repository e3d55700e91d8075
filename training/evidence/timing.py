"""Whether a model holds on the day it is used, which held-out patients of the same dates cannot show."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import PoissonRegressor

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.records.histories import DAYS_PER_YEAR, MALE, to_date
from zcor.models.risk.model import RiskModel
from zcor.models.risk.study import horizon_days
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.cohorts.cohort import Cohort
from zcor.training.cohorts.follow_up import INDEX_SPACING_DAYS
from zcor.training.cohorts.sampling import Request
from zcor.training.evidence.calibration import calibration
from zcor.training.evidence.findings import Json, aucs
from zcor.training.evidence.predictions import answerable, predict, score_rows
from zcor.training.evidence.sample import Estimate, Sample, resample

MAX_ROWS = 30_000
SETTLED_DAYS = 730
"""By then, disease that was there on entry has been coded."""
CHANGE_DAYS = 730
OLD_AGE = 80


class Latest(NamedTuple):
    cohort: Cohort
    """From `latest_request`."""
    model: RiskModel | str
    """What to judge on it, or why there is nothing."""
    unseen: bool
    """That model learnt nothing from these dates."""


def latest_days(years: int) -> int:
    """The end of the data in which each patient has one index date with room for the horizon."""
    return horizon_days(years) + INDEX_SPACING_DAYS


def latest_request(like: Request, years: int) -> Request:
    return like._replace(
        horizons=(years,), max_rows=min(like.max_rows, MAX_ROWS), latest_days=latest_days(years)
    )


def in_time(model: RiskModel, whole: Cohort, latest: Latest, seed: int) -> Json:
    """`whole` is a screening cohort over all the data's years."""
    rates, answered = _Rates(whole, seed), answerable(model, latest.cohort)
    today = answered.take(answered.rows.index_date == answered.last_day)
    risks = score_rows(model, today)
    return {
        "latest_period": _latest_period(latest, seed) | {"refitted": latest.model is not model},
        "last_day": list(_last_day(model, answered, today, risks.probability, rates, seed)),
        "flagged_on_last_day": _flagged(model, today, risks.flagged, seed),
        "incidence_change": rates.change,
    }


def _latest_period(latest: Latest, seed: int) -> Json:
    cohort, model = latest.cohort, latest.model
    (years,) = cohort.horizons
    found: Json = {
        "from": f"{to_date(cohort.last_day - latest_days(years)):%Y-%m}" if len(cohort) else None,
        "horizon_years": years,
        "unseen": latest.unseen,
    }
    if isinstance(model, str):
        return found | {"not_evaluated": model}
    (predicted,) = predict(model, answerable(model, cohort), None, ("age_sex",), seed)
    if shortfall := predicted.shortfall():
        return found | {"not_evaluated": shortfall}
    fit = calibration(predicted.sample, predicted.probability)
    figures = aucs(predicted, np.ones(len(predicted.cohort), np.bool_)) or {}
    return (
        found
        | figures
        | {"not_evaluated": None, "observed_over_expected": fit.observed_over_expected, "slope": fit.slope}
    )


def _flagged(model: RiskModel, today: Cohort, flagged: Bools, seed: int) -> dict[int, Estimate]:
    if len(today) < MIN_PATIENTS:
        return {}
    sample = Sample(np.arange(len(today)), flagged[:, 0], today.rows.represents, resample(len(today), seed))
    shares = {years: sample.share(column) for years, column in zip(model.horizons, flagged.T, strict=True)}
    return {years: share for years, share in shares.items() if years and share}


def _last_day(
    model: RiskModel, latest: Cohort, today: Cohort, probability: Floats, rates: "_Rates", seed: int
) -> Iterator[Json]:
    """The mean risk of the last day's patients, and what they would come to at the recent rates."""
    recent = _Time(latest.take(latest.rows.index_date >= latest.last_day - latest_days(1)), seed)
    if len(today) < MIN_PATIENTS or recent.cases() < MIN_PATIENTS:
        return
    risk = np.average(probability, axis=0, weights=today.rows.represents)
    settled = recent.settled if recent.cases(recent.settled) >= MIN_PATIENTS else True
    first, later = ([rates.level(recent, event, rows) for event in (0, 1)] for rows in (True, settled))

    # Patients of one age and sex come to the same, so each such group is worked out once.
    groups, member = np.unique(
        np.column_stack([today.age.round(1), today.sex == MALE]), axis=0, return_inverse=True
    )
    share = np.bincount(member, today.rows.represents) / today.rows.represents.sum()
    free, diagnosed = np.ones((len(share), 1)), np.zeros((len(share), 1))
    for year in range(model.horizons[-1]):
        levels = later if year else first
        target, competing = (
            np.outer(rates.at(event, groups[:, 0] + year + 0.5, groups[:, 1]), levels[event])
            for event in (0, 1)
        )
        leaving = -free * np.expm1(-target - competing)
        diagnosed, free = diagnosed + leaving * target / np.maximum(target + competing, 1e-30), free - leaving
        if year + 1 in model.horizons:
            mean = risk[model.horizons.index(year + 1)]
            yield {
                "horizon_years": year + 1,
                "mean_risk": mean,
                "at_recent_rates": Estimate.of(share @ diagnosed),
                "ratio": Estimate.of(share @ diagnosed / mean),
            }


class _Time:
    """Person-time without overlap: each row's, up to the patient's next index date."""

    def __init__(self, cohort: Cohort, seed: int) -> None:
        rows = cohort.rows
        self.years = np.minimum(rows.days_followed, INDEX_SPACING_DAYS) / DAYS_PER_YEAR
        self.events = [
            days <= INDEX_SPACING_DAYS for days in (rows.days_to_diagnosis, rows.days_to_competing)
        ]
        self.age, self.male = cohort.age + self.years / 2, cohort.sex == MALE
        self.settled = rows.index_date - cohort.observed_since >= SETTLED_DAYS
        self.sample = Sample(
            rows.patient, self.events[0], rows.represents, resample(len(cohort.histories), seed)
        )

    def cases(self, among: Bools | bool = True) -> int:
        return self.sample.patients(self.events[0] & among)


class _Rates:
    """The yearly rates of the target and of competing events by age and sex alone."""

    def __init__(self, cohort: Cohort, seed: int) -> None:
        time, late = _Time(cohort, seed), cohort.rows.index_date >= cohort.last_day - CHANGE_DAYS
        self._slopes = [self._fit(time, event, late) for event in time.events]
        self.change: Estimate | None = None
        """The target's rate in the last two years over that before, at the same ages."""
        periods = [time.settled & side for side in (late, ~late)]
        if min(map(time.cases, periods)) >= MIN_PATIENTS:
            self.change = Estimate.of(self.level(time, 0, periods[0]) / self.level(time, 0, periods[1]))

    @staticmethod
    def _terms(age: Floats, male: Bools | Ints) -> Floats:
        return np.column_stack([(age - OLD_AGE) / 10, np.maximum(age - OLD_AGE, 0) / 10, male])

    def _fit(self, time: _Time, event: Bools, late: Bools) -> Floats:
        if not event.any():
            return np.zeros(3)
        rows = time.years > 0
        terms = np.column_stack([self._terms(time.age, time.male), late, time.settled])[rows]
        exposure = (time.sample.weight * time.years)[rows]
        rate = event[rows] / time.years[rows]
        regression = PoissonRegressor(alpha=1 / event.sum(), solver="newton-cholesky")
        return np.asarray(
            regression.fit(terms, rate / np.average(rate, weights=exposure), exposure).coef_[:3]
        )

    def at(self, event: int, age: Floats, male: Bools | Ints) -> Floats:
        """But for a factor, which `level` gives."""
        return np.exp(self._terms(age, male) @ self._slopes[event])

    def level(self, time: _Time, event: int, among: Bools | bool) -> Floats:
        """In each draw."""
        expected = time.years * self.at(event, time.age, time.male)
        return time.sample.total(time.events[event] & among) / time.sample.total(expected * among)
