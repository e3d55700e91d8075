"""What in a record moves its risk: the history is scored again without each category and code, and younger.

Rescoring makes every figure true of the model, whatever its recipe. A model gives every code some weight, so
only those are named whose effect training could tell from chance. That shows association, not cause.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple, NotRequired, cast

import numpy as np
from typing_extensions import TypedDict

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.icd.categories import CATEGORIES, CATEGORY_TITLES
from zcor.models.icd.codes import ROW_MASK, System, dotted, system_of
from zcor.models.icd.descriptions import describe
from zcor.models.records.histories import DAYS_PER_YEAR, Events, Histories, Patients
from zcor.models.risk.model import RiskModel, Risks

SMALLEST_EFFECT = 0.02
"""As a share of the risk."""
MAX_REASONS = 5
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


class AgeEffect(TypedDict):
    years: int
    compared_with: int
    """The typical age of those whom the model learnt from. "Without" is the same record at that age."""
    effect: float
    score_without: float
    probability_without: NotRequired[float]


class Explanation(TypedDict):
    horizon_years: int
    reasons: list[str]
    """What raises the risk, strongest first, in words."""
    age: NotRequired[AgeEffect]
    categories: list[CategoryEffect]
    codes: list[CodeEffect]
    codes_not_rescored: int
    note: str


class _Groups(NamedTuple):
    """Sets of one patient's diagnoses that share a label: a category, or a code. Sorted by patient."""

    patient: Ints
    label: Ints
    size: Ints
    raises: Bools
    lowers: Bools

    def take(self, chosen: Ints | Bools | slice) -> "_Groups":
        return _Groups._make(column[chosen] for column in self)

    def ranks(self) -> Ints:
        """Each group's place among those of its patient."""
        return np.arange(len(self.patient)) - np.searchsorted(self.patient, self.patient)


def explain(model: RiskModel, histories: Histories, risks: Risks) -> list[Explanation | None]:
    """An explanation of each patient's row of `risks`, or None where the risk is withheld."""
    rescorer = _Rescorer(model, histories, risks)
    owner, codes = rescorer.owner, rescorer.known.codes
    category = model.categories[codes & ROW_MASK].astype(np.int64)
    direction = _directions(model, codes)

    def explained(groups: _Groups, labels: Ints) -> tuple[_Groups, Floats]:
        """Those whose effect is worth saying and goes the way that it did in training, raising ones first."""
        effects = rescorer.without(groups, labels)
        agreed = np.where(effects[:, 0] > 0, groups.raises, groups.lowers)
        kept = agreed & (np.abs(effects[:, 0]) >= SMALLEST_EFFECT * rescorer.risk[groups.patient])
        groups, effects = groups.take(kept), effects[kept]
        order = np.lexsort((-np.abs(effects[:, 0]), effects[:, 0] < 0, groups.patient))
        return groups.take(order), effects[order]

    categories, category_effects = explained(_group(owner, category, direction), category)
    candidates = _group(owner, codes, direction[:, 1:])
    candidates = candidates.take(np.lexsort((-candidates.size, candidates.patient)))
    common = candidates.ranks() < MAX_CODES
    rescored, code_effects = explained(candidates.take(common), codes)
    passed_over = np.bincount(candidates.patient[~common], minlength=len(histories)).tolist()

    found = [
        Explanation(
            horizon_years=model.horizons[0],
            reasons=[],
            categories=[],
            codes=[],
            codes_not_rescored=count,
            note=NOTE,
        )
        for count in passed_over
    ]
    for patient, age in rescorer.ages():
        found[patient]["age"] = age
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
    for each in found:
        each["reasons"] = _reasons(each)
    return [None if withheld else each for withheld, each in zip(risks.status.tolist(), found, strict=True)]


def _reasons(found: Explanation) -> list[str]:
    """Age, codes, and the categories that none of those codes stands for."""
    codes = [each for each in found["codes"] if each["effect"] > 0]
    named = {each["category"] for each in codes}
    reasons = [(each["effect"], f"{each['description']} ({each['code']})") for each in codes]
    reasons += [
        (each["effect"], each["description"]) for each in found["categories"] if each["category"] not in named
    ]
    if "age" in found:
        reasons.append((found["age"]["effect"], f"Age {found['age']['years']}"))
    return [text for effect, text in sorted(reasons, reverse=True)[:MAX_REASONS] if effect > 0]


def _directions(model: RiskModel, codes: Ints) -> Ints:
    """For each code, the directions of its category and of the levels below. Format 1 vouches for all."""
    if model.drivers is None:
        return np.tile([0, 1, -1], (len(codes), 1))
    return np.append(model.drivers.directions, 0).take(model.vocabulary.of_row[codes & ROW_MASK])


def _effect(change: float, score: float, probability: float) -> dict[str, Any]:
    effect = {"effect": change, "score_without": score}
    return effect if math.isnan(probability) else effect | {"probability_without": probability}


def _entries(groups: _Groups, effects: Floats) -> Iterator[tuple[int, int, Effect]]:
    for patient, label, count, effect in zip(
        *(each.tolist() for each in (*groups[:3], effects)), strict=True
    ):
        yield patient, label, cast(Effect, {"count": count, **_effect(*effect)})


def _group(owner: Ints, labels: Ints, directions: Ints) -> _Groups:
    """The groups in which some code has a direction."""
    order = np.lexsort((labels, owner))
    owner, labels, directions = owner[order], labels[order], directions[order]
    first = (np.diff(owner, prepend=-1) | np.diff(labels, prepend=-1)) != 0
    group = first.cumsum() - 1
    raises, lowers = (np.bincount(group, (directions == sign).any(axis=1)) > 0 for sign in (1, -1))
    return _Groups(owner[first], labels[first], np.bincount(group), raises, lowers).take(raises | lowers)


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
        self.risk = self._headline(risks)

    def without(self, groups: _Groups, labels: Ints) -> Floats:
        """Each group's effect, and the score and probability without it. `labels` follows `known`."""
        effects = np.empty((len(groups.patient), 3))
        batch = np.cumsum(np.diff(self.known.offsets)[groups.patient]) // BATCH_ROWS
        for first, stop in pairwise([*np.flatnonzero(np.diff(batch, prepend=-1)).tolist(), len(batch)]):
            some = groups.take(slice(first, stop))
            effects[first:stop] = self._rescore(some.patient, self._reduced(some, labels))
        return effects

    def ages(self) -> Iterator[tuple[int, AgeEffect]]:
        """For each patient whose age raises their risk."""
        if self._model.drivers is None:
            return
        typical, (_, birth, *_, as_of) = self._model.drivers.typical_age, self._patients
        years = ((as_of - birth + 1) / DAYS_PER_YEAR).astype(int)
        (older,) = np.nonzero((years > typical) & ~np.isnan(self.risk))
        if not len(older):
            return
        younger = self._copies(older, self.known.take(older))
        younger.patients.birth[:] = as_of[older] - round((typical + 0.5) * DAYS_PER_YEAR)
        for patient, effect in zip(older.tolist(), self._rescore(older, younger).tolist(), strict=True):
            if effect[0] >= SMALLEST_EFFECT * self.risk[patient]:
                age = {"years": int(years[patient]), "compared_with": typical, **_effect(*effect)}
                yield patient, cast(AgeEffect, age)

    def _rescore(self, patient: Ints, changed: Histories) -> Floats:
        risks = self._model.risks(changed, np.arange(len(changed)), changed.patients.as_of)
        change = self.risk[patient] - self._headline(risks)
        return np.column_stack([change, risks.score[:, 0], risks.probability[:, 0]])

    def _headline(self, risks: Risks) -> Floats:
        return (risks.probability if self._model.horizons[0] else risks.score)[:, 0]

    def _reduced(self, groups: _Groups, labels: Ints) -> Histories:
        """A copy of each group's patient, without the group."""
        known = self.known
        starts = known.offsets[groups.patient]
        lengths = known.offsets[groups.patient + 1] - starts
        ends = np.cumsum(lengths)
        rows = np.repeat(starts - (ends - lengths), lengths) + np.arange(ends[-1])
        rows = rows[labels[rows] != np.repeat(groups.label, lengths)]
        offsets = np.concatenate(([0], ends - np.cumsum(groups.size)))
        return self._copies(groups.patient, Events(offsets, known.days[rows], known.codes[rows]))

    def _copies(self, patient: Ints, diagnoses: Events) -> Histories:
        copies = len(patient)
        none = Events(np.zeros(copies + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.int64))
        return Histories(
            ids=[""] * copies,
            positions=patient,
            patients=Patients(*(column[patient] for column in self._patients)),
            diagnoses=diagnoses,
            left_out=none,
            invalid={},
        )
