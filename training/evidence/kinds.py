"""What each kind of event adds to the diagnoses."""

from collections.abc import Iterator
from dataclasses import replace

from zcor.models.compiled import Floats
from zcor.models.risk.model import RiskModel
from zcor.training.evidence.discrimination import Ranking
from zcor.training.evidence.findings import Json
from zcor.training.evidence.predictions import Predictions, score_rows
from zcor.training.evidence.sample import Estimate


def by_kind(model: RiskModel, predicted: Predictions) -> Json | None:
    inputs = list(_inputs(model, predicted))
    return {"horizon_years": predicted.years, "inputs": inputs} if inputs else None


def _inputs(model: RiskModel, predicted: Predictions) -> Iterator[Json]:
    """The same rows scored from diagnoses alone, with each kind that the data has, and with all."""
    cohort, sample, place = predicted.cohort, predicted.sample, model.horizons.index(predicted.years)
    others = cohort.histories.others

    def judge(kinds: list[str]) -> tuple[Floats, Floats]:
        histories = replace(cohort.histories, others={kind: others[kind] for kind in kinds})
        chance = score_rows(model, replace(cohort, histories=histories)).probability[:, place]
        return Ranking(sample, chance).auc(), sample.total(sample.case) / sample.total(chance)

    yield from ({"kinds": [kind], "used": False} for kind in others if kind not in model.other_kinds)
    if not (used := [kind for kind in model.other_kinds if kind in others]):
        return
    alone = judge([])
    for kinds in [[], *([kind] for kind in used), *[used] * (len(used) > 1)]:
        auc, ratio = judge(kinds) if kinds else alone
        yield {
            "kinds": kinds,
            "used": True,
            "model_auc": Estimate.of(auc),
            "adds": Estimate.of(auc - alone[0]),
            "observed_over_expected": Estimate.of(ratio),
        }
