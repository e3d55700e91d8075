"""Refusing to fit what the data cannot support, with the counts that say why."""

import numpy as np

from zcor.models.errors import CohortError
from zcor.models.progress import Progress, silent
from zcor.models.readers.dataset import Dataset
from zcor.models.records.histories import SEXES
from zcor.models.risk.study import Study
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.cohorts.cohort import MIN_FOLLOWED, Cohort, Cohorts, main_cohort
from zcor.training.cohorts.draw import draw_cohorts
from zcor.training.cohorts.sampling import Request

MIN_CASES = 30
MIN_OF_A_SEX = 50
LIKELY_ENOUGH = 100
"""Cases in the whole data, whose split must leave some to train on, to calibrate on and to test on."""
CHECKED_HORIZONS = (1, 2, 3, 5, 10)


def require_follow_up(cohort: Cohort, years: int, others: int = 0) -> None:
    """`others` were followed that long too, but are held out."""
    if (followed := cohort.consort[years].followed + others) < MIN_FOLLOWED:
        raise CohortError(
            f"only {followed} patients were followed to the {years}-year horizon, and it "
            f"needs {MIN_FOLLOWED}. {_flow(cohort, years)} Choose a shorter horizon, or more data."
        )


def horizon_support(dataset: Dataset, study: Study, progress: Progress = silent) -> list[str]:
    """Each horizon's cases and controls in the whole data, and whether they are enough to train on."""
    request = Request("screening", "all", CHECKED_HORIZONS, max_rows=1_000)
    (cohort,) = draw_cohorts(dataset, study, 0, [request], progress)
    lines = []
    for years, (_, _, cases, controls, followed) in cohort.consort.items():
        if followed < MIN_FOLLOWED:
            verdict = f"too few: {MIN_FOLLOWED} must be followed"
        elif min(cases, controls) < LIKELY_ENOUGH:
            verdict = f"too few: it takes about {LIKELY_ENOUGH} of each"
        else:
            verdict = "enough"
        counts = f"{cases:,} cases, {controls:,} controls, {followed:,} followed that long"
        lines.append(f"{years}-year horizon: {counts}; {verdict}")
    return lines


def has_enough_of(sex: int, cohorts: Cohorts, horizons: tuple[int, ...]) -> bool:
    """Each sex has a threshold of its own at every horizon, which its controls set."""
    main = main_cohort(cohorts)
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
