"""From the development cohorts to a calibrated model. No test patient reaches this module."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from zcor.models.errors import CohortError
from zcor.models.icd.categories import categorise, category_ranges
from zcor.models.progress import Progress, silent
from zcor.models.records.histories import SEXES
from zcor.models.risk.calibration import Calibration
from zcor.models.risk.model import RiskModel
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.cohorts.cohort import Cohort, Design, compact, gather
from zcor.training.cohorts.sampling import Request
from zcor.training.cohorts.splits import THIRDS, Part, split_patients
from zcor.training.risk.calibration import calibrate, fit_reference
from zcor.training.risk.dictionary import build_vocabulary
from zcor.training.risk.networks import fit_network
from zcor.training.risk.recipes import RECIPES
from zcor.training.risk.settings import TrainingSettings
from zcor.training.risk.sufficiency import (
    MIN_OF_A_SEX,
    has_enough_of,
    require_calibration_cases,
    require_training_cases,
)

Cohorts = Mapping[Design, Cohort]


def cohort_requests(settings: TrainingSettings, part: Part) -> list[Request]:
    """Both designs: the paper's at every horizon, and screening at all but horizon 0."""
    horizons = settings.study.horizons
    # The paper's recipe fits each horizon on rows of its own.
    paper_rows = settings.max_rows * (
        len(horizons) if (settings.recipe, part) == ("paper", "development") else 1
    )
    requests = [Request("paper", part, horizons, paper_rows)]
    if ahead := tuple(years for years in horizons if years):
        requests.append(Request("screening", part, ahead, settings.max_rows))
    return requests


def fit_model(cohorts: Cohorts, settings: TrainingSettings, progress: Progress = silent) -> RiskModel:
    main, horizons = cohorts.get("screening", cohorts["paper"]), settings.study.horizons
    sexes = tuple(sex for sex in range(len(SEXES)) if has_enough_of(sex, cohorts, horizons))
    plans = list(_plans(cohorts, sexes or tuple(np.unique(main.sex).tolist()), settings))
    for _, learning, calibrating in plans:
        require_training_cases(learning)
        require_calibration_cases(calibrating)
    if not sexes:
        counts = ", ".join(
            f"{name}: {main.count_patients(main.sex == sex)}" for sex, name in enumerate(SEXES)
        )
        raise CohortError(
            f"too few patients of either sex to train on ({counts}): a sex needs {MIN_OF_A_SEX}, "
            f"with {MIN_PATIENTS} controls at every horizon."
        )

    study = settings.study.model_copy(update={"sexes": tuple(SEXES[sex] for sex in sexes)})
    ranges = category_ranges()
    vocabulary = build_vocabulary(plans[-1][1].histories.diagnoses, categorise(ranges))
    networks, calibration = [], Calibration.empty(len(study.horizons))
    several = len(plans) > 2
    # BLAS adds up in an order that depends on its thread count, and the fits bring their own threads.
    with threadpool_limits(1, "blas"):
        for served, learning, calibrating in progress(plans, "Fitting the networks") if several else plans:
            examples = learning if calibrating is learning else _with_unlabelled(learning, calibrating)
            network, log_odds = fit_network(
                examples, served, vocabulary, settings, silent if several else progress
            )
            networks.append(network)
            for h, years in enumerate(network.horizons):
                place = study.horizons.index(years)
                calibrate(
                    calibration, place, calibrating.at(years), log_odds[-len(calibrating) :, h], settings
                )
        for place, years in enumerate(study.horizons):
            if years:
                fit_reference(calibration, place, cohorts["screening"].at(years))
    return RiskModel(study, ranges, vocabulary, networks, calibration)


def _plans(
    cohorts: Cohorts, sexes: tuple[int, ...], settings: TrainingSettings
) -> Iterator[tuple[tuple[int, ...], Cohort, Cohort]]:
    """Each network's sexes, the rows that it learns from, and the rows that calibrate it."""
    recipe, horizons = RECIPES[settings.recipe], settings.study.horizons
    groups: list[tuple[int, ...]] = [(years,) for years in horizons]
    if recipe.shared:
        groups = [group for group in (horizons[: 0 in horizons], horizons[0 in horizons :]) if group]
    for group in groups:
        for served in [sexes] if recipe.shared or not sexes else [(sex,) for sex in sexes]:

            def rows(
                design: Design, group: tuple[int, ...] = group, served: tuple[int, ...] = served
            ) -> Cohort:
                cohort = cohorts[design if group[0] else "paper"].at(*group)
                return cohort.take(np.isin(cohort.sex, served) & cohort.rows.weight.any(axis=1))

            learning = calibrating = rows(recipe.design)
            if recipe.extractor_third is not None:
                # Only the last third is out of fold in the final layer and unseen by the earlier ones.
                calibrating = rows("screening")
                third = split_patients(calibrating.histories.ids, settings.seed).third
                calibrating = calibrating.take(third[calibrating.rows.patient] == THIRDS - 1)
            yield served, learning, calibrating


def _with_unlabelled(learning: Cohort, extra: Cohort) -> Cohort:
    """Append rows that are to be scored but not learnt from."""
    rows = extra.rows
    unlabelled = rows._replace(outcome=np.zeros_like(rows.outcome), weight=np.zeros_like(rows.weight))
    histories, rows = gather(
        [compact(learning.histories, learning.rows), compact(extra.histories, unlabelled)]
    )
    return replace(learning, histories=histories, rows=rows)
