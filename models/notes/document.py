"""One note, read once: its tokens, its sentences and the scopes of its cues."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Bools, Ints
from zcor.models.errors import LimitError
from zcor.models.notes.assertions import apply_rules, find_scopes
from zcor.models.notes.classifier import Classifier
from zcor.models.notes.markup import plain
from zcor.models.notes.patterns import expand, read_data
from zcor.models.notes.phrases import Phrases
from zcor.models.notes.senses import MAX_LETTERS, has_other_sense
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
    historical: Ints
    """1 or 0."""

    def rows(self) -> Iterator[tuple[int, int, int, int, int]]:
        starts, ends, concepts, assertions, past = self
        return zip(
            starts.tolist(), ends.tolist(), concepts.tolist(), assertions.tolist(), past.tolist(), strict=True
        )


def check_size(tokens: int = 0, mentions: int = 0) -> None:
    if tokens > MAX_TOKENS:
        raise LimitError(f"the text has more than {MAX_TOKENS:,} words and punctuation marks")
    if mentions > MAX_MENTIONS:
        raise LimitError(f"the text has more than {MAX_MENTIONS:,} mentions")


@cache
def _edge_cues() -> list[Phrases]:
    lists = [expand(patterns, {}) for patterns in read_data("spans.toml").values()]
    return [Phrases(phrases, [0] * len(phrases)) for phrases in lists]


class Document:
    def __init__(self, text: str, classifier: Classifier | None) -> None:
        """With no classifier the cue rules decide, as they do for a model that was trained on them."""
        self.text, self.plain, self._classifier = text, plain(text), classifier
        self.tokens = tokenise(self.plain)
        check_size(tokens=len(self.tokens.keys))
        self.begins = split_sentences(self.tokens)

    def find(self, phrases: Phrases) -> Mentions:
        firsts, lasts, values = phrases.find(self.tokens, self.begins)
        check_size(mentions=len(firsts))
        starts, ends = self.tokens.starts[firsts], self.tokens.ends[lasts]
        answers = self._assert(firsts, lasts)
        mentions = Mentions(starts, ends, values, answers[0], answers[1])
        others = [
            place
            for place, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True))
            if end - start <= MAX_LETTERS and has_other_sense(self.plain, start, end)
        ]
        return Mentions(*np.delete(mentions, others, axis=1)) if others else mentions

    def classify(self, spans: Sequence[tuple[int, int]], phrases: Phrases) -> Mentions:
        """Exactly these spans, each read as the words it touches. One that touches none is present."""
        starts, ends = np.array(spans, np.int64).reshape(-1, 2).T
        touching, firsts, lasts = self.words_of(starts, ends)
        concepts, answers = np.full(len(starts), -1), np.zeros((2, len(starts)), np.int64)
        concepts[touching] = phrases.values_of(self.tokens, firsts, lasts)
        answers[:, touching] = self._assert(*self.without_cues(firsts, lasts, concepts[touching] < 0))
        return Mentions(starts, ends, concepts, *answers)

    def words_of(self, starts: Ints, ends: Ints) -> tuple[Bools, Ints, Ints]:
        """Which spans touch a word, and the first and last token of each that does."""
        words = np.flatnonzero(self.tokens.shapes & WORD)
        first_words = np.searchsorted(self.tokens.ends[words], starts, "right")
        last_words = np.searchsorted(self.tokens.starts[words], ends) - 1
        touching = first_words <= last_words
        return touching, words[first_words[touching]], words[last_words[touching]]

    def without_cues(self, firsts: Ints, lasts: Ints, unknown: Bools) -> tuple[Ints, Ints]:
        """A span that is no known term may take in its own cue, as `no nausea` does. This leaves it out."""
        if not unknown.any():
            return firsts, lasts
        leading, trailing = (edge.find(self.tokens, self.begins) for edge in _edge_cues())
        after, before = np.arange(len(self.begins)), np.arange(len(self.begins))
        after[leading.firsts], before[trailing.lasts] = leading.lasts + 1, trailing.firsts - 1
        firsts = np.where(unknown & (after[firsts] <= lasts), after[firsts], firsts)
        return firsts, np.where(unknown & (before[lasts] >= firsts), before[lasts], lasts)

    @cached_property
    def scopes(self) -> Ints:
        return find_scopes(self.tokens, self.begins)

    def _assert(self, firsts: Ints, lasts: Ints) -> Ints:
        if not len(firsts):
            return np.empty((2, 0), np.int64)
        if self._classifier is None:
            return apply_rules(self.scopes, firsts, lasts)
        return self._classifier.classify(self.tokens, self.begins, self.scopes, firsts, lasts)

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
