"""The score above which a patient is flagged, by the rule that the settings name."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from zcor.models.compiled import Floats, Ints
from zcor.models.errors import CohortError, InputError
from zcor.models.parallel import map_shards
from zcor.models.readers.dataset import Dataset
from zcor.models.records.histories import SEXES, Histories, to_date
from zcor.models.risk.calibration import AGES
from zcor.models.risk.model import RiskModel
from zcor.training.cohorts.cohort import age_on
from zcor.training.cohorts.review import NO_REVIEW, Review
from zcor.training.risk.settings import TrainingSettings, checked_settings
from zcor.training.risk.sufficiency import MIN_OF_A_SEX

MIN_BAND_ROWS = 100
"""A band with fewer borrows the patients nearest to it in age."""


class Screened(NamedTuple):
    """The rows that set a threshold."""

    age: Floats
    score: Floats
    case: Floats
    """The outcome, or its probability where it is still to come."""
    weight: Floats


def thresholds(screened: Screened, settings: TrainingSettings) -> Floats:
    """At each of `AGES`, for rows of one sex and horizon."""
    found, age = np.empty(len(AGES)), np.floor(screened.age)
    for low, high in pairwise((0, *settings.within_ages, np.inf)):
        distance = np.maximum(np.maximum(low - age, age + 1 - high), 0)
        rows = distance <= np.sort(distance)[:MIN_BAND_ROWS][-1]
        found[low:] = _threshold(Screened._make(column[rows] for column in screened), settings)
    return found


def quantiles(values: Floats, weight: Floats, shares: Floats | float) -> Floats:
    return np.asarray(np.quantile(values, shares, weights=weight, method="inverted_cdf"))


def _threshold(screened: Screened, settings: TrainingSettings) -> float:
    _, score, case, weight = screened
    if settings.share is not None:
        return float(quantiles(score, weight, 1 - settings.share))
    if settings.threshold == "specificity" or not case.any():
        return float(quantiles(score, weight * (1 - case), settings.specificity))
    values, group = np.unique(score, return_inverse=True)
    cases_above = weight @ case - np.bincount(group, weight * case).cumsum()
    all_above = weight.sum() - np.bincount(group, weight).cumsum()
    return float(values[np.argmax(2 * cases_above / (all_above + weight @ case))])


def threshold_rule(
    stored: Mapping[str, Any],
    specificity: float | None,
    share: float | None,
    within_ages: Iterable[int | str],
) -> dict[str, Any]:
    """The settings to change, checked. Bands alone keep the `stored` rule."""
    rule: dict[str, Any] = {"within_ages": tuple(within_ages)}
    if specificity is not None and share is not None:
        raise InputError("give a specificity or a share, not both")
    if specificity is not None:
        rule |= {"threshold": "specificity", "specificity": specificity, "share": None}
    elif share is not None:
        rule |= {"threshold": "share", "share": share}
    elif not rule["within_ages"]:
        raise InputError("say how to set the threshold: by a specificity, by a share, or within ages")
    return checked_settings({**stored, **rule}).model_dump(mode="json", include=set(rule))


def with_thresholds(
    model: RiskModel,
    dataset: Dataset,
    day: int,
    settings: TrainingSettings,
    cluster: str | None = None,
    review: Review = NO_REVIEW,
) -> RiskModel:
    """The same model, with thresholds set on everyone who gets a risk on `day`. It needs no outcomes."""
    shards = map_shards(partial(_score, model, day, review), dataset.shards, cluster)
    sex, age, score, chance = map(np.concatenate, zip(*shards, strict=True))
    threshold = model.calibration.threshold.copy()
    for name in model.study.sexes:
        rows = sex == SEXES.index(name)
        if rows.sum() < MIN_OF_A_SEX:
            raise CohortError(
                f"a threshold needs {MIN_OF_A_SEX} patients of sex {name} who get a risk on the data's last "
                f"day, {to_date(day)}, and it has {rows.sum()}"
            )
        for place in range(len(model.horizons)):
            screened = Screened(age[rows], score[rows, place], chance[rows, place], np.ones(rows.sum()))
            threshold[SEXES.index(name), place] = thresholds(screened, settings)
    return replace(model, calibration=model.calibration._replace(threshold=threshold))


def _score(
    model: RiskModel, day: int, review: Review, histories: Histories
) -> tuple[Ints, Floats, Floats, Floats]:
    as_of = np.full(len(histories), day, np.int32)
    risks = model.risks(histories, np.arange(len(histories)), as_of)
    scored, patients = risks.checked.reason == 0, histories.patients
    scored &= ~review.is_excluded(histories.ids) & (review.onset_days(histories.ids) > day)
    age = age_on(as_of[scored], patients.birth[scored])
    # Horizon 0 has no probability, and next to nobody is diagnosed on the very next day.
    return patients.sex[scored], age, risks.score[scored], np.nan_to_num(risks.probability[scored])
