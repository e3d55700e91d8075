"""The first stage: the automata and p-scores, and the features that they give every row."""

import numpy as np

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.pfsa.automaton import Automaton
from zcor.models.pfsa.bank import ALPHABET_SIZE, OTHER_CATEGORY, THIS_CATEGORY
from zcor.models.pfsa.sequences import Sequences
from zcor.models.risk.features.extractor import NAMES, Extractor
from zcor.models.risk.features.layout import CATEGORY_COUNT
from zcor.models.risk.features.windows import Windows
from zcor.models.risk.model import CHUNK_ROWS
from zcor.training.cohorts.splits import FOLDS
from zcor.training.genesess import infer, refit
from zcor.training.risk.dictionary import fit_p_scores
from zcor.training.risk.examples import Examples
from zcor.training.threads import in_threads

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

    def fill(fold: int) -> None:
        rows = np.flatnonzero(examples.fold == fold)
        fitted = (
            _fit(examples, case, weight * (examples.fold != fold), seed, extractor)
            if cross_fit
            else extractor
        )
        for some in np.array_split(rows, len(rows) // CHUNK_ROWS + 1):
            features[some] = fitted.features(
                examples.windows(some), cohort.histories.patients, cohort.rows.patient[some]
            )

    in_threads(fill, range(FOLDS))
    return extractor, features


def _fit(examples: Examples, case: Bools, weight: Floats, seed: int, like: Extractor | None) -> Extractor:
    """`like` supplies the cases' states and transitions, and the controls' automata.

    Those are of so many patients that leaving a fold out would only add noise.
    """
    cases = _one_row_each(examples, weight * case, seed)
    if like:
        series = map(WeeklySeries(examples.windows(cases)).of, range(CATEGORY_COUNT))
        refitted = map(refit, like.automata[CATEGORY_COUNT:], series)
        automata = [*like.automata[:CATEGORY_COUNT], *refitted]
    else:
        controls = _one_row_each(examples, weight * ~case, seed)
        automata = [*_infer(examples.windows(controls), seed), *_infer(examples.windows(cases), seed)]
    rows = np.flatnonzero(weight)
    patient = examples.cohort.rows.patient[rows]
    p_scores = fit_p_scores(examples.windows(rows), patient, case[rows], weight[rows], examples.vocabulary)
    return Extractor(automata, p_scores, examples.vocabulary)


def _infer(windows: Windows, seed: int) -> list[Automaton]:
    series = WeeklySeries(windows)
    return in_threads(
        lambda each: infer(series.of(each), ALPHABET_SIZE, seed, MAX_STATES), range(CATEGORY_COUNT)
    )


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
