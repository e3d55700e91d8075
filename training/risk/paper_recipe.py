"""The paper's recipe (SI-Fig. 2), for one sex and horizon. Each stage has a third of the patients."""

from dataclasses import replace

import numpy as np

from zcor.models.compiled import Floats
from zcor.models.risk.ensemble import Ensemble
from zcor.models.risk.features.extractor import GROUPS, NAMES, PAPER_GROUPS
from zcor.models.risk.trees import Forest
from zcor.training.cohorts.cohort import Cohort, compact, gather
from zcor.training.risk.boosting import fit_trees
from zcor.training.risk.examples import Examples, Task
from zcor.training.risk.extractors import fit_extractor
from zcor.training.risk.settings import TrainingSettings

FINAL_TREES = {"learning_rate": 0.1, "num_leaves": 4, "min_data_in_leaf": 30, "lambda_l2": 10}
LAST_THIRD = 2


def fit_paper(examples: Examples, sex: int, settings: TrainingSettings) -> tuple[Ensemble, Floats]:
    """The ensemble, and out-of-fold log-odds for the rows of the last third."""
    case, weight = examples.cohort.rows.outcome[:, 0], examples.cohort.rows.weight[:, 0]
    first, second, last = (examples.third == third for third in range(LAST_THIRD + 1))
    extractor, features = fit_extractor(examples, case, weight * first, False)

    members, outputs, seed = [], [], {"seed": settings.seed}
    task = Task.classifying(case[second], weight[second], examples.fold[second])
    for group in (group for group in PAPER_GROUPS if group not in settings.without):
        matrix = features[:, [NAMES.index(name) for name in GROUPS[group]]]
        member, _ = fit_trees(
            group, list(GROUPS[group]), matrix[second], task, settings.lightgbm.model_dump() | seed
        )
        members.append(member)
        outputs.append(Forest.parse(member.text).raw(matrix[last]))

    # The final member gives the score, so it learns the population's prevalence and not the sample's.
    task = Task(case[last] * 1.0, weight[last] / weight[last & case].mean(), examples.fold[last])
    matrix = np.column_stack(outputs).astype(np.float32)
    final, log_odds = fit_trees(
        "final", [member.name for member in members], matrix, task, FINAL_TREES | seed
    )
    return Ensemble((sex,), examples.cohort.horizons, extractor, [*members, final]), log_odds


def with_unlabelled(learning: Cohort, extra: Cohort) -> Cohort:
    """Append rows that are to be scored but not learnt from."""
    rows = extra.rows
    unlabelled = rows._replace(outcome=np.zeros_like(rows.outcome), weight=np.zeros_like(rows.weight))
    histories, rows = gather(
        [compact(learning.histories, learning.rows), compact(extra.histories, unlabelled)]
    )
    return replace(learning, histories=histories, rows=rows)
