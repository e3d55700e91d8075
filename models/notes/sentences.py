"""Where sentences begin in a note, with its headings, bullets, hard wraps and abbreviations."""

from functools import cache

import numpy as np

from zcor.models.compiled import Ints, inlined_step, kernel, step
from zcor.models.notes.patterns import read_data
from zcor.models.notes.phrases import Phrases, value_of
from zcor.models.notes.tokens import (
    CAPITALISED,
    CAPITALS,
    NEW_LINE,
    NEW_PARAGRAPH,
    NUMBER,
    TOUCHING,
    WORD,
    ZERO,
    Tokens,
)

# Bits for a token that begins a sentence. A label is the `Lungs:` at the start of a line.
SENTENCE, BULLET, LABEL = 1, 2, 4

# A mark's key is its code point.
COLON, FULL_STOP, _QUESTION_MARK, _EXCLAMATION_MARK, _CLOSING_BRACKET = map(ord, ":.?!)")

_LISTS = ("titles", "abbreviations", "unfinished", "continuing", "answers", "bullets")
_TITLE, _ABBREVIATION, _UNFINISHED, _CONTINUING, _ANSWER, _BULLET = range(len(_LISTS))

_LABEL_TOKENS = 6
_FULL_LINE = 45
"""A line of this many characters may have been wrapped by an editor."""


@cache
def _layout_words() -> Phrases:
    lists = read_data("layout.toml")
    words = {word: role for role, name in enumerate(_LISTS) for word in lists[name].split()}
    return Phrases(list(words), list(words.values()))


def split_sentences(tokens: Tokens) -> Ints:
    """For each token, zero or the bits that say how it begins a sentence."""
    begins = np.zeros(len(tokens.keys), np.int64)
    _split(tokens, _layout_words().table, begins.copy(), begins)
    return begins


@kernel
def _split(tokens: Tokens, layout_words: Ints, roles: Ints, begins: Ints) -> None:
    for at in range(len(roles)):
        roles[at] = value_of(layout_words, tokens, at, at)
    line = sentence = ZERO
    for at in range(len(begins)):
        shape, begin = tokens.shapes[at], 0
        if shape & NEW_LINE:
            if _is_bullet(tokens, roles, at):
                begin = SENTENCE | BULLET
            elif _is_label(tokens, at) and (at == 0 or shape & CAPITALISED or roles[at - 1] != _UNFINISHED):
                begin = SENTENCE | LABEL
            elif shape & NEW_PARAGRAPH or not _is_wrapped(tokens, roles, at, line, sentence):
                begin = SENTENCE
            line = at
        if not begin and _follows_full_stop(tokens, roles, at):
            numbered = begins[sentence] & BULLET and at == sentence + 2 and tokens.shapes[sentence] & WORD
            begin = 0 if numbered else SENTENCE
        if begin:
            begins[at], sentence = begin, at


@step
def _is_bullet(tokens: Tokens, roles: Ints, at: int) -> bool:
    """A dash or the like, `1.`, `2)` or `a)`."""
    if roles[at] == _BULLET:
        return True
    if at + 2 >= len(roles) or tokens.ends[at] - tokens.starts[at] > 2 or tokens.shapes[at + 2] & NEW_LINE:
        return False
    mark = tokens.keys[at + 1]
    return bool(mark == _CLOSING_BRACKET or (mark == FULL_STOP and tokens.shapes[at] & NUMBER))


@step
def _is_label(tokens: Tokens, first: int) -> bool:
    for at in range(first + 1, min(first + _LABEL_TOKENS, len(tokens.keys))):
        if tokens.shapes[at] & NEW_LINE or tokens.keys[at] == FULL_STOP:
            break
        if tokens.keys[at] == COLON:
            return not tokens.shapes[at - 1] & NUMBER  # 10:30
    return False


@step
def _is_wrapped(tokens: Tokens, roles: Ints, at: int, line: int, sentence: int) -> bool:
    """Whether the line break before `at` falls inside a sentence."""
    if roles[at - 1] == _UNFINISHED or roles[at - 1] == _CONTINUING or roles[at] == _CONTINUING:
        return True
    if tokens.keys[at - 1] == COLON:
        return bool(roles[at] == _ANSWER)
    shape, full = tokens.shapes[at], tokens.ends[at - 1] - tokens.starts[line] >= _FULL_LINE
    if shape & CAPITALISED:
        return bool(full and shape & CAPITALS)
    # Short lines that all begin in lower case are a list.
    return bool(full or (tokens.shapes[sentence] & CAPITALISED and not tokens.shapes[at - 1] & CAPITALS))


@inlined_step
def _follows_full_stop(tokens: Tokens, roles: Ints, at: int) -> bool:
    if at < 2:
        return False
    mark, shape = tokens.keys[at - 1], tokens.shapes[at]
    if mark == _QUESTION_MARK:  # Not the doubt in `? pneumonia`.
        asked = tokens.shapes[at - 1] & TOUCHING and tokens.shapes[at - 2] & WORD
        return bool(asked and shape & WORD and roles[at] != _ANSWER)
    if mark != FULL_STOP or roles[at - 2] == _TITLE:
        return bool(mark == _EXCLAMATION_MARK)
    letter = (
        tokens.ends[at - 2] - tokens.starts[at - 2] == 1 and tokens.shapes[at - 2] & (WORD | NUMBER) == WORD
    )
    if letter or roles[at - 2] == _ABBREVIATION:
        return bool(shape & (CAPITALISED | CAPITALS) == CAPITALISED or (shape & CAPITALS and not letter))
    return bool(shape & WORD or not shape & TOUCHING)
