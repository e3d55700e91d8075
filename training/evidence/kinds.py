"""What each kind of event adds to the diagnoses."""

from collections.abc import Callable, Iterator

import numpy as np

from zcor.models.compiled import Floats
from zcor.models.risk.calibration import PROBABILITY, interpret
from zcor.models.risk.ensemble import Others
from zcor.models.risk.features.windows import open_windows
from zcor.models.risk.hazards import incidence_log_odds
from zcor.models.risk.model import CHUNK_ROWS, RiskModel
from zcor.training.cohorts.cohort import Cohort
from zcor.training.evidence.discrimination import Ranking
from zcor.training.evidence.findings import Json
from zcor.training.evidence.predictions import Predictions
from zcor.training.evidence.sample import Estimate
from zcor.training.threads import in_threads


def by_kind(model: RiskModel, predicted: Predictions) -> Json | None:
    inputs = list(_inputs(model, predicted))
    return {"horizon_years": predicted.years, "inputs": inputs} if inputs else None


def _inputs(model: RiskModel, predicted: Predictions) -> Iterator[Json]:
    """The same rows scored from diagnoses alone, with each kind that the data has, and with all."""
    cohort, sample, place = predicted.cohort, predicted.sample, model.horizons.index(predicted.years)
    others = cohort.histories.others
    yield from ({"kinds": [kind], "used": False} for kind in others if kind not in model.other_kinds)
    if not (used := [kind for kind in model.other_kinds if kind in others]):
        return
    probabilities = _by_kinds_known(model, cohort)

    def judge(kinds: list[str]) -> tuple[Floats, Floats]:
        chance = probabilities(kinds)[:, place]
        return Ranking(sample, chance).auc(), sample.total(sample.case) / sample.total(chance)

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


def _by_kinds_known(model: RiskModel, cohort: Cohort) -> Callable[[list[str]], Floats]:
    """Only the hazards depend on which kinds are known, so the members are run once."""
    ensemble, study, histories = model.ensembles[-1], model.study, cohort.histories
    assert ensemble.hazards, "only hazards read other kinds"
    (patient, day, *_), (names, weights), since = cohort.rows, ensemble.hazards, cohort.observed_since
    known, others = ensemble.read_others(histories, patient, day, study.lookback_days)
    columns = [ensemble.names.index(name) for name in names]

    def inputs(start: int) -> Floats:
        rows = slice(start, start + CHUNK_ROWS)
        who, read = patient[rows], Others(known[rows], others[rows])
        windows = open_windows(histories.diagnoses, who, day[rows], since[rows], study, model.categories)
        return ensemble.outputs(windows, histories.patients, who, read).take(columns, axis=1)

    matrix = np.concatenate(in_threads(inputs, range(0, len(cohort), CHUNK_ROWS)))

    def probabilities(kinds: list[str]) -> Floats:
        bits = sum(1 << place for place, kind in enumerate(model.other_kinds) if kind in kinds)
        log_odds = np.zeros((len(cohort), len(model.horizons)))
        log_odds[:, -len(ensemble.horizons) :] = incidence_log_odds(
            weights, np.arange(len(names)), matrix, known & bits, np.array(ensemble.horizons)
        )
        return interpret(model.calibration, log_odds, histories.patients, patient, day)[..., PROBABILITY]

    return probabilities
