"""Everything that a report says about one horizon, as data. What would rest on a few patients is None."""

from collections.abc import Iterator, Sequence

import numpy as np

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.records.histories import SEXES
from zcor.models.risk.study import Study, horizon_days
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.evidence.calibration import calibration, net_benefit, risk_groups
from zcor.training.evidence.discrimination import (
    Ranking,
    at_specificity,
    at_threshold,
    curve,
    mann_whitney_p,
    point,
)
from zcor.training.evidence.fairness import Scored, age_groups, by_group, labels_of, split
from zcor.training.evidence.predictions import MODEL, Predictions
from zcor.training.evidence.sample import Estimate
from zcor.training.reports.numbers import Json as Json
from zcor.training.reports.numbers import round_up

SPECIFICITIES = (95, 99)
PAPER_AGES = (50, 65)
AGE_BAND_EDGES = tuple(range(50, 90, 5))
BOTH_SEXES = "all"
DECISION_THRESHOLDS = 40
WORKLOADS = np.array([0.01, 0.02, 0.05, 0.1])


def findings(predicted: Predictions, study: Study) -> Json:
    found: Json = {
        "horizon_years": predicted.years,
        "design": predicted.cohort.design,
        "index_dates": len(predicted.cohort) if predicted.sample.is_enough() else None,
        "not_evaluated": predicted.shortfall(),
    }
    if found["not_evaluated"]:
        return found
    if not predicted.is_main:
        return found | {
            "by_sex": {sex: aucs(predicted, rows) for sex, rows in _sexes(predicted, study).items()}
        }
    found |= {
        "discrimination": _discrimination(predicted),
        "roc_by_sex": {sex: _roc(predicted, predicted.cohort.sex == SEXES.index(sex)) for sex in study.sexes},
        "flagged": predicted.sample.share(predicted.flagged),
        "at_threshold": point(predicted.sample, predicted.flagged),
        "at_threshold_intervals": at_threshold(predicted.sample, predicted.flagged),
        "subgroups": list(_subgroups(predicted, study)),
        "age_bands": list(_age_bands(predicted)),
    }
    if predicted.cohort.design == "screening":
        fit = calibration(predicted.sample, predicted.probability)._asdict()
        found |= {
            "incidence": predicted.sample.mean(predicted.sample.case),
            "calibration": fit | {"groups": risk_groups(predicted.sample, predicted.probability)},
            "brier_age_sex": predicted.sample.mean(
                (predicted.sample.case - predicted.scores["age_sex"]) ** 2
            ),
            "workload": list(_workload(predicted)),
            "net_benefit": _net_benefit(predicted),
            "by_calendar_year": list(_calendar_years(predicted)),
            "by_year_of_diagnosis": list(_years_to_diagnosis(predicted, study)),
        }
    return found


def _discrimination(predicted: Predictions) -> Json:
    found, ours = {}, Ranking(predicted.sample, predicted.scores[MODEL])
    for name, score in predicted.scores.items():
        ranking = ours if name == MODEL else Ranking(predicted.sample, score)
        points = curve(predicted.sample, score)
        found[name] = {
            "auc": Estimate.of(ranking.auc()),
            "model_ahead_by": None if name == MODEL else Estimate.of(ours.auc() - ranking.auc()),
            "average_precision": Estimate.of(ranking.average_precision()),
            "mann_whitney_p": mann_whitney_p(predicted.sample, score),
            "curve": [
                {"specificity": each.specificity, "sensitivity": sensitivity, "ppv": ppv}
                for each, sensitivity, ppv in zip(points, *ranking.bands(points), strict=True)
            ],
        }
    return found


def _roc(predicted: Predictions, rows: Bools) -> list[Json]:
    sample = predicted.sample.take(rows)
    points = curve(sample, predicted.scores[MODEL][rows]) if sample.is_enough() else []
    return [{"specificity": each.specificity, "sensitivity": each.sensitivity} for each in points]


def aucs(predicted: Predictions, rows: Bools | Ints) -> Json | None:
    """The model's AUC in some rows, which never goes without that of age and sex."""
    sample = predicted.sample.take(rows)
    if not sample.is_enough():
        return None
    return {
        "cases_rounded_up": round_up(sample.patients(sample.case)),
        "auc": Estimate.of(Ranking(sample, predicted.scores[MODEL][rows]).auc()),
        "age_sex_auc": Estimate.of(Ranking(sample, predicted.scores["age_sex"][rows]).auc()),
    }


def _sexes(predicted: Predictions, study: Study) -> dict[str, Bools]:
    each: dict[str, Bools] = {sex: predicted.cohort.sex == SEXES.index(sex) for sex in study.sexes}
    return {BOTH_SEXES: np.ones(len(predicted.cohort), np.bool_), **each} if len(each) > 1 else each


def _subgroups(predicted: Predictions, study: Study) -> Iterator[Json]:
    """The paper's Tables VII and VIII."""
    high, age, sexes = predicted.high_risk(study.target), predicted.cohort.age, _sexes(predicted, study)
    groups = {"all": high | ~high, **({"high": high, "low": ~high} if study.target.comorbidities else {})}
    for youngest in sorted({study.min_age, *(each for each in PAPER_AGES if each > study.min_age)}):
        for risk, in_group in groups.items():
            for sex, of_sex in sexes.items():
                rows = (age >= youngest) & in_group & of_sex
                auc = aucs(predicted, rows)
                figures = auc and auc | _operating_points(predicted, rows)
                yield {"min_age": youngest, "known_risk": risk, "sex": sex, "figures": figures}


def _operating_points(predicted: Predictions, rows: Bools) -> Json:
    sample, score = predicted.sample.take(rows), predicted.scores[MODEL][rows]
    fixed = {each: at_specificity(sample, score, each / 100) for each in SPECIFICITIES}
    points = [*curve(sample, score), *(each for each in fixed.values() if each and each.flagged)]
    return {"at_specificity": fixed, "at_maximum_ppv": max(points, key=lambda each: each.ppv, default=None)}


def _age_bands(predicted: Predictions) -> Iterator[Json]:
    """The paper's SI-Fig. 1, and whom the threshold singles out."""
    sample = predicted.sample
    for ages, rows in split(sample, age_groups(predicted.cohort.age, AGE_BAND_EDGES), pool=False):
        flagged, diagnosed = (
            sample.take(rows).share(each[rows]) for each in (predicted.flagged, sample.case)
        )
        yield {
            "ages": ages,
            "figures": aucs(predicted, rows),
            "flagged": flagged and flagged.value,
            "diagnosed": diagnosed and diagnosed.value,
        }


def _years_to_diagnosis(predicted: Predictions, study: Study) -> Iterator[Json]:
    """The paper's Table IX with one model: the cases of each year against the horizon's non-cases."""
    days, case, sexes = (
        predicted.cohort.rows.days_to_diagnosis,
        predicted.sample.case,
        _sexes(predicted, study),
    )
    for year in range(1, predicted.years + 1):
        rows = ~case | (horizon_days(year - 1) < days) & (days <= horizon_days(year))
        yield {"year": year, "by_sex": {sex: aucs(predicted, rows & of_sex) for sex, of_sex in sexes.items()}}


def _calendar_years(predicted: Predictions) -> Iterator[Json]:
    years = predicted.cohort.rows.index_date.astype("datetime64[D]").astype("datetime64[Y]")
    for year in np.unique(years):
        rows = years == year
        if predicted.sample.patients(rows) < MIN_PATIENTS:
            continue
        if figures := aucs(predicted, rows):
            sample, probability = predicted.sample.take(rows), predicted.probability[rows]
            figures["diagnosed"], figures["predicted"] = sample.mean(sample.case), sample.mean(probability)
            figures["observed_over_expected"] = Estimate.of(
                sample.total(sample.case) / sample.total(probability)
            )
            figures["flagged"] = sample.share(predicted.flagged[rows])
        yield {"year": year.item().year, "figures": figures}


def fairness(predicted: Predictions, by: Sequence[str], tables: int) -> Json:
    cohort = predicted.cohort
    score, age_sex = predicted.scores[MODEL], predicted.scores["age_sex"]
    scored = Scored(predicted.sample, score, predicted.probability, predicted.flagged, cohort.age, age_sex)
    labels = {name: labels_of(name, cohort.histories, cohort.rows.patient, cohort.age) for name in by}
    return by_group(scored, labels, tables)


def _workload(predicted: Predictions) -> Iterator[Json]:
    """What contacting those with the highest scores finds, beside doing so by age and sex alone."""
    sample = predicted.sample

    def tops(score: Floats) -> list[Json | None]:
        cuts = np.nextafter(sample.quantiles(score, 1 - WORKLOADS), np.inf)
        safe = sample.safe_cuts(score, cuts)
        return [at_threshold(sample, score >= cut) if cut in safe else None for cut in cuts]

    ours, simple = (tops(predicted.scores[name]) for name in (MODEL, "age_sex"))
    for share, found, by_age in zip(WORKLOADS, ours, simple, strict=True):
        yield {"top": share, "figures": found, "age_sex_sensitivity": by_age and by_age["sensitivity"]}


def _net_benefit(predicted: Predictions) -> Json:
    """Each rule at those of the same thresholds where it changes its mind about enough patients."""
    sample = predicted.sample
    highest = min(0.5, float(sample.quantiles(predicted.probability, np.array(0.99))))
    step = float(f"{highest / DECISION_THRESHOLDS:.1g}")
    thresholds = step * np.arange(1, DECISION_THRESHOLDS + 1)

    def points(probability: Floats, cuts: Floats) -> list[Json]:
        return [
            {"threshold": cut, "net_benefit": net_benefit(sample, probability >= cut, cut)} for cut in cuts
        ]

    rules = predicted.scores | {MODEL: predicted.probability}
    found = {name: points(each, sample.safe_cuts(each, thresholds)) for name, each in rules.items()}
    return found | {"everyone": points(np.ones_like(predicted.probability), np.append(0, thresholds))}
