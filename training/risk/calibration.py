"""Thresholds, percentiles, probabilities and their intervals."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.records.histories import MALE
from zcor.models.risk.calibration import AGES, PERCENTILES, Calibration
from zcor.models.risk.model import RiskModel
from zcor.training.cohorts.cohort import Cohort
from zcor.training.cohorts.splits import FOLDS
from zcor.training.evidence.predictions import answerable
from zcor.training.risk.logistic import logistic
from zcor.training.risk.settings import TrainingSettings
from zcor.training.risk.sufficiency import require_calibration_cases
from zcor.training.risk.thresholds import Screened, quantiles, thresholds

SLOPE_PENALTY = 2.0
"""Holds the slope near 1 only where there are a handful of cases."""
CURVE_PENALTY = 2.0
CURVE_KNOTS = (60, 70, 80, 90)
REFERENCE_DAYS = 730
UNSEEN_ERROR = 0.1
"""On the log-odds scale: for what shrinkage and the record's gaps hide from every refit alike."""


def calibrate(
    into: Calibration, place: int, cohort: Cohort, log_odds: Floats, settings: TrainingSettings
) -> None:
    """Fill in horizon `place` from the outcomes of a cohort of that horizon, and out-of-fold log-odds."""
    known = cohort.rows.weight[:, 0] > 0
    cohort, log_odds = cohort.take(known), log_odds[known]
    case, weight = cohort.rows.outcome[:, 0], cohort.rows.weight[:, 0]
    _set_thresholds(
        into, place, cohort.sex, Screened(cohort.age, expit(log_odds), case * 1.0, weight), settings
    )
    if cohort.design == "screening":
        line = _line(log_odds, case, weight, cohort.rows.patient)
        # A score that ignores age leaves people with the same score far apart in risk.
        with_age = np.column_stack([log_odds, cohort.age / 10])
        fuller = logistic(with_age, case, weight, SLOPE_PENALTY, np.array([1.0, 0.0]))
        missed = with_age @ fuller[:-1] + fuller[-1] - (line[0] + line[1] * log_odds)
        line[2] += np.average(missed**2, weights=weight) + UNSEEN_ERROR**2
        into.line[np.unique(cohort.sex), place] = line


def calibrate_hazards(
    model: RiskModel, cohort: Cohort, out_of_fold: Floats, settings: TrainingSettings
) -> None:
    """Fill in the horizons of the default recipe, whose score is its probability."""
    current = cohort.current_rows()
    log_odds = score(model, cohort.take(current))
    for h, years in enumerate(cohort.horizons):
        place, known = model.horizons.index(years), cohort.rows.weight[:, h] > 0
        rows = cohort.rows.take(known)
        line = _line(out_of_fold[known, h], rows.outcome[:, h], rows.weight[:, h], rows.patient)
        # The jackknife: a fit without one fold differs from the whole by its error over sqrt(FOLDS - 1).
        change = (out_of_fold[current, h] - log_odds[:, place])[~cohort.rows.outcome[current, h]]
        line[:2], line[2] = (0, 1), line[2] + (FOLDS - 1) * np.mean(change**2) + UNSEEN_ERROR**2
        model.calibration.line[np.unique(cohort.sex), place] = line
        _set_for_today(model.calibration, place, cohort.take(current), log_odds[:, place], settings)
        # Past a record's first years, so that disease which was there on entry does not count.
        length = cohort.rows.index_date - cohort.observed_since
        settled = length >= min(REFERENCE_DAYS, np.median(length))
        chance, weight = expit(out_of_fold[settled, h]), cohort.rows.represents[settled]
        fit_reference(model.calibration, place, cohort.take(settled), chance, weight)


def score(model: RiskModel, cohort: Cohort) -> Floats:
    patient, index_date, *_ = cohort.rows
    return model.log_odds(
        cohort.histories, patient, index_date, cohort.observed_since, np.arange(len(cohort))
    )[0]


def fit_reference(
    into: Calibration, place: int, cohort: Cohort, case: Bools | Floats, weight: Floats
) -> None:
    """The probability by age and sex alone: a line in age that may bend each decade."""

    def columns(age: Floats, male: Bools) -> Floats:
        bends = [np.maximum(age - knot, 0) / 10 for knot in CURVE_KNOTS]
        return np.column_stack([age / 10, *bends, male, male * (age - cohort.age.mean()) / 10])

    design = columns(cohort.age, cohort.sex == MALE)
    curve = logistic(design, case, weight, CURVE_PENALTY, np.zeros(design.shape[1]))
    ages = np.clip(AGES.astype(float), cohort.age.min(), cohort.age.max())
    for sex in np.unique(cohort.sex):
        into.reference[sex, place] = expit(
            columns(ages, np.full(len(ages), sex == MALE)) @ curve[:-1] + curve[-1]
        )


def recalibrate(model: RiskModel, cohort: Cohort, settings: TrainingSettings) -> RiskModel:
    """The same ensembles, with the figures of this screening cohort's horizons fitted to it."""
    calibration = Calibration(*(array.copy() for array in model.calibration))
    cohort = answerable(model, cohort)
    log_odds, current, sexes = score(model, cohort), cohort.current_rows(), np.unique(cohort.sex)
    for years in cohort.horizons:
        place, one = model.horizons.index(years), cohort.at(years)
        for ensemble in model.ensembles:
            if years in ensemble.horizons and (served := np.isin(one.sex, ensemble.sexes)).any():
                require_calibration_cases(one.take(served))
                calibrate(calibration, place, one.take(served), log_odds[served, place], settings)
                if ensemble.hazards:
                    # The doubt about one patient is no less at a new site.
                    own = _own_variance(model.calibration.line[sexes, place])
                    calibration.line[sexes, place, 2] += own - UNSEEN_ERROR**2
                    _set_for_today(calibration, place, one.take(current), log_odds[current, place], settings)
        fit_reference(calibration, place, one, one.rows.outcome[:, 0], one.rows.weight[:, 0])
    return replace(model, calibration=calibration)


def _own_variance(line: Floats) -> Floats:
    """The least variance at any score."""
    return np.maximum(line[:, 2] - line[:, 4] ** 2 / np.maximum(line[:, 3], 1e-12), UNSEEN_ERROR**2)


def _set_for_today(
    into: Calibration, place: int, current: Cohort, log_odds: Floats, settings: TrainingSettings
) -> None:
    """These patients' outcomes are still to come, so each counts as a case by their probability."""
    intercept, slope = into.line[current.sex, place, :2].T
    chance = expit(intercept + slope * log_odds)
    screened = Screened(current.age, expit(log_odds), chance, current.rows.represents)
    _set_thresholds(into, place, current.sex, screened, settings)


def _set_thresholds(
    into: Calibration, place: int, sex: Ints, screened: Screened, settings: TrainingSettings
) -> None:
    for each in np.unique(sex):
        some = Screened._make(column[sex == each] for column in screened)
        into.quantiles[each, place] = quantiles(some.score, some.weight, PERCENTILES / 100)
        into.threshold[each, place] = thresholds(some, settings)


def _line(log_odds: Floats, case: Bools, weight: Floats, patient: Ints) -> Floats:
    """Platt scaling. The sandwich covariance allows for the weights and for a patient's several rows."""
    slope, intercept = logistic(log_odds[:, None], case, weight, SLOPE_PENALTY, np.ones(1), least=0)
    design = np.column_stack([np.ones_like(log_odds), log_odds])
    fitted = expit(intercept + slope * log_odds)
    bread = np.linalg.pinv((design.T * weight * fitted * (1 - fitted)) @ design, rcond=1e-10)
    by_patient = np.array([np.bincount(patient, column * weight * (case - fitted)) for column in design.T])
    covariance = bread @ by_patient @ by_patient.T @ bread
    return np.array([intercept, slope, covariance[0, 0], covariance[1, 1], covariance[0, 1]])
