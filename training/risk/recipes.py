"""The recipes: which networks a model has, their layers, and which patients each stage learns from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from zcor.models.compiled import Floats
from zcor.models.risk.features import context
from zcor.models.risk.features.extractor import GROUPS, PAPER_GROUPS
from zcor.models.risk.network import Layer
from zcor.training.cohorts.cohort import Design
from zcor.training.risk.boosting import fit_trees
from zcor.training.risk.logistic import fit_blend
from zcor.training.risk.regression import fit_regression
from zcor.training.risk.task import Task


class Step(NamedTuple):
    """One layer to fit."""

    name: str
    horizon: int
    inputs: list[str]
    learner: Callable[[Task], tuple[Layer, Floats]]
    third: int | None = None
    """Which of the paper's three splits it learns from. None is all of them, cross-fitted."""
    offset: str | None = None
    """The layer whose log-odds it corrects."""
    final: bool = False
    """Its output is the score, so it learns the population's prevalence and not the sample's."""


@dataclass(frozen=True)
class Recipe:
    design: Design
    """Horizon 0 always takes the paper's."""
    shared: bool
    """One network for both sexes and all horizons, or one for each."""
    extractor_third: int | None
    steps: Callable[[tuple[int, ...], dict[str, list[str]], dict[str, Any]], list[Step]]
    """From the network's horizons, the feature groups in use and the LightGBM settings."""


FINAL_TREES = {"learning_rate": 0.1, "num_leaves": 4, "min_data_in_leaf": 30, "lambda_l2": 10}


def _paper_steps(
    horizons: tuple[int, ...], groups: dict[str, list[str]], boosting: dict[str, Any]
) -> list[Step]:
    """SI-Fig. 2: a LightGBM for each kind of feature, and a fifth on their outputs."""
    (years,) = horizons
    member = partial(fit_trees, parameters=boosting)
    steps = [Step(group, years, groups[group], member, third=1) for group in PAPER_GROUPS if group in groups]
    final = partial(fit_trees, parameters=FINAL_TREES)
    return [*steps, Step("final", years, [step.name for step in steps], final, third=2, final=True)]


def _default_steps(
    horizons: tuple[int, ...], groups: dict[str, list[str]], boosting: dict[str, Any]
) -> list[Step]:
    """For each horizon a regression and trees that correct it; then a blend of every horizon's."""
    every = [name for names in groups.values() for name in names]
    general = [name for name in (*context.GENERAL_NAMES, "defect.mean") if name in every]
    member = partial(fit_trees, parameters=boosting)
    steps = [Step(f"linear_{years}y", years, general, fit_regression) for years in horizons]
    steps += [
        Step(f"trees_{step.horizon}y", step.horizon, [*every, step.name], member, offset=step.name)
        for step in steps
    ]
    members = [step.name for step in steps]
    for years in horizons:
        blend = partial(fit_blend, own=[f"linear_{years}y", f"trees_{years}y"])
        steps.append(Step(f"blend_{years}y", years, members, blend, final=True))
    return steps


RECIPES = {
    "default": Recipe("screening", shared=True, extractor_third=None, steps=_default_steps),
    "paper": Recipe("paper", shared=False, extractor_third=0, steps=_paper_steps),
}


def feature_groups(without: tuple[str, ...]) -> dict[str, list[str]]:
    return {group: list(names) for group, names in GROUPS.items() if group not in without}
