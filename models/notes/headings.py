"""The heading that each token stands under, and what has happened since that may have ended its reach."""

from zcor.models.compiled import Ints, step
from zcor.models.notes.lexicon import (
    AGENT,
    CLASS,
    CONDITION,
    DISTANCE,
    DOUBT,
    FILLER,
    HEADING,
    INSIDE,
    KIND,
    NEGATION,
    OTHERS,
    PAST,
    PERSON,
    PRESENT,
    PROSPECT,
    SINCE,
    THING,
    VERB,
    classes,
)
from zcor.models.notes.sentences import BULLET, COLON, FULL_STOP
from zcor.models.notes.tokens import CAPITALS, NEW_LINE, NEW_PARAGRAPH, NUMBER, Tokens

SAME_SENTENCE, FIRST_SENTENCE, SAME_LINE, SAME_BLOCK, AFTER_LINE, AFTER_BLOCK = range(6)

ANSWERED, PROSE, OWN_PROSE = 1, 2, 4
"""Bits of `SINCE`: the heading was answered `none`; an earlier sentence, or this one, is no list item."""

_LABEL_TOKENS = 12
_FAMILY, _NORMAL = *classes(PERSON, "family_history"), *classes(THING, "normal")
_TITLES = (
    _FAMILY,
    *classes(NEGATION, "deny"),
    *classes(DOUBT, "differential"),
    *classes(PROSPECT, "call warn risk vaccine prophylaxis"),
    *classes(CONDITION, "allergy"),
    *classes(PAST, "history past_history"),
    *classes(THING, "section diagnosis test"),
)
_OF_THE_PATIENT = (
    *classes(THING, "test"),
    *classes(AGENT, "patient clinician"),
    *classes(PRESENT, "now change confirmed"),
)


@step
def read_headings(tokens: Tokens, begins: Ints, words: Ints) -> None:
    heading, distance, since, block, bulleted = 0, AFTER_BLOCK, 0, False, False
    first, waiting = 0, False
    while first < len(begins):
        end = first + 1
        while end < len(begins) and not begins[end]:
            end += 1
        shape, bullet = tokens.shapes[first], begins[first] & BULLET != 0
        if waiting:
            distance, block, bulleted = FIRST_SENTENCE, True, bullet
            since = ANSWERED if _says_none(words, first, end) else 0
        elif shape & NEW_PARAGRAPH or (shape & NEW_LINE and bulleted and not bullet):
            distance = AFTER_BLOCK
        elif shape & NEW_LINE:
            distance = max(distance, SAME_BLOCK if block or bullet else AFTER_LINE)
        else:
            distance = max(distance, SAME_LINE)
        prose, label = _is_prose(words, first, end), first
        for at in range(first, end):
            words[at, HEADING], words[at, DISTANCE] = heading, distance
            words[at, SINCE] = since | (OWN_PROSE if prose else 0)
            if tokens.keys[at] == COLON and at and not tokens.shapes[at - 1] & NUMBER:
                heading = _telling_class(words, max(label, at - _LABEL_TOKENS), at)
                distance, block, bulleted, label = SAME_SENTENCE, False, False, at + 1
                since = ANSWERED if _says_none(words, at + 1, min(end, at + _LABEL_TOKENS)) else 0
                prose = _is_prose(words, at + 1, min(end, at + _LABEL_TOKENS))
        waiting = label == end
        if label == first and not bullet and _is_title(tokens, words, first, end):
            heading, waiting = _telling_class(words, first, end), True
        since |= PROSE if prose else 0
        first = end


@step
def _is_title(tokens: Tokens, words: Ints, first: int, end: int) -> bool:
    """A short line of its own with no full stop, such as `PAST MEDICAL HISTORY`."""
    alone = tokens.shapes[first] & NEW_LINE and end < len(words) and tokens.shapes[end] & NEW_LINE
    if not alone or end - first > 5 or tokens.keys[end - 1] == FULL_STOP:
        return False
    last = end - 1
    while last > first and words[last, KIND] == INSIDE:
        last -= 1
    spaced = tokens.shapes[first] & NEW_PARAGRAPH and tokens.shapes[end - 1] & CAPITALS and end - first > 1
    return bool(words[last, CLASS] in _TITLES or spaced or words[first, KIND] == PROSPECT)


@step
def _telling_class(words: Ints, first: int, end: int) -> int:
    """A heading is known by its family history, or else its first cue, or else its last word."""
    telling = 0
    for at in range(first, end):
        word = words[at, CLASS]
        if words[at, KIND] < FILLER and (not telling or telling & 15 > PRESENT or word == _FAMILY):
            telling = word
    return telling


@step
def _says_none(words: Ints, first: int, end: int) -> bool:
    """`none`, `reviewed, not relevant` or the like."""
    for at in range(first, end):
        if words[at, KIND] < FILLER:
            return bool(
                end - first <= 7 and (words[at, KIND] in (NEGATION, DOUBT) or words[at, CLASS] == _NORMAL)
            )
    return False


@step
def _is_prose(words: Ints, first: int, end: int) -> bool:
    """Whether the words are a statement about the patient, where a list would only name things."""
    for at in range(first, end):
        if words[at, KIND] != INSIDE:
            if words[at, CLASS] in OTHERS:
                return False
            if words[at, KIND] == VERB or words[at, CLASS] in _OF_THE_PATIENT:
                return True
    return False
