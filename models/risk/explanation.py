"""What in a record moves its risk: the history is scored again without each category and code, and younger.

Rescoring makes every figure true of the model, whatever its recipe. A model gives every code some weight, so
only those are named whose effect training could tell from chance. That shows association, not cause.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, NotRequired, cast

import numpy as np
from typing_extensions import TypedDict

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.icd.categories import CATEGORIES, CATEGORY_TITLES
from zcor.models.icd.codes import ROW_MASK, System, dotted, system_of
from zcor.models.icd.descriptions import describe
from zcor.models.records.histories import DAYS_PER_YEAR, NO_DATE, Histories
from zcor.models.risk.model import RiskModel, Risks
from zcor.models.risk.rescoring import Rescorer

SMALLEST_EFFECT = 0.02
"""As a share of the risk."""
MAX_REASONS = 5
MAX_CODES = 200
"""Rescored for one patient, commonest first. It keeps the time linear in the length of a history."""

NOTE = (
    "Each figure is the model's answer for the same record without those entries. "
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


class EventEffect(Effect):
    kind: str
    name: str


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
    events: NotRequired[list[EventEffect]]
    """Of the other kinds that the model reads."""
    codes_not_rescored: int
    note: str


class _Groups(NamedTuple):
    """Sets of one patient's events that share a label, such as a category. Sorted by patient."""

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
    rescorer, codes = Rescorer(model, histories, risks), histories.diagnoses.codes
    passed_over = np.zeros(len(histories), np.int64)

    def explained(kind: str | None, labels: Ints, directions: Ints) -> Iterator[tuple[int, int, Effect]]:
        """Those whose effect is worth saying and goes the way that it did in training, raising ones first."""
        rows, owner = rescorer.read_rows(kind)
        groups = _group(owner, labels[rows], directions[rows])
        groups = groups.take(np.lexsort((-groups.size, groups.patient)))
        common = groups.ranks() < MAX_CODES
        np.add.at(passed_over, groups.patient[~common], 1)
        groups = groups.take(common)
        effects = rescorer.without(kind, labels, groups.patient, groups.label)
        agreed = np.where(effects[:, 0] > 0, groups.raises, groups.lowers)
        kept = agreed & (np.abs(effects[:, 0]) >= SMALLEST_EFFECT * rescorer.risk[groups.patient])
        groups, effects = groups.take(kept), effects[kept]
        order = np.lexsort((-np.abs(effects[:, 0]), effects[:, 0] < 0, groups.patient))
        return _entries(groups.take(order), effects[order])

    found = [
        Explanation(
            horizon_years=model.horizons[0],
            reasons=[],
            categories=[],
            codes=[],
            codes_not_rescored=0,
            note=NOTE,
        )
        for _ in range(len(histories))
    ]
    for patient, age in _ages(model, histories, rescorer):
        found[patient]["age"] = age
    directions = _directions(model, codes)
    for patient, place, effect in explained(
        None, model.categories[codes & ROW_MASK].astype(np.int64), directions
    ):
        name = CATEGORIES[place]
        found[patient]["categories"].append(
            {"category": name, "description": CATEGORY_TITLES[name], **effect}
        )
    for patient, code, effect in explained(None, codes, directions[:, 1:]):
        found[patient]["codes"].append(
            {
                "code": dotted(code),
                "system": system_of(code),
                "category": CATEGORIES[model.categories[code & ROW_MASK]],
                "description": describe(code),
                **effect,
            }
        )
    for kind, concepts in model.other_kinds.items():
        if model.drivers and (named := histories.others.get(kind)) is not None:
            labels = np.where(named.events.days == NO_DATE, -1, concepts.of_names(named)[named.events.codes])
            directions = np.vstack([model.drivers.others[kind], [0, 0]])[labels]
            for patient, place, effect in explained(kind, labels, directions):
                found[patient].setdefault("events", []).append(
                    {"kind": kind, "name": concepts.names[place], **effect}
                )
    for each, count in zip(found, passed_over.tolist(), strict=True):
        each["reasons"], each["codes_not_rescored"] = _reasons(each), count
    return [None if withheld else each for withheld, each in zip(risks.status.tolist(), found, strict=True)]


def _reasons(found: Explanation) -> list[str]:
    """Age, codes, other events, and the categories that none of those codes stands for."""
    codes = [each for each in found["codes"] if each["effect"] > 0]
    named = {each["category"] for each in codes}
    reasons = [(each["effect"], f"{each['description']} ({each['code']})") for each in codes]
    reasons += [
        (each["effect"], each["description"]) for each in found["categories"] if each["category"] not in named
    ]
    reasons += [
        (each["effect"], f"{each['kind'].capitalize()[:-1]}: {each['name']}")
        for each in found.get("events", [])
    ]
    if "age" in found:
        reasons.append((found["age"]["effect"], f"Age {found['age']['years']}"))
    return [text for effect, text in sorted(reasons, reverse=True)[:MAX_REASONS] if effect > 0]


def _directions(model: RiskModel, codes: Ints) -> Ints:
    """For each code, the directions of its category and of the levels below. Format 1 vouches for all."""
    if model.drivers is None:
        return np.tile([0, 1, -1], (len(codes), 1))
    return np.asarray(np.append(model.drivers.directions, 0)[model.vocabulary.of_row[codes & ROW_MASK]])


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


def _ages(model: RiskModel, histories: Histories, rescorer: Rescorer) -> Iterator[tuple[int, AgeEffect]]:
    """For each patient whose age raises their risk."""
    if model.drivers is None:
        return
    typical, birth, as_of = model.drivers.typical_age, histories.patients.birth, histories.patients.as_of
    years = ((as_of - birth + 1) / DAYS_PER_YEAR).astype(int)
    (older,) = np.nonzero((years > typical) & ~np.isnan(rescorer.risk))
    effects = rescorer.born_on(older, as_of[older] - round((typical + 0.5) * DAYS_PER_YEAR))
    for patient, effect in zip(older.tolist(), effects.tolist(), strict=True):
        if effect[0] >= SMALLEST_EFFECT * rescorer.risk[patient]:
            age = {"years": int(years[patient]), "compared_with": typical, **_effect(*effect)}
            yield patient, cast(AgeEffect, age)
