"""Two models on the same index dates. They share every resample, so each difference has a paired interval."""

from collections.abc import Iterator, Sequence

import numpy as np

from zcor.models.compiled import Floats
from zcor.models.risk.model import RiskModel
from zcor.training.cohorts.cohort import Cohort
from zcor.training.evidence.discrimination import Ranking, point
from zcor.training.evidence.predictions import MODEL, Predictions, answerable, predict
from zcor.training.evidence.sample import Estimate
from zcor.training.reports.numbers import Json, round_up


def compare(models: Sequence[RiskModel], cohort: Cohort, seed: int) -> Iterator[Json]:
    """For each horizon of the cohort, on the rows that both give a risk."""
    cohort = answerable(models[0], answerable(models[1], cohort))
    both = zip(*(predict(model, cohort, None, ("age_sex",), seed) for model in models), strict=True)
    for a, b in both:
        found: Json = {"horizon_years": a.years, "not_evaluated": a.shortfall()}
        if not found["not_evaluated"]:
            of_a, of_b = _draws(a), _draws(b)
            found |= {
                "cases_rounded_up": round_up(a.sample.patients(a.sample.case)),
                "age_sex_auc": Estimate.of(Ranking(a.sample, a.scores["age_sex"]).auc()),
                "figures": {name: _paired(of_a[name], of_b[name]) for name in of_a},
            }
        yield found


def _draws(predicted: Predictions) -> dict[str, Floats]:
    """NaN for a figure that is undefined, or would count a few patients."""
    sample, flagged, probability = predicted.sample, predicted.flagged, predicted.probability
    case, total = sample.case, sample.total
    ranking, shown = Ranking(sample, predicted.scores[MODEL]), 1 if point(sample, flagged) else np.nan
    with np.errstate(invalid="ignore"):
        return {
            "auc": ranking.auc(),
            "average_precision": ranking.average_precision(),
            "brier": total((case - probability) ** 2) / total(),
            "observed_over_expected": total(case) / total(probability),
            "flagged": shown * total(flagged) / total(),
            "sensitivity": shown * total(flagged & case) / total(case),
            "ppv": shown * total(flagged & case) / total(flagged),
        }


def _paired(a: Floats, b: Floats) -> dict[str, Estimate]:
    return {"a": Estimate.of(a), "b": Estimate.of(b), "difference": Estimate.of(b - a)}
