"""Fitting one network, stage by stage, so that no stage learns from outputs that saw its own rows."""

from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Bools, Floats
from zcor.models.progress import Progress
from zcor.models.risk.features.terms import Vocabulary
from zcor.models.risk.network import NO_TERMS, Layer, Network, Wiring
from zcor.training.cohorts.cohort import Cohort
from zcor.training.risk.examples import Examples
from zcor.training.risk.extractors import fit_extractor
from zcor.training.risk.recipes import RECIPES, feature_groups
from zcor.training.risk.settings import TrainingSettings
from zcor.training.risk.task import Task, balanced


class Fitted(NamedTuple):
    network: Network
    log_odds: Floats
    """[rows, horizons], from layers that did not learn from the row's patient."""


def fit_network(
    cohort: Cohort,
    sexes: tuple[int, ...],
    vocabulary: Vocabulary,
    settings: TrainingSettings,
    progress: Progress,
) -> Fitted:
    """For all the cohort's horizons. A row without weights teaches nothing but gets its log-odds."""
    recipe, seed = RECIPES[settings.recipe], settings.seed
    steps = recipe.steps(cohort.horizons, feature_groups(settings.without), settings.lightgbm.model_dump())
    names = [step.name for step in steps]
    examples = Examples(cohort, vocabulary, settings.study.window_weeks, seed, names)
    outcome, weight = cohort.rows.outcome, cohort.rows.weight

    def among(third: int | None) -> Bools:
        return np.ones(len(cohort), bool) if third is None else examples.third == third

    # The defects are those of the first horizon.
    extractor_weight = weight[:, 0] * among(recipe.extractor_third)
    extractor = fit_extractor(examples, outcome[:, 0], extractor_weight, seed, recipe.extractor_third is None)

    layers: list[Layer] = []
    for step in progress(steps, "Fitting the layers", len(steps)):
        h, rows = cohort.horizons.index(step.horizon), np.flatnonzero(among(step.third))
        case = outcome[rows, h]
        row_weight = weight[rows, h] * case.sum() / (weight[rows, h] @ case)
        offset = np.zeros(len(rows))
        if step.offset:
            offset += examples.features[rows, examples.columns([step.offset])[0]]
        row_weight = row_weight if step.final else balanced(case, row_weight)
        layer, output = step.learner(
            Task(step.name, step.inputs, examples, rows, case, row_weight, offset, seed)
        )
        layers.append(layer)
        if step.third is not None:
            Wiring([layer], names).apply(examples.features, NO_TERMS)
        examples.features[rows, examples.columns([step.name])[0]] = output
    log_odds = examples.features[:, -len(cohort.horizons) :].astype(np.float64)
    return Fitted(Network(sexes, cohort.horizons, extractor, layers), log_odds)
