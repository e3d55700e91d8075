"""Thresholds, percentiles and probabilities, from scores of patients that the network did not learn from."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.records.histories import MALE
from zcor.models.risk.calibration import AGES, PERCENTILES, Calibration
from zcor.models.risk.model import RiskModel
from zcor.training.cohorts.cohort import Cohort
from zcor.training.cohorts.follow_up import observed_since
from zcor.training.risk.logistic import logistic
from zcor.training.risk.settings import TrainingSettings
from zcor.training.risk.sufficiency import require_calibration_cases

SLOPE_PENALTY = 2.0
"""Holds the slope near 1 only where there are a handful of cases."""
CURVE_PENALTY = 2.0
CURVE_KNOTS = (60, 70, 80, 90)


def calibrate(
    into: Calibration, place: int, cohort: Cohort, log_odds: Floats, settings: TrainingSettings
) -> None:
    """Fill in horizon `place` for the sexes in a cohort of that one horizon."""
    known = cohort.rows.weight[:, 0] > 0
    cohort, log_odds = cohort.take(known), log_odds[known]
    case, weight, score = cohort.rows.outcome[:, 0], cohort.rows.weight[:, 0], expit(log_odds)
    sexes = np.unique(cohort.sex)
    for sex in sexes:
        rows = cohort.sex == sex
        into.quantiles[sex, place] = _quantiles(score[rows], weight[rows], PERCENTILES / 100)
        into.threshold[sex, place] = _threshold(score[rows], case[rows], weight[rows], settings)
    if cohort.design == "screening":
        into.line[sexes, place] = _line(log_odds, case, weight, cohort.rows.patient)


def fit_reference(into: Calibration, place: int, cohort: Cohort) -> None:
    """The probability by age and sex alone: a line in age that may bend each decade, flat beyond the data."""
    known = cohort.take(cohort.rows.weight[:, 0] > 0)

    def columns(age: Floats, male: Bools) -> Floats:
        bends = [np.maximum(age - knot, 0) / 10 for knot in CURVE_KNOTS]
        return np.column_stack([age / 10, *bends, male, male * (age - known.age.mean()) / 10])

    design = columns(known.age, known.sex == MALE)
    case, weight = known.rows.outcome[:, 0], known.rows.weight[:, 0]
    curve = logistic(design, case, weight, CURVE_PENALTY, np.zeros(design.shape[1]))
    ages = np.clip(AGES.astype(float), known.age.min(), known.age.max())
    for sex in np.unique(known.sex):
        into.reference[sex, place] = expit(
            columns(ages, np.full(len(ages), sex == MALE)) @ curve[:-1] + curve[-1]
        )


def recalibrate(model: RiskModel, cohort: Cohort, settings: TrainingSettings) -> RiskModel:
    """The same networks, with the figures of this screening cohort's horizons fitted to it."""
    calibration = Calibration(*(array.copy() for array in model.calibration))
    patient, index_date = cohort.rows.patient, cohort.rows.index_date
    since = observed_since(cohort.histories)[patient]
    log_odds, _ = model.log_odds(cohort.histories, patient, index_date, since, np.arange(len(cohort)))
    for years in cohort.horizons:
        place, one = model.horizons.index(years), cohort.at(years)
        for network in model.networks:
            if years in network.horizons and (served := np.isin(one.sex, network.sexes)).any():
                require_calibration_cases(one.take(served))
                calibrate(calibration, place, one.take(served), log_odds[served, place], settings)
        fit_reference(calibration, place, one)
    return replace(model, calibration=calibration)


def _quantiles(values: Floats, weight: Floats, shares: Floats | float) -> Floats:
    return np.asarray(np.quantile(values, shares, weights=weight, method="inverted_cdf"))


def _threshold(score: Floats, case: Bools, weight: Floats, settings: TrainingSettings) -> float:
    """A score above this is flagged."""
    if settings.threshold == "specificity" or not case.any():
        return float(_quantiles(score[~case], weight[~case], settings.specificity))
    values, group = np.unique(score, return_inverse=True)
    cases_above = weight @ case - np.bincount(group, weight * case).cumsum()
    all_above = weight.sum() - np.bincount(group, weight).cumsum()
    return float(values[np.argmax(2 * cases_above / (all_above + weight @ case))])


def _line(log_odds: Floats, case: Bools, weight: Floats, patient: Ints) -> Floats:
    """Platt scaling. The sandwich covariance allows for the weights and for a patient's several rows."""
    slope, intercept = logistic(log_odds[:, None], case, weight, SLOPE_PENALTY, np.ones(1), least=0)
    design = np.column_stack([np.ones_like(log_odds), log_odds])
    fitted = expit(intercept + slope * log_odds)
    bread = np.linalg.pinv((design.T * weight * fitted * (1 - fitted)) @ design, rcond=1e-10)
    by_patient = np.array([np.bincount(patient, column * weight * (case - fitted)) for column in design.T])
    covariance = bread @ by_patient @ by_patient.T @ bread
    return np.array([intercept, slope, covariance[0, 0], covariance[1, 1], covariance[0, 1]])
