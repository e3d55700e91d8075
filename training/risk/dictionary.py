"""The terms that a model may know, and their p-scores."""

import numpy as np

from zcor.models.compiled import Bools, Floats, Ints, kernel
from zcor.models.icd.codes import ROW_MASK
from zcor.models.risk.features.terms import Vocabulary, term_keys
from zcor.models.risk.features.windows import Windows
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.cohorts.cohort import Cohort

PRIOR_COUNT = 10.0
"""A term's p-score is its family's until about this many of its codes would be expected among the cases."""


def build_vocabulary(cohort: Cohort, categories: Ints) -> Vocabulary:
    """Every term that enough of these patients had on an index date for it to identify none of them."""
    by_level = [np.unique(keys) for keys in term_keys(categories).T]
    levels = np.repeat(np.arange(len(by_level), dtype=np.int8), list(map(len, by_level)))
    every = Vocabulary(levels, np.concatenate(by_level), categories)
    offsets, days, codes = cohort.histories.diagnoses
    patient, latest = np.arange(len(offsets) - 1), cohort.latest_index_dates
    known = np.diff(np.append(0, np.cumsum(days <= np.repeat(latest, np.diff(offsets))))[offsets])
    first = offsets[:-1]
    counts = _count(codes, first, first + known, patient, np.ones(len(patient)), every.of_row, len(every))
    common = counts[0] >= MIN_PATIENTS
    return Vocabulary(every.levels[common], every.keys[common], categories)


def fit_p_scores(
    windows: Windows, patient: Ints, case: Bools, weight: Floats, vocabulary: Vocabulary
) -> Floats:
    """Each term's share of the cases' codes over its share of the controls', smoothed towards its family."""

    def count(weights: Floats) -> Floats:
        of_row = vocabulary.of_row
        return _count(windows.codes, windows.first, windows.stop, patient, weights, of_row, len(vocabulary))

    # A patient with several index dates is still one patient's worth of evidence.
    case_weight = weight * case * len(np.unique(patient[case])) / max(float(weight @ case), 1e-12)
    (patients, in_cases), (_, in_controls) = count(case_weight), count(weight * ~case)
    categories = vocabulary.levels == 0  # Each code is in exactly one.
    expected = in_controls * in_cases[categories].sum() / max(in_controls[categories].sum(), 1e-12)

    p_scores = np.full(len(vocabulary), np.nan)
    family = np.ones(len(vocabulary.of_row))
    for level, terms in enumerate(vocabulary.of_row.T):
        rows = np.flatnonzero(terms >= 0)
        rows = rows[patients[terms[rows]] >= MIN_PATIENTS]
        known = terms[rows]
        p_scores[known] = (in_cases[known] + PRIOR_COUNT * family[rows]) / (expected[known] + PRIOR_COUNT)
        if level:  # The 45 categories cut across the hierarchy, so they are nobody's family.
            family[rows] = p_scores[known]
    return p_scores


@kernel
def _count(
    codes: Ints, first: Ints, stop: Ints, patient: Ints, weight: Floats, of_row: Ints, terms: int
) -> Floats:
    """For each term, how many patients have it in these stretches of `codes`, and its weighted count."""
    counts = np.zeros((2, terms))
    counted = np.zeros(terms, np.int64)
    for i in range(len(patient)):
        for row in range(first[i], stop[i]):
            for term in of_row[codes[row] & ROW_MASK]:
                if term >= 0:
                    counts[0, term] += counted[term] != patient[i] + 1
                    counts[1, term] += weight[i]
                    counted[term] = patient[i] + 1
    return counts
