"""From the development cohorts to a calibrated model. No test patient reaches this module."""

from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

from zcor.models.compiled import Floats, Ints
from zcor.models.errors import CohortError
from zcor.models.icd.categories import categorise, category_ranges
from zcor.models.progress import Progress, silent
from zcor.models.records.histories import SEXES
from zcor.models.risk.calibration import Calibration
from zcor.models.risk.ensemble import Ensemble
from zcor.models.risk.model import Drivers, RiskModel
from zcor.models.risk.study import Study
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.cohorts.cohort import Cohort, Cohorts, main_cohort
from zcor.training.cohorts.follow_up import record_span
from zcor.training.cohorts.splits import split_patients
from zcor.training.risk.calibration import calibrate, calibrate_hazards, fit_reference
from zcor.training.risk.default_recipe import fit_default, fit_horizon_zero
from zcor.training.risk.dictionary import build_vocabulary
from zcor.training.risk.drivers import Selection
from zcor.training.risk.examples import Examples
from zcor.training.risk.paper_recipe import LAST_THIRD, fit_paper, with_unlabelled
from zcor.training.risk.poisson import PersonYears
from zcor.training.risk.settings import TrainingSettings
from zcor.training.risk.sufficiency import (
    MIN_OF_A_SEX,
    has_enough_of,
    require_calibration_cases,
    require_training_cases,
)
from zcor.training.threads import meanwhile


def fit_model(
    cohorts: Cohorts, settings: TrainingSettings, progress: Progress = silent, explains: bool = True
) -> RiskModel:
    sexes = _sexes(cohorts, settings.study.horizons)
    cohorts = {design: each.take(np.isin(each.sex, sexes)) for design, each in cohorts.items()}
    main, ranges = main_cohort(cohorts), category_ranges()
    study = _learnt_from(main, sexes, settings.study)
    examples = Examples(main, build_vocabulary(main, categorise(ranges)), study, settings.seed)
    fit = _default_model if settings.recipe == "default" else _paper_model
    # BLAS adds up in an order that depends on its thread count, and the fits bring their own threads.
    with threadpool_limits(1, "blas"), meanwhile() as threads:
        selection = threads.submit(_select_codes, examples) if explains else None
        ensembles, calibration = fit(cohorts, examples, sexes, settings, progress)
        drivers = _drivers(main, selection.result(), ensembles[-1]) if selection else None
    return RiskModel(study, ranges, examples.vocabulary, ensembles, calibration, drivers)


def _default_model(
    cohorts: Cohorts,
    examples: Examples,
    sexes: tuple[int, ...],
    settings: TrainingSettings,
    progress: Progress,
) -> tuple[list[Ensemble], Calibration]:
    """One ensemble for horizon 0, if it is asked for, and one for all others."""
    study, vocabulary = examples.study, examples.vocabulary
    ensembles, calibration = [], Calibration.empty(len(study.horizons))
    if 0 in study.horizons:
        cohort = cohorts["paper"].at(0).known()
        require_training_cases(cohort)
        ensemble, log_odds = fit_horizon_zero(
            Examples(cohort, vocabulary, study, settings.seed), sexes, settings
        )
        ensembles.append(ensemble)
        calibrate(calibration, 0, cohort, log_odds, settings)
    if "screening" in cohorts:
        ensemble, log_odds = fit_default(examples, sexes, settings, progress)
        ensembles.append(ensemble)
        calibrate_hazards(
            RiskModel(study, {}, vocabulary, ensembles, calibration), examples.cohort, log_odds, settings
        )
    return ensembles, calibration


def _paper_model(
    cohorts: Cohorts,
    examples: Examples,
    sexes: tuple[int, ...],
    settings: TrainingSettings,
    progress: Progress,
) -> tuple[list[Ensemble], Calibration]:
    """One ensemble for each sex and horizon."""
    study, plans = examples.study, []
    for years, sex in product(study.horizons, sexes):
        designs = cohorts["paper"], cohorts["screening" if years else "paper"]
        learning, screened = (each.take(each.sex == sex).at(years).known() for each in designs)
        # Only the last third is out of fold in the final member and unseen by the earlier ones.
        third = split_patients(screened.histories.ids, settings.seed).third[screened.rows.patient]
        calibrating = screened.take(third == LAST_THIRD)
        require_training_cases(learning)
        require_calibration_cases(calibrating)
        plans.append((study.horizons.index(years), sex, learning, calibrating))

    ensembles, calibration = [], Calibration.empty(len(study.horizons))
    for place, sex, learning, calibrating in progress(plans, "Fitting the ensembles", len(plans)):
        both = Examples(with_unlabelled(learning, calibrating), examples.vocabulary, study, settings.seed)
        ensemble, log_odds = fit_paper(both, sex, settings)
        ensembles.append(ensemble)
        calibrate(calibration, place, calibrating, log_odds[-len(calibrating) :], settings)
    for place, years in enumerate(study.horizons):
        if years:
            known = cohorts["screening"].at(years).known()
            fit_reference(calibration, place, known, known.rows.outcome[:, 0], known.rows.weight[:, 0])
    return ensembles, calibration


def _sexes(cohorts: Cohorts, horizons: tuple[int, ...]) -> tuple[int, ...]:
    main = main_cohort(cohorts)
    sexes = tuple(sex for sex in range(len(SEXES)) if has_enough_of(sex, cohorts, horizons))
    require_training_cases(main.take(np.isin(main.sex, sexes)) if sexes else main)
    if not sexes:
        counts = ", ".join(
            f"{name}: {main.count_patients(main.sex == sex)}" for sex, name in enumerate(SEXES)
        )
        raise CohortError(
            f"too few patients of either sex to train on ({counts}): a sex needs {MIN_OF_A_SEX}, "
            f"with {MIN_PATIENTS} controls at every horizon."
        )
    return sexes


def _learnt_from(cohort: Cohort, sexes: tuple[int, ...], study: Study) -> Study:
    """The study, narrowed to the ages and the length of record that enough patients reach."""

    def reached(values: Floats | Ints) -> float:
        highest = np.full(len(cohort.histories), -np.inf)
        np.maximum.at(highest, cohort.rows.patient, values)
        return float(np.sort(highest)[-MIN_PATIENTS])

    start = np.minimum(cohort.observed_since, record_span(cohort.histories)[0][cohort.rows.patient])
    longest = max(int(reached(cohort.rows.index_date - start)) // 7 + 1, study.window_weeks)
    narrowed = {
        "sexes": tuple(SEXES[sex] for sex in sexes),
        "min_age": max(study.min_age, int(-reached(-cohort.age))),
        "max_age": int(reached(cohort.age)),
        "lookback_weeks": study.lookback_weeks or longest,
    }
    return study.model_copy(update=narrowed)


def _select_codes(examples: Examples) -> Selection:
    rows = examples.cohort.rows
    if examples.cohort.design == "screening":
        return Selection(examples, PersonYears.of(rows, rows.days_to_diagnosis, 1))
    return Selection(examples, PersonYears(rows.outcome * rows.weight, rows.weight))


def _drivers(cohort: Cohort, selection: Selection, ensemble: Ensemble) -> Drivers:
    typical = cohort.take(cohort.current_rows()) if cohort.design == "screening" else cohort
    age = np.quantile(typical.age, 0.5, weights=typical.rows.represents, method="inverted_cdf")
    others = {each.concepts.kind: selection.of_kind(each.concepts) for each in ensemble.other_kinds}
    return Drivers(selection.directions, int(age), others)
