"""Words and punctuation marks, each with its place in the text and a key that ignores case and accents."""

import sys
import unicodedata
from typing import NamedTuple, cast

import numpy as np

from zcor.models.compiled import Ints, inlined_step, kernel

# What a character is. Kinds from _LOWER up make words.
_SPACE, _NEWLINE, _HYPHEN, _MARK, _SILENT, _LOWER, _UPPER, _DIGIT = range(1, 9)

# Bits of a token's shape. The last three describe the space before it.
WORD, CAPITALISED, CAPITALS, NUMBER, TOUCHING, NEW_LINE, NEW_PARAGRAPH = (1 << bit for bit in range(7))

ZERO = cast(int, np.int64(0))
"""Given a plain 0, Numba compiles a step twice: once for that constant, and once for any integer."""

_BASE = 1_099_511_628_211
_APOSTROPHES = "'’ʼ"
_FOLDS = str.maketrans({"æ": "ae", "œ": "oe", "ı": "i", "–": "-", "—": "-", "−": "-", "‐": "-"})


class Tokens(NamedTuple):
    starts: Ints
    """In characters of the text as it was given, like `ends`."""
    ends: Ints
    keys: Ints
    shapes: Ints


def fold(text: str) -> str:
    """The spelling that keys stand for. It may be longer or shorter than `text`."""
    plain = unicodedata.normalize("NFKD", text).casefold().translate(_FOLDS)
    return "".join(character for character in plain if not _is_silent(character))


def _is_silent(character: str) -> bool:
    return character in _APOSTROPHES or unicodedata.category(character) in ("Mn", "Cf")


def _kind(character: str) -> int:
    if _is_silent(character):
        return _SILENT
    if character in "\n\r\v\f\x85\u2028\u2029":
        return _NEWLINE
    if character.isspace() or not character.isprintable():
        return _SPACE
    if character.isalpha() and fold(character).isalpha():
        return _UPPER if character.isupper() else _LOWER
    if character.isnumeric():
        return _DIGIT
    return _HYPHEN if character in "-‐‑" else _MARK


# A row for each code point, filled when it is first met. A key is a polynomial in the folded characters,
# so one character that folds to several ("ß", "ﬁ") or to none is still one multiplication and one addition.
_KIND, _FACTOR, _TERM = range(3)
_CHARACTERS = np.zeros((sys.maxunicode + 1, 3), np.int64)


def _learn(character: str) -> None:
    factor, term = 1, 0
    for folded in fold(character):
        factor, term = factor * _BASE % 2**64, (term * _BASE + ord(folded)) % 2**64
    row = _CHARACTERS[ord(character)]
    row[_FACTOR:] = np.array([factor, term], np.uint64).view(np.int64)
    row[_KIND] = _kind(character)  # Last, since it tells other threads that the row is ready.


for _point in range(128):
    _learn(chr(_point))


def tokenise(text: str) -> Tokens:
    """Split `text`. A hyphen inside a word parts it like a space; `3.5` and `doesn't` are one token each."""
    points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)
    if not text.isascii():
        wide = points[points > 127]
        for point in set(wide[_CHARACTERS[wide, _KIND] == 0].tolist()):
            _learn(chr(point))
    columns = np.empty((4, len(points)), np.int64)
    count = _tokenise(points, _CHARACTERS, columns)
    return Tokens(columns[0, :count], columns[1, :count], columns[2, :count], columns[3, :count])


@kernel
def _tokenise(points: Ints, characters: Ints, columns: Ints) -> int:
    count, at, size = 0, ZERO, len(points)
    space = NEW_LINE | NEW_PARAGRAPH
    while at < size:
        kind = characters[points[at], _KIND]
        end, key, shape = at + 1, characters[points[at], _TERM], 0
        if kind >= _LOWER:
            end, key, shape = _word(points, characters, at)
        elif kind == _NEWLINE:
            if not (points[at] == 13 and end < size and points[end] == 10):  # CR LF is one line break.
                space = NEW_LINE | NEW_PARAGRAPH if space & NEW_LINE else NEW_LINE
        elif kind == _SPACE:
            space &= ~TOUCHING
        elif kind == _HYPHEN:
            after_word = space == TOUCHING and columns[3, count - 1] & WORD
            if not (after_word and end < size and characters[points[end], _KIND] >= _LOWER):
                kind = _MARK
        if kind == _MARK or kind >= _LOWER:
            columns[0, count], columns[1, count], columns[2, count] = at, end, key
            columns[3, count] = shape | space
            count += 1
            space = TOUCHING
        at = end
    return count


@inlined_step
def _word(points: Ints, characters: Ints, start: int) -> tuple[int, int, int]:
    """The end, key and shape of the word that begins at `start`."""
    key, kinds, end = 0, 0, start
    for at in range(start, len(points)):
        point = points[at]
        kind = characters[point, _KIND]
        if kind >= _LOWER:
            kinds |= 1 << kind
            end = at + 1
        elif kind == _SILENT:
            if 0x300 <= point < 0x370:  # An accent belongs to the word; a closing quote does not.
                end = at + 1
        elif not (
            point == 46  # A decimal point.
            and kinds == 1 << _DIGIT
            and at + 1 < len(points)
            and characters[points[at + 1], _KIND] == _DIGIT
        ):
            break
        key = key * characters[point, _FACTOR] + characters[point, _TERM]
    shape = WORD
    if characters[points[start], _KIND] == _UPPER:
        shape |= CAPITALISED if kinds & (1 << _LOWER) else CAPITALISED | CAPITALS
    if kinds & (1 << _DIGIT):
        shape |= NUMBER
    return end, key, shape
