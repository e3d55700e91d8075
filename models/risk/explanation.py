"""What in a record moves its risk: the history is scored again without each category, and each leading code.

Rescoring makes every figure true of the model, whatever its recipe. It shows association, not cause.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple, NotRequired

import numpy as np
from typing_extensions import TypedDict

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.icd.categories import CATEGORIES, CATEGORY_TITLES
from zcor.models.icd.codes import ROW_MASK, System, dotted, system_of
from zcor.models.icd.descriptions import describe
from zcor.models.records.histories import Events, Histories, Patients
from zcor.models.risk.model import RiskModel, Risks

LEADING_CATEGORIES = 3
MAX_CODES = 200
"""Rescored for one patient, commonest first. It keeps the time linear in the length of a history."""
BATCH_ROWS = 1 << 20
"""Diagnoses in the reduced histories that are held at once."""

NOTE = (
    "Each figure is the model's answer for the same record without those diagnoses. "
    "These are associations, not causes: treating a condition need not change the risk."
)


class Effect(TypedDict):
    count: int
    effect: float
    """The probability (at horizon 0, the score) minus that without: positive where it raises the risk."""
    score_without: float
    probability_without: NotRequired[float]


class CategoryEffect(Effect):
    category: str
    description: str


class CodeEffect(Effect):
    code: str
    system: System
    category: str
    description: str


class Explanation(TypedDict):
    horizon_years: int
    categories: list[CategoryEffect]
    codes: list[CodeEffect]
    codes_not_rescored: int
    note: str


class _Groups(NamedTuple):
    """Sets of one patient's diagnoses that share a label: a category, or a code. Sorted by patient."""

    patient: Ints
    label: Ints
    size: Ints

    def take(self, chosen: Ints | Bools | slice) -> "_Groups":
        return _Groups(self.patient[chosen], self.label[chosen], self.size[chosen])

    def ranks(self) -> Ints:
        """Each group's place among those of its patient."""
        return np.arange(len(self.patient)) - np.searchsorted(self.patient, self.patient)


def explain(model: RiskModel, histories: Histories, risks: Risks) -> list[Explanation | None]:
    """An explanation of each patient's row of `risks`, or None where the risk is withheld."""
    rescorer = _Rescorer(model, histories, risks)
    owner, codes = rescorer.owner, rescorer.known.codes
    category = model.categories[codes & ROW_MASK].astype(np.int64)
    categories, category_effects = rescorer.strongest_first(_group(owner, category), category)

    leaders = categories.take(categories.ranks() < LEADING_CATEGORIES)
    leads = np.zeros((len(histories), len(CATEGORIES)), np.bool_)
    leads[leaders.patient, leaders.label] = True
    leading_rows = leads[owner, category]
    candidates = _group(owner[leading_rows], codes[leading_rows])
    candidates = candidates.take(np.lexsort((-candidates.size, candidates.patient)))
    common = candidates.ranks() < MAX_CODES
    rescored, code_effects = rescorer.strongest_first(candidates.take(common), codes)
    passed_over = np.bincount(candidates.patient[~common], minlength=len(histories)).tolist()

    horizon = model.horizons[0]
    found = [
        Explanation(horizon_years=horizon, categories=[], codes=[], codes_not_rescored=count, note=NOTE)
        for count in passed_over
    ]
    for patient, place, effect in _entries(categories, category_effects):
        name = CATEGORIES[place]
        found[patient]["categories"].append(
            {"category": name, "description": CATEGORY_TITLES[name], **effect}
        )
    for patient, code, effect in _entries(rescored, code_effects):
        found[patient]["codes"].append(
            {
                "code": dotted(code),
                "system": system_of(code),
                "category": CATEGORIES[model.categories[code & ROW_MASK]],
                "description": describe(code),
                **effect,
            }
        )
    return [None if withheld else each for withheld, each in zip(risks.status.tolist(), found, strict=True)]


def _entries(groups: _Groups, effects: Floats) -> Iterator[tuple[int, int, Effect]]:
    rows = zip(*(column.tolist() for column in (*groups, *effects.T)), strict=True)
    for patient, label, count, change, score, probability in rows:
        effect = Effect(count=count, effect=change, score_without=score)
        if not math.isnan(probability):
            effect["probability_without"] = probability
        yield patient, label, effect


def _group(owner: Ints, labels: Ints) -> _Groups:
    order = np.lexsort((labels, owner))
    owner, labels = owner[order], labels[order]
    starts = np.flatnonzero(np.diff(owner, prepend=-1) | np.diff(labels, prepend=-1))
    return _Groups(owner[starts], labels[starts], np.diff(starts, append=len(owner)))


class _Rescorer:
    def __init__(self, model: RiskModel, histories: Histories, risks: Risks) -> None:
        self._model = model
        diagnoses, as_of = histories.diagnoses, histories.patients.as_of
        owner = np.repeat(np.arange(len(histories)), np.diff(diagnoses.offsets))
        read = (diagnoses.days <= as_of[owner]) & (risks.checked.reason[owner] == 0)
        self.owner = owner[read]
        offsets = np.searchsorted(self.owner, np.arange(len(histories) + 1))
        self.known = Events(offsets, diagnoses.days[read], diagnoses.codes[read])
        # The patient was observed all the same, so the weeks that a removal empties count as healthy.
        since = risks.checked.observed_since.astype(np.int32)
        self._patients = histories.patients._replace(observation_start=since, observation_end=as_of)
        self._risk = self._headline(risks)

    def strongest_first(self, groups: _Groups, labels: Ints) -> tuple[_Groups, Floats]:
        """The groups reordered, each with its effect and the score and probability without it.

        `labels` has an entry for each row of `known`.
        """
        effects = np.empty((len(groups.patient), 3))
        batch = np.cumsum(np.diff(self.known.offsets)[groups.patient]) // BATCH_ROWS
        for first, stop in pairwise([*np.flatnonzero(np.diff(batch, prepend=-1)).tolist(), len(batch)]):
            some = groups.take(slice(first, stop))
            reduced = self._without(some, labels)
            risks = self._model.risks(reduced, np.arange(len(reduced)), reduced.patients.as_of)
            effects[first:stop, 0] = self._risk[some.patient] - self._headline(risks)
            effects[first:stop, 1], effects[first:stop, 2] = risks.score[:, 0], risks.probability[:, 0]
        order = np.lexsort((-np.abs(effects[:, 0]), groups.patient))
        return groups.take(order), effects[order]

    def _headline(self, risks: Risks) -> Floats:
        return (risks.probability if self._model.horizons[0] else risks.score)[:, 0]

    def _without(self, groups: _Groups, labels: Ints) -> Histories:
        """A copy of each group's patient, without the group."""
        known, copies = self.known, len(groups.patient)
        starts = known.offsets[groups.patient]
        lengths = known.offsets[groups.patient + 1] - starts
        ends = np.cumsum(lengths)
        rows = np.repeat(starts - (ends - lengths), lengths) + np.arange(ends[-1])
        rows = rows[labels[rows] != np.repeat(groups.label, lengths)]
        offsets = np.concatenate(([0], ends - np.cumsum(groups.size)))
        none = Events(np.zeros(copies + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.int64))
        return Histories(
            ids=[""] * copies,
            positions=groups.patient,
            patients=Patients(*(column[groups.patient] for column in self._patients)),
            diagnoses=Events(offsets, known.days[rows], known.codes[rows]),
            left_out=none,
            drugs=none,
            drug_names=(),
            invalid={},
        )
