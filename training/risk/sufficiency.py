"""Refusing to fit what the data cannot support, with the counts that say why."""

from collections.abc import Mapping

import numpy as np

from zcor.models.errors import CohortError
from zcor.models.records.histories import SEXES
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.cohorts.cohort import Cohort, Design

MIN_FOLLOWED = 100
MIN_CASES = 30
MIN_OF_A_SEX = 50


def require_follow_up(cohort: Cohort, years: int, others: int = 0) -> None:
    """`others` were followed that long too, but are held out."""
    if (followed := cohort.consort[years].followed + others) < MIN_FOLLOWED:
        raise CohortError(
            f"only {followed} patients were followed to the {years}-year horizon, and it "
            f"needs {MIN_FOLLOWED}. {_flow(cohort, years)} Choose a shorter horizon, or more data."
        )


def has_enough_of(sex: int, cohorts: Mapping[Design, Cohort], horizons: tuple[int, ...]) -> bool:
    """Each sex has a threshold of its own at every horizon, which its controls set."""
    main = cohorts.get("screening", cohorts["paper"])
    for years in horizons:
        cohort = (main if years else cohorts["paper"]).at(years)
        controls = (cohort.sex == sex) & ~cohort.rows.outcome[:, 0] & (cohort.rows.weight[:, 0] > 0)
        if cohort.count_patients(controls) < MIN_PATIENTS:
            return False
    return main.count_patients(main.sex == sex) >= MIN_OF_A_SEX


def require_training_cases(cohort: Cohort) -> None:
    _require(cohort, MIN_CASES, "train on")


def require_calibration_cases(cohort: Cohort) -> None:
    _require(cohort, MIN_PATIENTS, "calibrate on")


def _require(cohort: Cohort, needed: int, purpose: str) -> None:
    sexes = " and ".join(SEXES[sex] for sex in np.unique(cohort.sex)) or "any"
    for h, years in enumerate(cohort.horizons):
        case = cohort.rows.outcome[:, h]
        cases = cohort.count_patients(case)
        controls = cohort.count_patients(~case & (cohort.rows.weight[:, h] > 0))
        if min(cases, controls) < needed:
            raise CohortError(
                f"too few patients to {purpose} at the {years}-year horizon (sex {sexes}): {cases} cases and "
                f"{controls} controls, and it needs {needed} of each. {_flow(cohort, years)}"
            )


def _flow(cohort: Cohort, years: int) -> str:
    consort = cohort.consort[years]
    removed = "; ".join(f"{rule.lower()}: {count:,}" for rule, count in consort.removed.items() if count)
    return f"Of {consort.patients:,} patients not held out for testing, left out were {removed or 'none'}."
