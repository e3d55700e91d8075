"""The model's figures in each group of patients, and whether it serves a group worse than the others.

Sensitivity and calibration decide that. The share flagged, PPV and AUC differ between groups of different
risk under a perfect model, so they are shown and not tested.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtri

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.records.histories import SEXES, Histories
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.evidence.discrimination import Ranking, at_threshold
from zcor.training.evidence.sample import Estimate, Sample
from zcor.training.reports.numbers import Json, is_small, round_up

Labels = Sequence[str | None] | pl.Series
"""The group of each row."""

SEX, AGE = "sex", "age"
BUILT_IN = (SEX, AGE)
"""Groupings that need no attribute."""
AGE_EDGES = (65, 75, 85)
NOT_RECORDED, SMALLER_GROUPS = "(not recorded)", "(smaller groups)"

FALSE_ALARMS = 0.05
"""The chance of any gap in a report on a model that has none."""
SAME_AGE_YEARS = 2
AGREEMENT = (0.8, 1.25)
"""A ratio between these is too near 1 to matter."""
SENSITIVITY_GAP = 0.05


class Scored(NamedTuple):
    """What a model said of each row of a sample, and the patient's age then."""

    sample: Sample
    score: Floats
    probability: Floats
    """NaN at horizon 0."""
    flagged: Bools
    age: Floats
    age_sex: Floats | None = None
    """The risk by age and sex alone, if it is known."""

    def take(self, rows: Bools | Ints) -> "Scored":
        columns = (None if column is None else column[rows] for column in self[1:])
        return Scored._make([self.sample.take(rows), *columns])


def age_groups(age: Floats, edges: Sequence[int] = AGE_EDGES) -> pl.Series:
    """Labels for the grouping `AGE`. As an enumeration, they are listed from the youngest."""
    between = (f"{low}–{high - 1}" for low, high in pairwise(edges))
    names = [f"<{edges[0]}", *between, f"{edges[-1]}+"]
    return pl.Series(names, dtype=pl.Enum(names)).gather(np.searchsorted(edges, age, "right"))


def labels_of(name: str, histories: Histories, patient: Ints, age: Floats) -> pl.Series:
    """For rows of these patients and ages: their `SEX`, their `AGE` group, or else an attribute."""
    if name == AGE:
        return age_groups(age)
    if name == SEX:
        return pl.Series([*SEXES, None]).gather(histories.patients.sex[patient])
    return pl.Series(histories.attributes.get(name, [None] * len(histories)), dtype=pl.String).gather(patient)


def by_group(scored: Scored, groupings: Mapping[str, Labels], tables: int = 1) -> dict[str, list[Json]]:
    """Each grouping's groups. `tables` is how many such calls, one a horizon say, make up the report."""
    groups = {name: dict(split(scored.sample, labels)) for name, labels in groupings.items()}
    tests = 2 * tables * sum(len(each) for each in groups.values())
    z = -ndtri(FALSE_ALARMS / 2 / max(tests, 1))  # Bonferroni
    at_any_age = _Comparisons(scored, np.zeros(len(scored.age), np.int64), z)
    at_same_age = _Comparisons(scored, (scored.age // SAME_AGE_YEARS).astype(np.int64), z)
    return {
        name: [
            {"group": label, **figures(scored.take(rows))}
            | _judge(scored, rows, at_any_age, at_any_age if name == AGE else at_same_age, name == AGE)
            for label, rows in each.items()
        ]
        for name, each in groups.items()
    }


def split(sample: Sample, labels: Labels, pool: bool = True) -> Iterator[tuple[str, Ints]]:
    """The rows of each group that may be named. The others are pooled, and left out if still too few."""
    label = labels if isinstance(labels, pl.Series) else pl.Series(list(labels), dtype=pl.String)
    groups = (
        pl.DataFrame({"label": label, "patient": sample.patient})
        .with_row_index("row")
        .group_by("label")
        .agg("row", pl.col("patient").n_unique())
        .sort("label", nulls_last=True)
    )
    named = pl.col("patient") >= MIN_PATIENTS
    for name, rows in zip(*groups.filter(named).select("label", "row"), strict=True):
        yield NOT_RECORDED if name is None else str(name), rows.to_numpy()
    pooled = np.concatenate([np.empty(0, np.int64), *groups.filter(~named)["row"].to_numpy()])
    if pool and sample.patients(pooled) >= MIN_PATIENTS:
        yield SMALLER_GROUPS, pooled


def figures(scored: Scored) -> Json:
    """Each is None if it would rest on a few patients."""
    sample, enough = scored.sample, scored.sample.is_enough()
    at = at_threshold(sample, scored.flagged) if enough else None
    calibrated = enough and not np.isnan(scored.probability).any()
    return {
        "patients_rounded_up": round_up(sample.patients(np.ones_like(sample.case))),
        "cases_rounded_up": round_up(sample.patients(sample.case)) if enough else None,
        "median_age": int(sample.quantiles(scored.age, np.array(0.5))),
        "diagnosed": sample.share(sample.case) if enough else None,
        "flagged": sample.share(scored.flagged),
        "sensitivity": at and at["sensitivity"],
        "ppv": at and at["ppv"],
        "observed_over_expected": _observed_over_expected(scored) if calibrated else None,
        **{
            name: Estimate.of(Ranking(sample, score).auc()) if enough else None
            for name, score in (("auc", scored.score), ("age_sex_auc", scored.age_sex))
            if score is not None
        },
    }


def _observed_over_expected(scored: Scored) -> Estimate:
    return Estimate.of(scored.sample.total(scored.sample.case) / scored.sample.total(scored.probability))


class _Contrast(NamedTuple):
    """A rate in a group and in everyone else, at the ages that both have."""

    group: float
    others: float
    difference: Estimate
    beyond_chance: bool
    may_be_shown: bool

    def shown(self) -> Json | None:
        return dict(zip(self._fields[:3], self, strict=False)) if self.may_be_shown else None


class _Rate:
    """Events over exposure among some rows, compared within strata by Mantel and Haenszel's weights."""

    def __init__(
        self, sample: Sample, among: Bools, event: Bools, exposure: Floats, stratum: Ints, z: float
    ) -> None:
        self._among, self._place, self._z = among, among.cumsum() - 1, z
        self._sample, self._event, self._exposure = sample.take(among), event[among], exposure[among]
        strata, self._stratum = np.unique(stratum[among], return_inverse=True)
        self._strata = len(strata)
        self._events, self._exposures = self._totals(np.arange(among.sum()))
        expected = self._exposure * _ratio(self._events, self._exposures)[self._stratum, 0]
        residual = self._sample.weight * (self._event - expected)
        # A patient's rows go together, which makes the variance of their sum this much greater.
        clustering = _ratio((np.bincount(self._sample.patient, residual) ** 2).sum(), residual @ residual)
        self._variance = clustering * np.bincount(self._stratum, residual**2)

    def _totals(self, rows: Ints) -> list[Floats]:
        sample, stratum = self._sample.take(rows), self._stratum[rows]
        return [sample.totals(stratum, self._strata, of[rows]) for of in (self._event, self._exposure)]

    def contrast(self, rows: Ints) -> _Contrast | None:
        """None if the group and the others have too few cases at the same ages, or too few events."""
        rows, inside = self._place[rows[self._among[rows]]], np.zeros_like(self._event)
        inside[rows] = True
        sides, sample = (inside, ~inside), self._sample
        shared = np.all([np.bincount(self._stratum[side], minlength=self._strata) for side in sides], axis=0)
        compared = [side & shared[self._stratum] for side in sides]
        needed = [*(side & sample.case for side in compared), shared[self._stratum] & self._event]
        if min(map(sample.patients, needed)) < MIN_PATIENTS:
            return None
        events, exposures = self._totals(rows)
        part = _ratio(exposures, self._exposures)
        weight = (exposures * (1 - part)).sum(axis=0)
        with np.errstate(invalid="ignore", divide="ignore"):
            own = (events * (1 - part)).sum(axis=0) / weight
            others = ((self._events - events) * part).sum(axis=0) / weight
        # Resamples understate the noise of a group with few events, and the pooled variance that of one
        # with many. The greater is safe on both sides.
        pooled = (part * (1 - part))[:, 0] @ self._variance / weight[0] ** 2
        error = np.sqrt(max(pooled, np.nanvar(own - others)))
        gap, margin = own[0] - others[0], ndtri(0.975) * error
        cells = (
            sample.patients(side & outcome) for side in compared for outcome in (self._event, ~self._event)
        )
        return _Contrast(
            own[0],
            others[0],
            Estimate(gap, gap - margin, gap + margin),
            bool(abs(gap) > self._z * error),
            not any(map(is_small, cells)),
        )


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.asarray(np.divide(above, below, out=np.zeros_like(above, float), where=below > 0))


class _Comparisons:
    def __init__(self, scored: Scored, stratum: Ints, z: float) -> None:
        sample, case = scored.sample, scored.sample.case
        self.sensitivity = _Rate(sample, case, scored.flagged, np.ones(len(case)), stratum, z)
        self.calibration = _Rate(sample, ~np.isnan(scored.probability), case, scored.probability, stratum, z)


def _judge(scored: Scored, rows: Ints, crude: _Comparisons, adjusted: _Comparisons, by_age: bool) -> Json:
    found, fit = adjusted.sensitivity.contrast(rows), adjusted.calibration.contrast(rows)
    gaps = ["sensitivity"] * (not by_age and _finds_fewer(found))
    if fit and fit.beyond_chance and not AGREEMENT[0] * fit.others <= fit.group <= AGREEMENT[1] * fit.others:
        # A group that is only unlike a miscalibrated one is not at fault.
        own = _observed_over_expected(scored.take(rows))
        gaps += ["too_high"] * bool(fit.group < fit.others and own.high < 1)
        gaps += ["too_low"] * bool(fit.group > fit.others and own.low > 1)
    if gaps:
        verdict = "gap"
    elif _finds_fewer(crude.sensitivity.contrast(rows)):
        verdict = "age"
    else:
        verdict = "no_gap" if found else "too_few"
    return {
        "verdict": verdict,
        "gaps": gaps,
        "against_others": {
            "sensitivity": found and found.shown(),
            "observed_over_expected": fit and fit.shown(),
        },
    }


def _finds_fewer(found: _Contrast | None) -> bool:
    if found is None or not found.beyond_chance:
        return False
    return bool(found.group < max(found.others - SENSITIVITY_GAP, AGREEMENT[0] * found.others))
