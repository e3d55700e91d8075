"""What the classifier sees of a mention: hashes of the words, cues, people and heading around it.

The mention's own words are never features, so what is learnt of one concept holds for all. Nothing further
than `WINDOW` tokens away is read, so time is linear in a note's length. A stored classifier holds these
hashes: add templates under new numbers, and change none without a new `classifier.FORMAT`.
"""

from zcor.models.compiled import Ints, inlined_step, step
from zcor.models.notes.assertions import rule_of
from zcor.models.notes.headings import AFTER_LINE, SAME_SENTENCE
from zcor.models.notes.lexicon import (
    AGENT,
    BREAK,
    CLASS,
    DISTANCE,
    EDGE,
    FILLER,
    HEADING,
    INSIDE,
    KIND,
    LINK,
    LIST,
    MARK,
    NEGATION,
    OTHERS,
    PAST,
    PERSON,
    PRESENT,
    SINCE,
    SPELLING,
    SUBJECT,
    THING,
    UNLISTED,
    VERB,
    classes,
)
from zcor.models.notes.phrases import extend

WINDOW, OUTLINE = 48, 20
MAX_FEATURES = 100 + 2 * OUTLINE * 14

LEFT, RIGHT = 0, 1
BETWEEN = 3
OUTLINE_SHAPE = (2, OUTLINE + 5, 4)
"""For each side, the words from the mention outwards, without fillers, and then `EDGE`s.

The columns are `KIND`, `CLASS`, `SPELLING`, and what lies `BETWEEN` the word and the mention. The last row is
the very next token, filler or not.
"""

_LISTED, _LINKED, _PREDICATED, _BROKEN = 1, 2, 4, 8
_DETERMINERS = classes(FILLER, "definite indefinite possessive any")
_LIGHT_VERBS = classes(VERB, "be have had")
(_COMMA,) = classes(LIST, "comma")


@inlined_step
def _add(features: Ints, parts: tuple[int, ...]) -> None:
    """`features[0]` counts them. The first part is the number of the template."""
    feature = 0
    for part in parts:
        feature = extend(feature, part)
    features[0] += 1
    features[features[0]] = feature


@step
def describe(
    words: Ints, begins: Ints, reached: Ints, first: int, last: int, outline: Ints, features: Ints
) -> None:
    """Write the features of the tokens `first` to `last`."""
    features[0] = before = after = 0
    for side in (LEFT, RIGHT):
        _outline(words, begins, last if side else first, side, outline)
        _neighbours(outline, side, features)
        before, after = after, _cues(outline, side, features)
    left, right = outline[LEFT, 0, CLASS], outline[RIGHT, 0, CLASS]
    _add(features, (1, left, right))
    _add(features, (2, left, outline[LEFT, 1, CLASS], right))
    _add(features, (3, left, right, outline[RIGHT, 1, CLASS]))
    _add(features, (4, before, after))
    _add(features, (5, before, right))
    _add(features, (6, left, after))
    _add(features, (7, before & 15, after & 15))

    rule, determiner = rule_of(reached, first, last), _determiner(words, begins, first)
    _add(features, (8, rule))
    _add(features, (9, reached[0, first], reached[1, last]))
    _add(features, (10, rule, before))
    _add(features, (11, rule, after))
    _add(features, (12, rule, left))
    _add(features, (13, rule, right))
    _add(features, (14, determiner, before & 15))
    _add(features, (15, determiner, left))
    _add(features, (26, determiner, before))

    heading, distance, since = words[first, HEADING], words[first, DISTANCE], words[first, SINCE]
    within = int(distance == SAME_SENTENCE) + int(
        distance == SAME_SENTENCE or (distance < AFTER_LINE and not since)
    )
    if heading:
        _add(features, (16, heading if within else 0))
        _add(features, (17, heading & 15, within))
        _add(features, (18, heading, distance, since))
        _add(features, (19, rule, within, int(heading & 15 == PERSON)))
        _add(features, (20, heading if within else 0, before & 15))

    subject = words[first, SUBJECT]
    _add(features, (21, subject))
    _add(features, (22, subject, rule))
    if subject:
        _add(features, (23, subject, determiner))
        _add(features, (24, subject, left))
        _subject(outline, subject, features)
    for at in range(last + 1, min(last + 3, len(begins))):  # `Pneumonia? Not on this film.`
        if begins[at]:
            _add(features, (25, right, words[at, KIND]))
            break


@inlined_step
def _outline(words: Ints, begins: Ints, start: int, side: int, outline: Ints) -> None:
    count, between, at = 0, 0, start
    outline[side, -1, SPELLING] = outline[side, -1, CLASS] = EDGE
    for distance in range(WINDOW):
        at += 1 if side == RIGHT else -1
        if not 0 <= at < len(begins) or begins[at + 1 - side] or count == OUTLINE:
            break
        kind, word = words[at, KIND], words[at, CLASS]
        if not distance:
            outline[side, -1, SPELLING], outline[side, -1, CLASS] = words[at, SPELLING], word
        # Unlisted words next to the mention or to each other are one name.
        if kind >= FILLER or (word == UNLISTED and (not count or outline[side, count - 1, CLASS] == word)):
            continue
        outline[side, count, KIND], outline[side, count, CLASS] = kind, word
        outline[side, count, SPELLING], outline[side, count, BETWEEN] = words[at, SPELLING], between
        count += 1
        if kind == BREAK or between == _BROKEN:
            between = _BROKEN
        elif VERB <= kind <= MARK:
            between |= _PREDICATED if kind == VERB else _LINKED if kind == LINK else _LISTED
    for rest in range(count, count + 4):
        outline[side, rest, KIND] = outline[side, rest, CLASS] = outline[side, rest, SPELLING] = EDGE


@inlined_step
def _neighbours(outline: Ints, side: int, features: Ints) -> None:
    """The words next to the mention, and next to the list that it is in."""
    _add(features, (35, side, outline[side, -1, SPELLING]))
    _add(features, (36, side, outline[side, 0, SPELLING]))
    _add(features, (37, side, outline[side, 0, SPELLING], outline[side, 1, SPELLING]))
    _add(features, (30, side, outline[side, -1, CLASS], outline[side, 0, CLASS]))
    start = commas = 0
    while outline[side, start, KIND] == LIST and outline[side, start + 1, CLASS] == UNLISTED:
        commas |= outline[side, start, CLASS] == _COMMA
        start += 2
    near = kinds = beyond = side
    for at in range(4):
        near, kinds = extend(near, outline[side, at, CLASS]), extend(kinds, outline[side, at, KIND])
        _add(features, (31, near))
        _add(features, (32, kinds))
        if outline[side, at, KIND] == EDGE:
            break
    for at in range(start, start + 3):
        beyond = extend(beyond, outline[side, at, CLASS])
        _add(features, (33, beyond))
        if start:
            _add(features, (34, beyond, commas))
        if outline[side, at, KIND] == EDGE:
            break


@inlined_step
def _cues(outline: Ints, side: int, features: Ints) -> int:
    """Add the cues and verbs of one side. Return a hash of the nearest cue, which ends in its kind."""
    nearest, cues, path, linked, chain, inner, innermost, length = EDGE, 0, 0, 0, side, 0, 0, 0
    for at in range(OUTLINE):
        kind, word, between = outline[side, at, KIND], outline[side, at, CLASS], outline[side, at, BETWEEN]
        if kind == EDGE:
            break
        outer = outline[side, at + 1, CLASS]
        if between != _BROKEN and word != UNLISTED:
            _add(features, (40, side, word, between, min(cues, 1)))
            _add(features, (41, side, word, outer))
            _add(features, (52, side, outline[side, at, SPELLING], min(cues, 1)))
        if kind <= PRESENT:
            _add(features, (42, side, kind, between, min(cues, 2)))
            _add(features, (43, side, word, int(between == _BROKEN)))
            if not cues:
                nearest = extend(word, between) & ~15 | kind
                _add(features, (44, side, word, path))
                _add(features, (45, side, kind, path))
                _add(features, (46, side, word, outer, outline[side, at - 1, CLASS] if at else 0))
            elif between != _BROKEN:
                _add(features, (47, side, kind, inner & 15, between & _LISTED))
            if between != _BROKEN and kind < PAST:
                _add(features, (53, side, kind, outline[side, 0, CLASS], min(cues, 1)))
                _add(features, (54, side, kind, min(at, 6), min(cues, 1)))
            cues += 1
        elif kind not in (THING, AGENT) and word != linked:  # The path leaves out the items of a list.
            path, linked = extend(path, word), word
        # The chain is the gist of the clause: `not think` in `I do not think that she has`.
        if kind <= VERB and kind not in (PERSON, AGENT) and word not in _LIGHT_VERBS and between != _BROKEN:
            chain, length = extend(chain, word), length + 1
            if length <= 3:
                _add(features, (48, chain))
            if kind < PAST and inner:
                _add(features, (49, side, kind if kind == NEGATION else word, inner))
                _add(features, (50, side, kind, innermost, between & _LISTED))
            inner, innermost = word, innermost or word
    if not cues:
        _add(features, (51, side))
    return nearest


@inlined_step
def _determiner(words: Ints, begins: Ints, first: int) -> int:
    """`her pneumonia` takes it as given, and `a pneumonia` does not."""
    for at in range(first - 1, max(first - 5, -1), -1):
        word = words[at, CLASS]
        if begins[at + 1] or (words[at, KIND] < FILLER and word != UNLISTED):
            break
        if word in _DETERMINERS and words[at, KIND] != INSIDE:
            return int(word)
    return 0


@inlined_step
def _subject(outline: Ints, subject: int, features: Ints) -> None:
    """How the nearest other person before the mention is tied to it."""
    verb = first_verb = 0
    for at in range(OUTLINE):
        kind, word = outline[LEFT, at, KIND], outline[LEFT, at, CLASS]
        if kind == EDGE:
            return
        if word in OTHERS:
            _add(features, (60, subject, outline[LEFT, at + 1, CLASS]))
            _add(features, (61, subject, outline[LEFT, at - 1, CLASS] if at else 0))
            _add(features, (62, subject, first_verb))
            _add(features, (63, subject, verb))
            _add(features, (64, subject, outline[LEFT, at, BETWEEN]))
            return
        if kind <= VERB and kind != AGENT:
            verb, first_verb = verb or word, word
