"""A whole risk model: who gets a risk, which ensemble gives it, and what its score means.

It estimates P(first target code within H years, before death or a competing diagnosis | record up to as_of).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.icd.targets import Target
from zcor.models.records.histories import Histories
from zcor.models.risk import calibration as figure
from zcor.models.risk.calibration import Calibration, interpret
from zcor.models.risk.eligibility import STATUS_OF_REASON, Checked, Eligibility
from zcor.models.risk.ensemble import Ensemble, Others
from zcor.models.risk.features.layout import CATEGORY_COUNT
from zcor.models.risk.features.terms import Vocabulary
from zcor.models.risk.features.windows import open_windows
from zcor.models.risk.study import Study

CHUNK_ROWS = 512
"""Their features fit in the processor's cache."""


class Risks(NamedTuple):
    """One row for each (patient, date). A figure is [rows, horizons], and NaN where a risk is withheld."""

    checked: Checked
    figures: Floats
    """[rows, horizons, `FIGURES`]"""
    defects: Floats
    """[rows, categories], for the first horizon."""

    @property
    def status(self) -> Ints:
        """Places in `STATUSES`; 0 is scored."""
        return STATUS_OF_REASON[self.checked.reason]

    @property
    def score(self) -> Floats:
        return self.figures[..., figure.SCORE]

    @property
    def probability(self) -> Floats:
        return self.figures[..., figure.PROBABILITY]

    @property
    def flagged(self) -> Bools:
        return self.figures[..., figure.THRESHOLD_RATIO] > 1


class Drivers(NamedTuple):
    """What an explanation may name."""

    directions: Ints
    """For each term: 1 if it raised the hazard in training, -1 if it lowered it, 0 if that is in doubt."""
    typical_age: int
    others: Mapping[str, Ints]
    """For each other kind, [concepts, 2]: the ways in which each may move a risk."""


@dataclass(repr=False)
class RiskModel:
    study: Study
    category_ranges: dict[str, Any]
    vocabulary: Vocabulary
    ensembles: Sequence[Ensemble]
    calibration: Calibration
    drivers: Drivers | None = None
    """Format 1 has none."""

    def __post_init__(self) -> None:
        self.eligibility = Eligibility(self.study)
        self.other_kinds = {
            each.concepts.kind: each.concepts for one in self.ensembles for each in one.other_kinds
        }
        self._columns = []
        for ensemble in self.ensembles:
            first = self.horizons.index(ensemble.horizons[0])
            self._columns.append(slice(first, first + len(ensemble.horizons)))

    @property
    def horizons(self) -> tuple[int, ...]:
        return self.study.horizons

    @property
    def target(self) -> Target:
        return self.study.target

    @property
    def categories(self) -> Ints:
        """The category of each row of the code table."""
        return self.vocabulary.categories

    @property
    def is_outdated(self) -> bool:
        """Format 1's default recipe, which learnt long horizons from short records alone."""
        return any(each.hazards is None and each.reads_terms and each.horizons[-1] for each in self.ensembles)

    def risks(self, histories: Histories, patient: Ints, as_of: Ints) -> Risks:
        """The risk of each `patient` (int64 places in `histories`) on each `as_of` (int32 days)."""
        checked = self.eligibility.check(histories, patient, as_of)
        (scored,) = (checked.reason == 0).nonzero()
        log_odds, defects = self.log_odds(histories, patient, as_of, checked.observed_since, scored)
        return Risks(
            checked, interpret(self.calibration, log_odds, histories.patients, patient, as_of), defects
        )

    def log_odds(
        self, histories: Histories, patient: Ints, as_of: Ints, observed_since: Ints, rows: Ints
    ) -> tuple[Floats, Floats]:
        """The ensembles' output and defects for `rows`, whatever their status; NaN for the other rows."""
        log_odds = np.full((len(patient), len(self.horizons)), np.nan)
        defects = np.full((len(patient), CATEGORY_COUNT), np.nan)
        for ensemble, columns in zip(self.ensembles, self._columns, strict=True):
            served = rows
            if len(ensemble.sexes) < len(self.study.sexes):
                served = rows[histories.patients.sex[patient[rows]] == ensemble.sexes[0]]
            known, outputs = ensemble.read_others(
                histories, patient[served], as_of[served], self.study.lookback_days
            )
            for start in range(0, len(served), CHUNK_ROWS):
                chunk = served[part := slice(start, start + CHUNK_ROWS)]
                who, others = patient[chunk], Others(known[part], outputs[part])
                windows = open_windows(
                    histories.diagnoses,
                    who,
                    as_of[chunk],
                    observed_since[chunk],
                    self.study,
                    self.categories,
                )
                log_odds[chunk, columns], found = ensemble.run(windows, histories.patients, who, others)
                if columns.start == 0:
                    defects[chunk] = found
        return log_odds, defects
