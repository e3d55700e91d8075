"""One note, read once: its tokens, its sentences and the scopes of its cues."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Ints
from zcor.models.errors import LimitError
from zcor.models.notes.assertions import classify, find_scopes
from zcor.models.notes.phrases import Phrases
from zcor.models.notes.sentences import split_sentences
from zcor.models.notes.tokens import WORD, tokenise

MAX_TOKENS, MAX_MENTIONS = 2_000_000, 100_000
"""Of a note, and of a stay's notes together. Memory grows with these, and not with characters."""

PASSAGE_MARGIN = 200
"""A passage is a sentence, cut to about this many characters on each side of what it shows."""


class Mentions(NamedTuple):
    starts: Ints
    """In characters, like `ends`."""
    ends: Ints
    concepts: Ints
    """The value of the phrase, or -1."""
    assertions: Ints
    """Places in `ASSERTIONS`."""

    def rows(self) -> Iterator[tuple[int, int, int, int]]:
        starts, ends, concepts, assertions = self
        return zip(starts.tolist(), ends.tolist(), concepts.tolist(), assertions.tolist(), strict=True)


def check_size(tokens: int = 0, mentions: int = 0) -> None:
    if tokens > MAX_TOKENS:
        raise LimitError(f"the text has more than {MAX_TOKENS:,} words and punctuation marks")
    if mentions > MAX_MENTIONS:
        raise LimitError(f"the text has more than {MAX_MENTIONS:,} mentions")


class Document:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = tokenise(text)
        check_size(tokens=len(self.tokens.keys))
        self.begins = split_sentences(self.tokens)
        self._scopes = find_scopes(self.tokens, self.begins)

    def find(self, phrases: Phrases) -> Mentions:
        firsts, lasts, values = phrases.find(self.tokens, self.begins)
        check_size(mentions=len(firsts))
        assertions = classify(self._scopes, firsts, lasts)
        return Mentions(self.tokens.starts[firsts], self.tokens.ends[lasts], values, assertions)

    def classify(self, spans: Sequence[tuple[int, int]], phrases: Phrases) -> Mentions:
        """Exactly these spans, each read as the words it touches. One that touches none is present."""
        starts, ends = np.array(spans, np.int64).reshape(-1, 2).T
        words = np.flatnonzero(self.tokens.shapes & WORD)
        first_words = np.searchsorted(self.tokens.ends[words], starts, "right")
        last_words = np.searchsorted(self.tokens.starts[words], ends) - 1
        touching = first_words <= last_words
        firsts, lasts = words[first_words[touching]], words[last_words[touching]]
        concepts, assertions = np.full(len(starts), -1), np.zeros(len(starts), np.int64)
        concepts[touching] = phrases.values_of(self.tokens, firsts, lasts)
        assertions[touching] = classify(self._scopes, firsts, lasts)
        return Mentions(starts, ends, concepts, assertions)

    def passage(self, start: int, end: int) -> tuple[int, int]:
        """The sentence around a span."""
        starts, ends = self.tokens.starts, self.tokens.ends
        sentence = self._sentences.searchsorted(starts.searchsorted(start), "right")
        first = max(self._sentences[sentence - 1], starts.searchsorted(start - PASSAGE_MARGIN))
        last = min(self._sentences[sentence], ends.searchsorted(end + PASSAGE_MARGIN, "right")) - 1
        return int(starts[first]), max(int(ends[last]), end)

    @cached_property
    def _sentences(self) -> Ints:
        return np.append(np.flatnonzero(self.begins), len(self.begins))
