"""The classes of words in `data/words.toml`, and the class of each token of a note."""

from collections.abc import Mapping

import numpy as np

from zcor.models.compiled import Ints, step
from zcor.models.notes.patterns import expand
from zcor.models.notes.phrases import Phrases, extend, find_phrases
from zcor.models.notes.tokens import NUMBER, Tokens

_KINDS = "negation doubt prospect condition past person present agent verb link list break mark thing filler"
NEGATION, DOUBT, PROSPECT, CONDITION, PAST, PERSON, PRESENT, AGENT = range(8)
VERB, LINK, LIST, BREAK, MARK, THING, FILLER, EDGE, INSIDE = range(8, 17)
"""Kinds up to `PRESENT` are cues. `EDGE` is the end of a sentence, and `INSIDE` a phrase's later token."""

COLUMNS = 8
KIND, CLASS, SPELLING, GENDER, SUBJECT, HEADING, DISTANCE, SINCE = range(COLUMNS)
"""Of a note's table of words. The last four are filled in by `subjects` and `headings`."""

Words = Mapping[str, Mapping[str, str]]


def classes(kind: int, names: str) -> tuple[int, ...]:
    """Their numbers, which end in the four bits of the kind and depend on nothing else in the lexicon."""
    return tuple(int.from_bytes(name.encode()) % 1_000_000_007 * 16 + kind for name in names.split())


UNLISTED, NUMERAL = classes(THING, "unlisted numeral")
OTHERS = classes(PERSON, "relative contact")


class Lexicon:
    def __init__(self, words: Words) -> None:
        genders = {name: expand(patterns, {}) for name, patterns in words["genders"].items()}
        lists = {name: "|".join(members) for name, members in genders.items()}
        gender = dict.fromkeys([*genders["male"], "he"], 1) | dict.fromkeys([*genders["female"], "she"], 2)
        phrases, rows = [], []
        for kind, title in enumerate(_KINDS.split()):
            for name, patterns in words[title].items():
                for phrase in expand(patterns, lists):
                    phrases.append(phrase)
                    rows.append((kind, *classes(kind, name), gender.get(phrase, 0)))
        self.phrases = Phrases(phrases, range(len(phrases)))
        self.rows = np.array(rows, np.int64)


@step
def read_words(tokens: Tokens, begins: Ints, phrases: Ints, rows: Ints, words: Ints) -> None:
    """Fill in a row of `words` for each token. A listed phrase is one word, at its first token."""
    for at in range(len(begins)):
        words[at, KIND], words[at, GENDER], words[at, SPELLING] = THING, 0, tokens.keys[at]
        words[at, CLASS] = NUMERAL if tokens.shapes[at] & NUMBER else UNLISTED
    found = np.empty((3, len(begins)), np.int64)
    for match in range(find_phrases(phrases, tokens, begins, found)):
        first, row = found[0, match], found[2, match]
        words[first, KIND], words[first, CLASS] = rows[row, 0], rows[row, 1]
        words[first, GENDER] = rows[row, 2]
        for at in range(first + 1, found[1, match] + 1):
            words[at, KIND] = words[at, CLASS] = INSIDE
            words[first, SPELLING] = extend(words[first, SPELLING], tokens.keys[at])
