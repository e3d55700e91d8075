"""The same patients scored by several models. What depends on no model is worked out once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from typing_extensions import TypedDict

from zcor.models.predictability.profile import lengths_alone, profiles
from zcor.models.records.histories import Histories
from zcor.models.records.kinds import DRUGS
from zcor.models.risk.scorer import Scorer
from zcor.models.risk.scores import Measures, ModelAnswer, Scores, Subject

if TYPE_CHECKING:
    import polars as pl


class _Results(TypedDict):
    results: list[ModelAnswer]


class PanelAnswer(Subject, _Results, Measures):
    pass


@dataclass(repr=False, slots=True)
class PanelScores:
    by_model: Sequence[Scores]

    @property
    def risk_only(self) -> bool:
        return not self.by_model[0].profiles.is_measured

    def answers(self) -> Sequence[Mapping[str, Any]]:
        """Each patient's answers in turn, in the order of the models."""
        by_model = [_risks(each) if self.risk_only else each.answers() for each in self.by_model]
        return [answer for own in zip(*by_model, strict=True) for answer in own]

    def table(self) -> "pl.DataFrame":
        """In the order of `answers`. A horizon that a model lacks is empty in its rows."""
        import polars as pl

        if len(self.by_model) == 1:
            return self.by_model[0].table(not self.risk_only)
        horizons = sorted({years for each in self.by_model for years in each.horizons})
        stacked = pl.concat([each.table(not self.risk_only, horizons) for each in self.by_model])
        return stacked[np.arange(len(stacked)).reshape(len(self.by_model), -1).T.ravel()]

    def panels(self) -> list[PanelAnswer]:
        """Each patient's response from `/v1/panel`."""
        panels: list[Any] = []
        for patient, results in enumerate(zip(*(each.results() for each in self.by_model), strict=True)):
            subject = {"patient_id": results[0]["patient_id"], "as_of": results[0]["as_of"]}
            panels.append({**subject, "results": list(results), **self.by_model[0].measures(patient)})
        return panels


def _risks(scores: Scores) -> Sequence[Mapping[str, Any]]:
    answers: list[Any] = scores.results()
    for answer in answers:
        del answer["sequence_likelihood_defects"]
    return answers


def score_panel(
    scorers: Sequence[Scorer], histories: Histories, explain: bool = False, risk_only: bool = False
) -> PanelScores:
    """With `risk_only`, the answers have no defects, entropies or bounds."""
    measures = lengths_alone(histories) if risk_only else profiles(histories)
    return PanelScores([scorer.score(histories, explain, measures) for scorer in scorers])


def kinds_read(scorers: Sequence[Scorer]) -> set[str]:
    """Prescriptions can withhold a risk from a model that has not learnt from them."""
    return {DRUGS, *(kind for scorer in scorers for kind in scorer.model.other_kinds)}
