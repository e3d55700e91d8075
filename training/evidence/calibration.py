"""Whether probabilities come true, and whether acting on them would do good. Every figure is weighted."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from zcor.models.compiled import Bools, Floats
from zcor.training.evidence.sample import Estimate, Sample

GROUP_EDGES = np.array([0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98])
"""Shares of the rows. The groups are narrower at the top, where the cases and the decisions are."""

NEAREST_TO_CERTAIN = 1e-9


class Calibration(NamedTuple):
    slope: Estimate
    intercept: Estimate
    """With the slope held at 1: calibration in the large."""
    observed_over_expected: Estimate
    brier: Estimate


class Group(NamedTuple):
    predicted: float
    observed: Estimate


def calibration(sample: Sample, probability: Floats) -> Calibration:
    log_odds = logit(np.clip(probability, NEAREST_TO_CERTAIN, 1 - NEAREST_TO_CERTAIN))
    ones = np.ones_like(log_odds)
    return Calibration(
        slope=Estimate.of(1 + _corrections(sample, log_odds, np.stack([ones, log_odds]))[1]),
        intercept=Estimate.of(_corrections(sample, log_odds, np.stack([ones]))[0]),
        observed_over_expected=Estimate.of(sample.total(sample.case) / sample.total(probability)),
        brier=Estimate.of(sample.total((sample.case - probability) ** 2) / sample.total()),
    )


def _corrections(sample: Sample, log_odds: Floats, terms: Floats) -> Floats:
    """Logistic regression on `terms`, offset by `log_odds`. A resample takes one Newton step from the fit."""
    share = sample.weight / sample.weight.sum()

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        fitted = log_odds + coefficients @ terms
        gradient = terms @ (share * (expit(fitted) - sample.case))
        return share @ (np.logaddexp(0, fitted) - sample.case * fitted), gradient

    best = minimize(loss, np.zeros(len(terms)), jac=True, method="BFGS", options={"gtol": 1e-9}).x
    fitted = expit(log_odds + best @ terms)
    information = (terms * sample.weight * fitted * (1 - fitted)) @ terms.T
    if np.linalg.matrix_rank(information) < len(terms):  # One probability for everybody has no slope.
        return np.full((len(terms), sample.copies.shape[1]), np.nan)
    gradients = np.stack([sample.total(term * (sample.case - fitted)) for term in terms])
    return np.asarray(best[:, None] + np.linalg.solve(information, gradients))


def risk_groups(sample: Sample, probability: Floats) -> list[Group]:
    """Predicted and observed risk in groups of rising risk, merged until each has enough patients."""
    cuts = sample.safe_cuts(probability, sample.quantiles(probability, GROUP_EDGES))
    group = np.searchsorted(cuts, probability, "right")
    rows, cases, expected = (
        sample.totals(group, len(cuts) + 1, of) for of in (1.0, sample.case, probability)
    )
    return list(map(Group, expected[:, 0] / rows[:, 0], map(Estimate.of, cases / rows)))


def net_benefit(sample: Sample, flagged: Bools, threshold: float) -> float:
    """Cases found per row, less false alarms at the exchange rate that the threshold implies (Vickers)."""
    return sample.mean(flagged * np.where(sample.case, 1, -threshold / (1 - threshold)))
