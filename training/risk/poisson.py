"""Fitting a hazard that is constant within each year after the index date: Poisson regression."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.records.histories import DAYS_PER_YEAR
from zcor.models.risk.study import horizon_days
from zcor.training.cohorts.cohort import Rows

YEAR_PENALTY = 100.0
"""Holds each year's own level near the trend over the years."""
MAX_STEPS = 40
NO_HAZARD = -100.0


class PersonYears(NamedTuple):
    """[rows, years] for one kind of event, weighted so that a row with the event counts 1 on average."""

    events: Floats
    at_risk: Floats

    @classmethod
    def of(cls, rows: Rows, days_to_event: Ints, years: int) -> Self:
        edges = np.array([horizon_days(year) for year in range(years + 1)])
        happened: Bools = (edges[:-1] < days_to_event[:, None]) & (days_to_event[:, None] <= edges[1:])
        days = np.clip(rows.days_followed[:, None] - edges[:-1], 0, np.diff(edges))
        weight = rows.represents[:, None] / (
            rows.represents[happened.any(axis=1)].mean() if happened.any() else 1
        )
        return cls(weight * happened, weight * days / DAYS_PER_YEAR)


class Effect(NamedTuple):
    """One coefficient, by which an input moves the log hazard."""

    input: str
    by_year: Floats
    """Its multiplier in each year."""
    penalty: float
    prior: float = 0.0


def fit_hazard(inputs: Mapping[str, Floats], effects: Sequence[Effect], time: PersonYears) -> Floats:
    """[years, inputs and then the intercept]. Every year has a level of its own besides the `effects`."""
    years, names = time.events.shape[1], [*inputs, ""]
    if not time.events.any():
        return np.tile(np.append(np.zeros(len(inputs)), NO_HAZARD), (years, 1))
    means = np.array([np.average(each, weights=time.events.sum(axis=1)) for each in inputs.values()])
    design = np.column_stack(
        [*(each - mean for each, mean in zip(inputs.values(), means, strict=True)), np.ones(len(time.events))]
    )
    effects = [
        Effect("", np.ones(years), 1e-6),
        Effect("", np.arange(years) / 5, 1.0),
        *(Effect("", own, YEAR_PENALTY) for own in np.eye(years)),
        *effects,
    ]
    spread = np.zeros((years, len(names), len(effects)))
    """From the coefficients to each year's weights."""
    for place, effect in enumerate(effects):
        spread[:, names.index(effect.input), place] = effect.by_year
    penalty, prior = np.array([(effect.penalty, effect.prior) for effect in effects]).T

    def expected(coefficients: Floats) -> tuple[Floats, float]:
        log_hazard = np.minimum(design @ (spread @ coefficients).T, 50)
        events = time.at_risk * np.exp(log_hazard)
        return events, (events - time.events * log_hazard).sum() + penalty @ (coefficients - prior) ** 2 / 2

    rough = design.T.astype(np.float32, order="C")  # The curvature only steers, so it need not be exact.
    coefficients = prior.copy()
    coefficients[0] += np.log(time.events.sum() / expected(coefficients)[0].sum())
    events, loss = expected(coefficients)
    for _ in range(MAX_STEPS):  # Newton's method, halving any step that goes too far.
        gradient = np.einsum("yn,ynp->p", (events - time.events).T @ design, spread)
        scaled = (rough * np.sqrt(each, dtype=np.float32) for each in events.T)
        curvature = sum(to.T @ (each @ each.T) @ to for to, each in zip(spread, scaled, strict=True))
        step = np.linalg.solve(curvature + np.diag(penalty), gradient + penalty * (coefficients - prior))
        while (found := expected(coefficients - step))[1] > loss + 1e-6:
            step /= 2
        coefficients -= step
        gain, (events, loss) = loss - found[1], found
        if gain < 1e-3:
            break
    weights: Floats = spread @ coefficients
    weights[:, -1] -= weights[:, :-1] @ means
    return weights


def hazards_at(inputs: Mapping[str, Floats], weights: Floats) -> Floats:
    """[rows, years]"""
    return np.exp(np.column_stack(list(inputs.values())) @ weights[:, :-1].T + weights[:, -1])
