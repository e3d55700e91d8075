"""The default recipe: a model of the time to diagnosis, with death as a competing event.

It learns from every index date for as long as that was followed, so the latest years and the longest records
count too. Its members estimate how a record multiplies a hazard, and are shared by the years ahead:

1. the automata and p-scores;
2. for the next year, and for all years up to the last horizon, a regression and trees that correct it;
3. a regression for the competing events;
4. a regression for each other kind of event that helps;
5. each year's two hazards, from those members' out-of-fold outputs, age and the record's length.
"""

from dataclasses import replace

import numpy as np

from zcor.models.compiled import Floats
from zcor.models.progress import Progress
from zcor.models.risk.ensemble import Ensemble, Linear, Member
from zcor.models.risk.features import context
from zcor.models.risk.features.extractor import NAMES
from zcor.models.risk.features.terms import ASPECT_COUNT
from zcor.models.risk.study import horizon_days
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.cohorts.cohort import Cohort
from zcor.training.risk.boosting import fit_trees
from zcor.training.risk.examples import Examples, Task
from zcor.training.risk.extractors import fit_extractor
from zcor.training.risk.logistic import logistic
from zcor.training.risk.other_kinds import fit_other_kinds
from zcor.training.risk.poisson import PersonYears, fit_hazard, hazards_at
from zcor.training.risk.regression import fit_regression
from zcor.training.risk.settings import TrainingSettings
from zcor.training.risk.shortlist import shortlist
from zcor.training.risk.sufficiency import MIN_CASES
from zcor.training.risk.yearly_hazards import (
    COMPETING_MEMBER,
    LENGTH,
    MEMBER_PENALTY,
    entry_effects,
    fit_yearly_hazards,
)
from zcor.training.threads import meanwhile

MIN_YEARS_PAST_KNOT = 3


def fit_default(
    examples: Examples, sexes: tuple[int, ...], settings: TrainingSettings, progress: Progress
) -> tuple[Ensemble, Floats]:
    """The ensemble for a screening cohort, and each row's out-of-fold log-odds at each horizon."""
    cohort, rows = examples.cohort, examples.cohort.rows
    years = cohort.horizons[-1]
    soon = rows.days_to_diagnosis <= horizon_days(cohort.horizons[0])
    extractor, features = fit_extractor(examples, soon, rows.represents * (rows.days_followed > 0), True)

    target = PersonYears.of(rows, rows.days_to_diagnosis, years)
    competing = PersonYears.of(rows, rows.days_to_competing, years)
    entry = {name: examples.context[name] for name in context.ENTRY_NAMES}

    def task(time: PersonYears, first_years: int) -> Task:
        """Events against person-time, in which lead time and a record's first months are allowed for."""
        usual = time.at_risk * hazards_at(entry, fit_hazard(entry, entry_effects(years), time))
        sides = (each[:, :first_years].sum(axis=1) for each in (time.events, usual))
        return Task.contrasting(next(sides), next(sides), examples.fold)

    tasks = {f"{span}y": task(target, span) for span in sorted({1, years})}
    with meanwhile() as threads:
        fits = [
            threads.submit(_regression_and_trees, span, examples, features, each, settings)
            for span, each in tasks.items()
        ]
        last = []
        if cohort.count_patients(competing.events.sum(axis=1) > 0) >= MIN_CASES:
            last.append(_regression(COMPETING_MEMBER, examples, features, task(competing, years), settings))
        fitted = [each for fit in progress(fits, "Fitting the members", len(fits)) for each in fit.result()]
    others = fit_other_kinds(examples, tasks[f"{years}y"], fitted[-2][1] + fitted[-1][1])
    fitted += last

    members = Ensemble(
        sexes,
        cohort.horizons,
        extractor,
        [member for member, _ in fitted],
        None,
        [each for each, _ in others],
    )
    outputs = {member.name: output for member, output in fitted}
    outputs |= {each.concepts.kind: output for each, output in others}
    hazards, log_odds = fit_yearly_hazards(examples, members, outputs, target, competing)
    return replace(members, hazards=hazards), log_odds


def fit_horizon_zero(
    examples: Examples, sexes: tuple[int, ...], settings: TrainingSettings
) -> tuple[Ensemble, Floats]:
    """The same regression and trees for a cohort of the paper's design, which has no time to event."""
    case, weight = examples.cohort.rows.outcome[:, 0], examples.cohort.rows.weight[:, 0]
    extractor, features = fit_extractor(examples, case, weight, True)
    task = Task.classifying(case, weight, examples.fold)
    members, outputs = zip(*_regression_and_trees("0y", examples, features, task, settings), strict=True)
    columns = np.column_stack(outputs)
    weights = logistic(columns, case, weight, MEMBER_PENALTY, np.ones(2), least=0)
    blend = Linear("blend_0y", [member.name for member in members], weights, np.zeros((0, ASPECT_COUNT)))
    return Ensemble(sexes, (0,), extractor, [*members, blend]), columns @ weights[:-1] + weights[-1]


def _regression(
    name: str, examples: Examples, features: Floats, task: Task, settings: TrainingSettings
) -> tuple[Member, Floats]:
    general = {*context.GENERAL_NAMES, "defect.mean"} - _unreached_knots(examples.cohort)
    inputs = [name for name in settings.features if name in general]
    matrix = features[:, [NAMES.index(name) for name in inputs]]
    return fit_regression(name, inputs, matrix, examples.terms, len(examples.vocabulary), task)


def _regression_and_trees(
    span: str, examples: Examples, features: Floats, task: Task, settings: TrainingSettings
) -> list[tuple[Member, Floats]]:
    linear, output = _regression(f"linear_{span}", examples, features, task, settings)
    # Trees would take the record's length for the calendar, and follow the noise of the last months.
    usable = np.isin(NAMES, list({*settings.features} - {LENGTH, *context.ENTRY_NAMES}))
    cases = examples.cohort.count_patients(task.case > 0)
    allowed = shortlist(features, usable, task, output, settings.lightgbm.lambda_l2, cases)
    columns = np.flatnonzero(allowed.any(axis=0))
    inputs = [*(NAMES[column] for column in columns), linear.name]
    matrix = np.column_stack([features[:, columns], output.astype(np.float32)])
    allowed = np.column_stack([allowed[:, columns], np.ones(len(allowed), np.bool_)])
    parameters = settings.lightgbm.model_dump() | {"seed": settings.seed}
    return [(linear, output), fit_trees(f"trees_{span}", inputs, matrix, task, parameters, output, allowed)]


def _unreached_knots(cohort: Cohort) -> set[str]:
    """A slope fitted to the first months past a knot would be noise."""
    return {
        f"years_over.{knot}"
        for knot in context.AGE_KNOTS
        if cohort.count_patients(cohort.age >= knot + MIN_YEARS_PAST_KNOT) < MIN_PATIENTS
    }
