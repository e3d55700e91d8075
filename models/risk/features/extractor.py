"""The feature matrix: which group sits where, and the fitted parts that two of the groups need."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

import numpy as np

from zcor.models.compiled import Floats, Ints
from zcor.models.pfsa.automaton import Automaton
from zcor.models.pfsa.bank import LONGEST_WORD, Bank
from zcor.models.records.histories import Patients
from zcor.models.risk.features import automata, context, p_scores, sequence
from zcor.models.risk.features.terms import Vocabulary
from zcor.models.risk.features.windows import Windows

GROUPS = {
    "automata": automata.NAMES,
    "p_scores": p_scores.NAMES,
    "rare_scores": p_scores.RARE_NAMES,
    "sequence": sequence.NAMES,
    "context": context.NAMES,
}
PAPER_GROUPS = ("automata", "p_scores", "rare_scores", "sequence")
NAMES = tuple(name for names in GROUPS.values() for name in names)
FIRST_COLUMN = dict(zip(GROUPS, accumulate(map(len, GROUPS.values()), initial=0), strict=False))


class Extractor:
    """The automata and the p-score dictionary: the paper's "hyper-trained" parts."""

    def __init__(self, automata: Sequence[Automaton], p_scores: Floats, vocabulary: Vocabulary) -> None:
        self.automata = automata
        """Each category's control automaton, then each category's positive one."""
        self.p_scores = p_scores
        """For each term of the vocabulary; NaN where too few patients had it."""
        self.vocabulary = vocabulary
        self._bank = Bank.of(automata, LONGEST_WORD)

    @cached_property
    def dictionary(self) -> tuple[Floats, Floats]:
        """The p-score of each row of the code table, from its finest known term, and of each category."""
        vocabulary, scores = self.vocabulary, np.append(self.p_scores, np.nan)
        of_row = np.ones(len(vocabulary.of_row))
        for terms in vocabulary.of_row.T:
            known = scores[terms]
            np.copyto(of_row, known, where=~np.isnan(known))
        of_category = np.ones(len(automata.DEFECT_NAMES))
        categories = vocabulary.levels == 0
        of_category[vocabulary.keys[categories]] = np.nan_to_num(self.p_scores[categories], nan=1)
        return of_row, of_category

    def features(self, windows: Windows, patients: Patients, patient: Ints, spare: int = 0) -> Floats:
        """A column for each of `NAMES`, and `spare` more for the caller."""
        categories, first = self.vocabulary.categories, FIRST_COLUMN
        features = np.empty((len(patient), len(NAMES) + spare), np.float32)
        automata.automata_features(windows, self._bank, features, first["automata"])
        p_scores.p_score_features(windows, categories, *self.dictionary, features, first["p_scores"])
        sequence.sequence_features(windows, categories, features, first["sequence"])
        context.context_features(windows, categories, patients, patient, features, first["context"])
        return features
