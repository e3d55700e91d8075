"""A model's answers on the last day, beside the truth of `known_hazards`."""

from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from tests.known_hazards import CAUSES, LAST_DAY
from zcor.models.readers.dataset import ReadOptions, open_dataset
from zcor.models.records.histories import Histories
from zcor.models.risk.scorer import Scorer
from zcor.models.risk.storage import to_artifact
from zcor.models.store.store import Store
from zcor.training.cohorts.draw import draw_cohort_sets
from zcor.training.risk.fitting import fit_model
from zcor.training.risk.settings import read_settings


class Judged(NamedTuple):
    """Each at 1 and 5 years."""

    predicted_over_true: list[float]
    coverage: list[float]
    high_over_low: list[float]
    specificity: list[float]


def split_cohorts(dataset, settings):
    parts = [settings.requests("development"), settings.requests("test")]
    return draw_cohort_sets(dataset, settings.study, settings.seed, parts)


def fit(people, folder, **settings):
    return fit_on(people.write(folder / "training"), folder, **settings)


def fit_on(data, folder, **settings):
    """The model that `zcor train` would store, without its report."""
    chosen = read_settings(**settings)
    with open_dataset(str(data)) as dataset:
        (cohorts,) = draw_cohort_sets(dataset, chosen.study, chosen.seed, [chosen.requests("development")])
    details, files = to_artifact(fit_model(cohorts, chosen))
    return Scorer(Store(folder / "store").save("known", "risk", demo=True, details=details, files=files))


def on_the_last_day(people, folder):
    with open_dataset(people.write(folder / "scored"), ReadOptions(LAST_DAY)) as dataset:
        return Histories.concatenate([shard.load() for shard in dataset.shards])


def judge(scorer, people, folder):
    scores = scorer.score(on_the_last_day(people, folder)).table(measures=False)
    both = scores.filter(pl.col("status") == "scored").join(people.truth, on="patient_id")

    def figures(years):
        names = ("risk", "probability", "probability_low", "probability_high", "flagged")
        true, predicted, low, high, flagged = (both[f"{name}_{years}y"].to_numpy() for name in names)
        covered = np.mean((low <= true) & (true <= high))
        return (
            predicted.mean() / true.mean(),
            covered,
            np.median(high / low),
            np.average(~flagged, weights=1 - true),
        )

    return Judged(*zip(figures(1), figures(5), strict=True))


def true_auc(scorer, people, folder):
    """The expected five-year AUC of the model, and of the true risk."""
    scores = scorer.score(on_the_last_day(people, folder)).table(measures=False)
    both = scores.filter(pl.col("status") == "scored").join(people.truth, on="patient_id")
    true = both["risk_5y"].to_numpy()
    case, weight = np.repeat([1, 0], len(true)), np.concatenate([true, 1 - true])
    return [
        roc_auc_score(case, np.tile(both[name], 2), sample_weight=weight) for name in ("score_5y", "risk_5y")
    ]


def true_share_of_causes(scorer, people, folder):
    """Of the codes that are shown as raising a flagged patient's risk."""
    histories = on_the_last_day(people, folder)
    flagged = histories.take(np.flatnonzero(scorer.score(histories).risks.flagged[:, 0]))
    shown = [each for why in scorer.score(flagged, explain=True).explanations for each in why["codes"]]
    return np.mean([each["code"] in CAUSES for each in shown if each["effect"] > 0])
