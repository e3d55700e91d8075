"""Everything that a report says about one trial, as data. What would rest on a few patients is None."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from zcor.models.compiled import Bools, Floats
from zcor.models.records.histories import SEXES
from zcor.models.risk.study import Study, horizon_days
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.evidence.calibration import calibration, net_benefit, risk_groups
from zcor.training.evidence.discrimination import Ranking, at_specificity, curve, mann_whitney_p, point
from zcor.training.evidence.predictions import MODEL, Predictions
from zcor.training.evidence.sample import Estimate
from zcor.training.reports.numbers import is_small

Json = dict[str, Any]

SPECIFICITIES = (95, 99)
PAPER_AGES = (50, 65)
AGE_BAND_EDGES = np.arange(50, 90, 5)
BOTH_SEXES = "all"
DECISION_THRESHOLDS = 40


def findings(trial: Predictions, study: Study) -> Json:
    found: Json = {
        "horizon_years": trial.years,
        "design": trial.cohort.design,
        "index_dates": len(trial.cohort) if trial.sample.is_enough() else None,
        "not_evaluated": trial.shortfall(),
    }
    if found["not_evaluated"]:
        return found
    if not trial.is_main:
        return found | {"by_sex": {sex: _auc(trial, rows) for sex, rows in _sexes(trial, study).items()}}
    found |= {
        "discrimination": _discrimination(trial),
        "roc_by_sex": {sex: _roc(trial, trial.cohort.sex == SEXES.index(sex)) for sex in study.sexes},
        "at_threshold": point(trial.sample, trial.flagged),
        "subgroups": list(_subgroups(trial, study)),
        "age_bands": list(_age_bands(trial)),
    }
    if trial.cohort.design == "screening":
        fit = calibration(trial.sample, trial.probability)._asdict()
        found |= {
            "incidence": trial.sample.mean(trial.sample.case),
            "calibration": fit | {"groups": risk_groups(trial.sample, trial.probability)},
            "brier_age_sex": trial.sample.mean((trial.sample.case - trial.scores["age_sex"]) ** 2),
            "net_benefit": _net_benefit(trial),
            "by_year_of_diagnosis": list(_years_to_diagnosis(trial, study)),
        }
    return found


def _discrimination(trial: Predictions) -> Json:
    found, ours = {}, Ranking(trial.sample, trial.scores[MODEL])
    for name, score in trial.scores.items():
        ranking = ours if name == MODEL else Ranking(trial.sample, score)
        points = curve(trial.sample, score)
        found[name] = {
            "auc": Estimate.of(ranking.auc()),
            "model_ahead_by": None if name == MODEL else Estimate.of(ours.auc() - ranking.auc()),
            "average_precision": Estimate.of(ranking.average_precision()),
            "mann_whitney_p": mann_whitney_p(trial.sample, score),
            "curve": [
                {"specificity": each.specificity, "sensitivity": sensitivity, "ppv": ppv}
                for each, sensitivity, ppv in zip(points, *ranking.bands(points), strict=True)
            ],
        }
    return found


def _roc(trial: Predictions, rows: Bools) -> list[Json]:
    sample = trial.sample.take(rows)
    points = curve(sample, trial.scores[MODEL][rows]) if sample.is_enough() else []
    return [{"specificity": each.specificity, "sensitivity": each.sensitivity} for each in points]


def _auc(trial: Predictions, rows: Bools) -> Json | None:
    """The model's AUC in some rows, which never goes without that of age and sex."""
    sample = trial.sample.take(rows)
    if not sample.is_enough():
        return None
    return {
        # Exact counts of overlapping groups could be subtracted to count a few patients.
        "cases_rounded_up": 10 * math.ceil(sample.patients(sample.case) / 10),
        "auc": Estimate.of(Ranking(sample, trial.scores[MODEL][rows]).auc()),
        "age_sex_auc": Estimate.of(Ranking(sample, trial.scores["age_sex"][rows]).auc()),
    }


def _sexes(trial: Predictions, study: Study) -> dict[str, Bools]:
    each: dict[str, Bools] = {sex: trial.cohort.sex == SEXES.index(sex) for sex in study.sexes}
    return {BOTH_SEXES: np.ones(len(trial.cohort), np.bool_), **each} if len(each) > 1 else each


def _subgroups(trial: Predictions, study: Study) -> Iterator[Json]:
    """The paper's Tables VII and VIII."""
    high, age, sexes = trial.high_risk, trial.cohort.age, _sexes(trial, study)
    for youngest in sorted({study.min_age, *(each for each in PAPER_AGES if each > study.min_age)}):
        for risk, in_group in {"all": high | ~high, "high": high, "low": ~high}.items():
            for sex, of_sex in sexes.items():
                rows = (age >= youngest) & in_group & of_sex
                auc = _auc(trial, rows)
                figures = auc and auc | _operating_points(trial, rows)
                yield {"min_age": youngest, "known_risk": risk, "sex": sex, "figures": figures}


def _operating_points(trial: Predictions, rows: Bools) -> Json:
    sample, score = trial.sample.take(rows), trial.scores[MODEL][rows]
    fixed = {each: at_specificity(sample, score, each / 100) for each in SPECIFICITIES}
    points = [*curve(sample, score), *(each for each in fixed.values() if each and each.flagged)]
    return {"at_specificity": fixed, "at_maximum_ppv": max(points, key=lambda each: each.ppv, default=None)}


def _age_bands(trial: Predictions) -> Iterator[Json]:
    """The paper's SI-Fig. 1, and whom the threshold singles out."""
    band = np.searchsorted(AGE_BAND_EDGES, trial.cohort.age, "right")
    names = [
        f"<{AGE_BAND_EDGES[0]}",
        *(f"{age}–{age + 4}" for age in AGE_BAND_EDGES[:-1]),
        f"{AGE_BAND_EDGES[-1]}+",
    ]
    for place, name in enumerate(names):
        rows = band == place
        if trial.sample.patients(rows) >= MIN_PATIENTS:
            yield {
                "ages": name,
                "figures": _auc(trial, rows),
                "flagged": _share(trial, rows, trial.flagged),
                "diagnosed": _share(trial, rows, trial.sample.case),
            }


def _share(trial: Predictions, rows: Bools, having: Bools) -> float | None:
    few = any(is_small(trial.sample.patients(rows & side)) for side in (having, ~having))
    return None if few else trial.sample.take(rows).mean(having[rows])


def _years_to_diagnosis(trial: Predictions, study: Study) -> Iterator[Json]:
    """The paper's Table IX with one model: the cases of each year against the horizon's non-cases."""
    days, case, sexes = trial.cohort.rows.days_to_diagnosis, trial.sample.case, _sexes(trial, study)
    for year in range(1, trial.years + 1):
        rows = ~case | (horizon_days(year - 1) < days) & (days <= horizon_days(year))
        yield {"year": year, "by_sex": {sex: _auc(trial, rows & of_sex) for sex, of_sex in sexes.items()}}


def _net_benefit(trial: Predictions) -> Json:
    """Each rule at those of the same thresholds where it changes its mind about enough patients."""
    sample = trial.sample
    highest = min(0.5, float(sample.quantiles(trial.probability, np.array(0.99))))
    step = float(f"{highest / DECISION_THRESHOLDS:.1g}")
    thresholds = step * np.arange(1, DECISION_THRESHOLDS + 1)

    def points(probability: Floats, cuts: Floats) -> list[Json]:
        return [
            {"threshold": cut, "net_benefit": net_benefit(sample, probability >= cut, cut)} for cut in cuts
        ]

    rules = trial.scores | {MODEL: trial.probability}
    found = {name: points(each, sample.safe_cuts(each, thresholds)) for name, each in rules.items()}
    return found | {"everyone": points(np.ones_like(trial.probability), np.append(0, thresholds))}
