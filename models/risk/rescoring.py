"""Scoring a batch's patients again, with part of the record removed or at another age."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.records.histories import Events, Histories
from zcor.models.risk.model import RiskModel, Risks

BATCH_ROWS = 1 << 20
"""Events in the changed histories that are held at once."""


class Rescorer:
    """Its results have a row for each change: the effect, and the score and probability after it."""

    def __init__(self, model: RiskModel, histories: Histories, risks: Risks) -> None:
        self._model, self._scored = model, risks.checked.reason == 0
        # The patient was observed all the same, so the weeks that a removal empties count as healthy.
        since = risks.checked.observed_since.astype(np.int32)
        patients = histories.patients._replace(
            observation_start=since, observation_end=histories.patients.as_of
        )
        nothing = _only(histories.left_out, np.zeros(len(histories.left_out.days), np.bool_))
        self._histories = replace(histories, patients=patients, left_out=nothing, invalid={})
        self.risk = self._headline(risks)

    def read_rows(self, kind: str | None) -> tuple[Ints, Ints]:
        """The rows of a kind, or of the diagnoses, that were known on `as_of`, and their patients."""
        offsets, days, _ = _events(self._histories, kind)
        owner = np.repeat(np.arange(len(self._histories)), np.diff(offsets))
        (rows,) = np.nonzero((days <= self._histories.patients.as_of[owner]) & self._scored[owner])
        return rows, owner[rows]

    def without(self, kind: str | None, labels: Ints, patient: Ints, label: Ints) -> Floats:
        """For each patient, without the events that have their label. `labels` follows the kind's rows."""
        histories, effects = self._histories, np.empty((len(patient), 3))
        sizes = sum(np.diff(_events(histories, each).offsets) for each in (None, *histories.others))
        batch = np.cumsum(np.take(sizes, patient)) // BATCH_ROWS
        for first, stop in pairwise([*np.flatnonzero(np.diff(batch, prepend=-1)).tolist(), len(batch)]):
            some = patient[first:stop]
            changed, labelled = (
                histories.take(some),
                _events(histories, kind)._replace(codes=labels).take(some),
            )
            kept = labelled.codes != np.repeat(label[first:stop], np.diff(labelled.offsets))
            if kind is None:
                changed.diagnoses = _only(changed.diagnoses, kept)
            else:
                named = changed.others[kind]
                reduced = named._replace(events=_only(named.events, kept), values=named.values[kept])
                changed.others = {**changed.others, kind: reduced}
            effects[first:stop] = self._rescore(some, changed)
        return effects

    def born_on(self, patient: Ints, birth: Ints) -> Floats:
        changed = self._histories.take(patient)
        changed.patients.birth[:] = birth
        return self._rescore(patient, changed)

    def _rescore(self, patient: Ints, changed: Histories) -> Floats:
        risks = self._model.risks(changed, np.arange(len(changed)), changed.patients.as_of)
        change = self.risk[patient] - self._headline(risks)
        return np.column_stack([change, risks.score[:, 0], risks.probability[:, 0]])

    def _headline(self, risks: Risks) -> Floats:
        return (risks.probability if self._model.horizons[0] else risks.score)[:, 0]


def _events(histories: Histories, kind: str | None) -> Events:
    return histories.diagnoses if kind is None else histories.others[kind].events


def _only(events: Events, kept: Bools) -> Events:
    return Events(np.append(0, kept.cumsum())[events.offsets], events.days[kept], events.codes[kept])
