"""The trained assertion classifier: a linear model over the features of a mention."""

import io
import json
from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from zcor.models.compiled import Floats, Ints, kernel
from zcor.models.errors import InputError
from zcor.models.notes.assertions import rule_of
from zcor.models.notes.cues import ASSERTIONS
from zcor.models.notes.features import MAX_FEATURES, OUTLINE_SHAPE, describe
from zcor.models.notes.headings import read_headings
from zcor.models.notes.lexicon import COLUMNS, Lexicon, Words, read_words
from zcor.models.notes.patterns import DATA
from zcor.models.notes.subjects import read_subjects
from zcor.models.notes.tokens import Tokens
from zcor.models.records.numbering import ABSENT, Numbering, look_up

SHIPPED = DATA / "assertions.npz"

FORMAT = 1
"""Of the file, and of the features that its hashes stand for."""

HISTORICAL = len(ASSERTIONS)
"""The column of weights after those of the assertions."""

SCALE = 1_000
"""Weights are stored as whole thousandths."""

RULE_START = 600
"""The cue rules' class starts this far ahead, since notes suit them better than the training sentences do."""


class Classifier:
    def __init__(self, stored: bytes) -> None:
        """From what `pack` wrote. The file holds its lexicon, so a later one does not change its answers."""
        try:
            with np.load(io.BytesIO(stored), allow_pickle=False) as arrays:
                about = json.loads(arrays["about"].tobytes())
                features, self.weights = (
                    arrays["features"].astype(np.int64),
                    arrays["weights"].astype(np.int32),
                )
            self.lexicon = Lexicon(about["words"])
            numbering = Numbering()
            numbering.add(features)
            if about["format"] != FORMAT or self.weights.shape != (len(numbering), HISTORICAL + 1):
                raise ValueError
        except (ValueError, KeyError, TypeError, EOFError, BadZipFile):
            raise InputError("this is no assertion classifier from `zcor notes train-assertions`") from None
        self.stored = stored
        self._table = numbering.table(np.arange(len(features)))

    def classify(self, tokens: Tokens, begins: Ints, reached: Ints, firsts: Ints, lasts: Ints) -> Ints:
        """For each run of tokens, its place in `ASSERTIONS` (row 0) and whether it is historical (row 1)."""
        answers = np.empty((2, len(firsts)), np.int64)
        if len(firsts):
            lexicon = self.lexicon.phrases.table, self.lexicon.rows
            _classify(tokens, begins, reached, firsts, lasts, *lexicon, self._table, self.weights, answers)
        return answers


def pack(words: Words, features: Ints, weights: Floats) -> bytes:
    about = np.frombuffer(json.dumps({"format": FORMAT, "words": words}).encode(), np.uint8)
    file = io.BytesIO()
    np.savez_compressed(
        file, about=about, features=features, weights=np.rint(weights * SCALE).astype(np.int16)
    )
    return file.getvalue()


@cache
def load_classifier(path: Path | None) -> Classifier:
    """A site's own, or else the shipped one."""
    path = path or SHIPPED
    try:
        return Classifier(path.read_bytes())
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None


@kernel
def read_context(tokens: Tokens, begins: Ints, phrases: Ints, rows: Ints) -> Ints:
    """A row for each token, with the lexicon's `COLUMNS`."""
    words = np.empty((len(begins), COLUMNS), np.int64)
    read_words(tokens, begins, phrases, rows, words)
    read_subjects(begins, words)
    read_headings(tokens, begins, words)
    return words


@kernel
def features_of(words: Ints, begins: Ints, reached: Ints, first: int, last: int) -> Ints:
    features = np.empty(MAX_FEATURES, np.int64)
    describe(words, begins, reached, first, last, np.empty(OUTLINE_SHAPE, np.int64), features)
    return features[1 : features[0] + 1]


@kernel
def _classify(
    tokens: Tokens,
    begins: Ints,
    reached: Ints,
    firsts: Ints,
    lasts: Ints,
    phrases: Ints,
    rows: Ints,
    table: Ints,
    weights: Ints,
    answers: Ints,
) -> None:
    words, scores = read_context(tokens, begins, phrases, rows), np.empty(HISTORICAL + 1, np.int32)
    for run in range(len(firsts)):
        scores[:] = 0
        scores[rule_of(reached, firsts[run], lasts[run])] = RULE_START
        for feature in features_of(words, begins, reached, firsts[run], lasts[run]):
            row = look_up(table, feature)
            if row != ABSENT:
                for column in range(HISTORICAL + 1):
                    scores[column] += weights[row, column]
        answers[0, run] = np.argmax(scores[:HISTORICAL])
        answers[1, run] = scores[HISTORICAL] > 0
