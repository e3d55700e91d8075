"""Which codes and categories move the risk by more than chance would, so that explanations name no others.

Forward selection in a Poisson regression on whether each was ever recorded, beside age, sex and the amount
of care. A code that merely travels with a selected one is thereby left out.
"""

import numpy as np
from scipy.sparse import csc_array, csr_array
from scipy.special import ndtri

from zcor.models.compiled import Floats, Ints
from zcor.models.risk.features.terms import TERM_LEVELS
from zcor.training.risk.examples import Examples
from zcor.training.risk.poisson import Effect, PersonYears, fit_hazard, hazards_at

FALSE_DISCOVERY_RATE = 0.05
MAX_SELECTED = 120
MAX_ROUNDS = 4
FAMILY_HANDICAP = 0.3
"""In standard errors. Where a code does about as well as its family, its siblings are not named."""
_CATEGORY, _FAMILY, _CODE = map(TERM_LEVELS.index, ("category", "cat3", "cat4"))


def find_directions(examples: Examples, time: PersonYears) -> Ints:
    """For each term: 1, -1, or 0 where it was not selected. `time` has one year."""
    offsets, terms, _ = examples.terms
    levels, patient = examples.vocabulary.levels, examples.cohort.rows.patient
    present = csr_array((np.ones(len(terms)), terms, offsets), (len(patient), len(levels))).tocsc()
    inputs = {name: values for name, values in examples.context.items() if values.std() > 0}
    events, directions = time.events[:, 0], np.zeros(len(levels), np.int8)

    def refit() -> Floats:
        weights = fit_hazard(inputs, [Effect(name, np.ones(1), 1.0) for name in inputs], time)
        return (time.at_risk * hazards_at(inputs, weights))[:, 0]

    expected = refit()
    for wanted in ((_FAMILY, _CODE), (_CATEGORY,)):
        candidates = np.flatnonzero(np.isin(levels, wanted))
        for _ in range(MAX_ROUNDS):
            before = len(inputs)
            strength = np.abs(_z_scores(present[:, candidates], events, expected, patient))
            order = np.argsort(FAMILY_HANDICAP * (levels[candidates] == _FAMILY) - strength, kind="stable")
            for place in order[:MAX_SELECTED]:
                selected, term = np.count_nonzero(directions), candidates[place]
                needed = -ndtri(FALSE_DISCOVERY_RATE * (selected + 1) / (2 * len(candidates) + 2 * selected))
                if directions[term] or strength[place] < needed or selected == MAX_SELECTED:
                    continue
                (z,) = _z_scores(column := present[:, [term]], events, expected, patient)
                if abs(z) >= needed:
                    directions[term], inputs[f"term {term}"] = np.sign(z), column.toarray()[:, 0]
                    for side in (inputs[f"term {term}"] == value for value in (0, 1)):
                        expected[side] *= (events[side].sum() + 0.5) / (expected[side].sum() + 0.5)
            if len(inputs) == before:
                break
            expected = refit()
    return directions


def _z_scores(present: csc_array, events: Floats, expected: Floats, patient: Ints) -> Floats:
    """The score test of each column. A patient's rows count as one observation."""
    residual, share = events - expected, expected @ present / expected.sum()
    by_patient = csr_array((residual, (patient, np.arange(len(patient)))))
    having, totals = by_patient @ present, by_patient.sum(axis=1)
    observed = having.power(2).sum(axis=0) - 2 * share * (totals @ having) + share**2 * (totals @ totals)
    # A rare code without any case has almost no observed variance, which would make it seem protective.
    variance = np.maximum(observed, share * (1 - share) * (totals @ totals))
    return np.asarray((residual @ present - share * residual.sum()) / np.sqrt(variance + 1e-9))
