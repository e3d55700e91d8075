"""The first stage: the automata and p-scores, and the features that they give every row."""

import numpy as np

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.pfsa.automaton import Automaton
from zcor.models.pfsa.bank import ALPHABET_SIZE, OTHER_CATEGORY, THIS_CATEGORY
from zcor.models.pfsa.sequences import Sequences
from zcor.models.risk.features.extractor import NAMES, Extractor
from zcor.models.risk.features.layout import CATEGORY_COUNT
from zcor.models.risk.features.windows import Windows
from zcor.training.cohorts.splits import FOLDS
from zcor.training.genesess import infer, refit
from zcor.training.risk.dictionary import fit_p_scores
from zcor.training.risk.examples import Examples
from zcor.training.risk.threads import in_threads

MAX_SERIES = 20_000
MAX_STATES = 8


def fit_extractor(
    examples: Examples, case: Bools, weight: Floats, cross_fit: bool
) -> tuple[Extractor, Floats]:
    """Fit on the rows with a weight, and give every row's features.

    With `cross_fit`, each fold's features come from probabilities and p-scores estimated without it, since
    later stages learn from the same rows and would otherwise trust them too much.
    """
    cohort, seed = examples.cohort, examples.seed
    extractor, features = (
        _fit(examples, case, weight, seed, None),
        np.empty((len(cohort), len(NAMES)), np.float32),
    )
    for fold in range(FOLDS):
        rows = np.flatnonzero(examples.fold == fold)
        fitted = (
            _fit(examples, case, weight * (examples.fold != fold), seed, extractor)
            if cross_fit
            else extractor
        )
        features[rows] = fitted.features(
            examples.windows(rows), cohort.histories.patients, cohort.rows.patient[rows]
        )
    return extractor, features


def _fit(examples: Examples, case: Bools, weight: Floats, seed: int, like: Extractor | None) -> Extractor:
    """`like` supplies the automata's states and transitions, which then need no search."""
    series = [
        WeeklySeries(examples.windows(_one_row_each(examples, weight * side, seed))) for side in (~case, case)
    ]

    def automaton(place: int) -> Automaton:
        cohort, category = divmod(place, CATEGORY_COUNT)
        sequences = series[cohort].of(category)
        return (
            refit(like.automata[place], sequences)
            if like
            else infer(sequences, ALPHABET_SIZE, seed, MAX_STATES)
        )

    rows = np.flatnonzero(weight)
    patient = examples.cohort.rows.patient[rows]
    p_scores = fit_p_scores(examples.windows(rows), patient, case[rows], weight[rows], examples.vocabulary)
    return Extractor(in_threads(automaton, range(2 * CATEGORY_COUNT)), p_scores, examples.vocabulary)


def _one_row_each(examples: Examples, weight: Floats, seed: int) -> Ints:
    """Independent series for GenESeSS, which takes no weights: at most one a patient, drawn by weight."""
    rows = np.flatnonzero(weight)
    order = rows[np.argsort(np.random.default_rng(seed).exponential(size=len(weight))[rows] / weight[rows])]
    _, firsts = np.unique(examples.cohort.rows.patient[order], return_index=True)
    return np.sort(order[np.sort(firsts)[:MAX_SERIES]])


class WeeklySeries:
    """The windows written out as the three-symbol series of Eq. 1."""

    def __init__(self, windows: Windows) -> None:
        self._offsets = np.concatenate([[0], np.cumsum(windows.length)])
        active = windows.offsets[-1]
        self._places = np.repeat(self._offsets[:-1], np.diff(windows.offsets)) + windows.weeks[:active]
        self._masks = windows.masks[:active]

    def of(self, category: int) -> Sequences:
        symbols = np.zeros(self._offsets[-1], np.uint8)
        symbols[self._places] = np.where(self._masks >> category & 1, THIS_CATEGORY, OTHER_CATEGORY)
        return Sequences(self._offsets, symbols)
