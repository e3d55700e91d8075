"""Which codes and other events move the risk beyond chance, so that explanations name no others.

Forward selection in a Poisson regression on whether each was ever recorded, beside age, sex and the amount
of care. A code that merely travels with a selected one is thereby left out.
"""

import numpy as np
from scipy.sparse import csc_array, csr_array, hstack
from scipy.special import ndtri

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.risk.features.events import ABOVE, BELOW, Concepts
from zcor.models.risk.features.terms import TERM_LEVELS, Terms
from zcor.training.risk.examples import Examples
from zcor.training.risk.poisson import Effect, PersonYears, fit_hazard, hazards_at

FALSE_DISCOVERY_RATE = 0.05
MAX_SELECTED = 120
MAX_ROUNDS = 4
NOTABLE_DEVIATION = 0.5
FAMILY_HANDICAP = 0.3
"""In standard errors. Where a code does about as well as its family, its siblings are not named."""
_CATEGORY, _FAMILY, _CODE = map(TERM_LEVELS.index, ("category", "cat3", "cat4"))


def _columns(terms: Terms, count: int, holds: Bools | bool) -> csc_array:
    values = np.ones(len(terms.terms)) * holds
    return csr_array((values, terms.terms, terms.offsets), (len(terms.offsets) - 1, count)).tocsc()


class Selection:
    """Gives the `directions` of `Drivers`, and then its `others`. `time` has one year."""

    def __init__(self, examples: Examples, time: PersonYears) -> None:
        self._examples, self._time, self._patient = examples, time, examples.cohort.rows.patient
        self._inputs = {name: values for name, values in examples.context.items() if values.std() > 0}
        self._expected = self._refit()
        levels = examples.vocabulary.levels
        present, self.directions = _columns(examples.terms, len(levels), True), np.zeros(len(levels), np.int8)
        for wanted in ((_FAMILY, _CODE), (_CATEGORY,)):
            (some,) = np.isin(levels, wanted).nonzero()
            self.directions[some] = self._select(
                present[:, some], FAMILY_HANDICAP * (levels[some] == _FAMILY)
            )

    def of_kind(self, concepts: Concepts) -> Ints:
        terms, valued = self._examples.other_terms(concepts), np.isfinite(concepts.usual[:, 0])
        high, low = (terms.values[:, side] > NOTABLE_DEVIATION for side in (ABOVE, BELOW))
        sides = (np.where(valued[terms.terms], high, True), valued[terms.terms] & low)
        columns = hstack([_columns(terms, len(concepts), side) for side in sides], format="csc")
        found = self._select(columns).reshape(2, -1).T.copy()
        found[valued & found.any(axis=1)] = 1, -1  # A value that matters does so in both directions.
        return found

    def _select(self, candidates: csc_array, handicap: Floats | float = 0.0) -> Ints:
        """For each column of ones and zeros: 1, -1, or 0 where it was not selected."""
        events, directions = self._time.events[:, 0], np.zeros(candidates.shape[1], np.int8)
        for _ in range(MAX_ROUNDS):
            before = len(self._inputs)
            strength = np.abs(_z_scores(candidates, events, self._expected, self._patient))
            for place in np.argsort(handicap - strength, kind="stable")[:MAX_SELECTED]:
                selected = np.count_nonzero(directions)
                needed = -ndtri(FALSE_DISCOVERY_RATE * (selected + 1) / (2 * len(directions)))
                if directions[place] or strength[place] < needed or selected == MAX_SELECTED:
                    continue
                (z,) = _z_scores(column := candidates[:, [place]], events, self._expected, self._patient)
                if abs(z) >= needed:
                    directions[place] = np.sign(z)
                    self._inputs[str(len(self._inputs))] = having = column.toarray()[:, 0]
                    for side in (having == 0, having == 1):
                        self._expected[side] *= (events[side].sum() + 0.5) / (
                            self._expected[side].sum() + 0.5
                        )
            if len(self._inputs) == before:
                break
            self._expected = self._refit()
        return directions

    def _refit(self) -> Floats:
        weights = fit_hazard(
            self._inputs, [Effect(name, np.ones(1), 1.0) for name in self._inputs], self._time
        )
        return (self._time.at_risk * hazards_at(self._inputs, weights))[:, 0]


def _z_scores(present: csc_array, events: Floats, expected: Floats, patient: Ints) -> Floats:
    """The score test of each column. A patient's rows count as one observation."""
    residual, share = events - expected, expected @ present / expected.sum()
    by_patient = csr_array((residual, (patient, np.arange(len(patient)))))
    having, totals = by_patient @ present, by_patient.sum(axis=1)
    observed = having.power(2).sum(axis=0) - 2 * share * (totals @ having) + share**2 * (totals @ totals)
    # A rare code without any case has almost no observed variance, which would make it seem protective.
    variance = np.maximum(observed, share * (1 - share) * (totals @ totals))
    return np.asarray((residual @ present - share * residual.sum()) / np.sqrt(variance + 1e-9))
