"""The cue rules. Cues open scopes, which run ahead or behind until another cue ends them."""

import numpy as np

from zcor.models.compiled import Ints, inlined_step, kernel
from zcor.models.notes.context import CONTENT, EVIDENCE, FIRM, REPORTING, SUSPENDING, read_cues
from zcor.models.notes.cues import (
    AHEAD,
    ASSERTIONS,
    BEHIND,
    BYTE,
    ENDS,
    OPENS,
    REACHES,
    ROLE,
    Assertion,
    load_cues,
    roles,
    scopes,
    up_to,
)
from zcor.models.notes.phrases import Matches, find_phrases
from zcor.models.notes.tokens import Tokens

PRECEDENCE: tuple[Assertion, ...] = ("not_patient", "absent", "hypothetical", "possible", "conditional")
"""Which class a mention gets when it lies in several scopes."""

PHRASE_WORDS, LIST_WORDS = 6, 12
"""A phrase's scope fades after this many words, and a list's after this many in one item."""

# A scope passes words that would end it until it has met its first content word: `denies that he has`.
_JUST_OPENED, _AFTER_EVIDENCE, _SETTLED = range(3)

_VERB = roles("predicate singular plural")
_WORD, _PHRASE, _LIST = up_to("word"), up_to("phrase"), up_to("list")
_SUSPENDABLE = scopes(REACHES, ["absent", "possible"])
_RELATIVE = scopes(REACHES[:-1], ["not_patient"])
_CONDITIONAL = scopes(["word"], ["conditional"])
_SEPARATOR, _OPENING, _CLOSING = roles("comma and or"), roles("opening"), roles("closing")
_WINNERS = np.array(
    [
        ASSERTIONS.index(next((name for name in PRECEDENCE if bits & scopes(["word"], [name])), "present"))
        for bits in range(1 << len(ASSERTIONS))
    ]
)


def find_scopes(tokens: Tokens, begins: Ints) -> Ints:
    """For each token, the bits of the classes that reach it from before (row 0) and from after (row 1)."""
    cues = load_cues()
    rows = np.zeros((len(begins), cues.groups.shape[1]), np.int64)
    work = np.zeros((4, len(begins)), np.int64)
    _find_scopes(tokens, begins, cues.phrases.table, cues.groups, rows, work)
    return work[:2]


@kernel
def _find_scopes(tokens: Tokens, begins: Ints, phrases: Ints, groups: Ints, rows: Ints, work: Ints) -> None:
    """One kernel, since on a short text the calls from Python would cost more than the work."""
    count, headings = find_phrases(phrases, tokens, begins, work), work[3]
    read_cues(
        tokens, begins, Matches(work[0, :count], work[1, :count], work[2, :count]), groups, rows, headings
    )
    for side in (AHEAD, BEHIND):
        sweep(rows, begins, headings, side, work[side])


@kernel
def apply_rules(reached: Ints, firsts: Ints, lasts: Ints) -> Ints:
    """As `Classifier.classify`, by the scopes alone, which know nothing of time."""
    answers = np.zeros((2, len(firsts)), np.int64)
    for run in range(len(firsts)):
        answers[0, run] = rule_of(reached, firsts[run], lasts[run])
    return answers


@inlined_step
def rule_of(reached: Ints, first: int, last: int) -> int:
    # A cue inside a mention is part of its name (`absent reflexes`), except a condition (`on exertion`).
    inside = (reached[AHEAD, last] | reached[BEHIND, first]) & _CONDITIONAL
    return int(_WINNERS[reached[AHEAD, first] | reached[BEHIND, last] | inside])


@kernel
def sweep(rows: Ints, begins: Ints, headings: Ints, side: int, reached: Ints) -> None:
    """Carry the open scopes through the text in one direction."""
    size = len(rows)
    enters, leaves = (_OPENING, _CLOSING) if side == AHEAD else (_CLOSING, _OPENING)
    open_scopes, outside, words, stage = 0, -1, 0, _SETTLED
    for place in range(size):
        at = place if side == AHEAD else size - 1 - place
        if place == 0 or begins[at if side == AHEAD else at + 1]:
            open_scopes = headings[at] if side == AHEAD else 0
            outside, words, stage = -1, 0, _JUST_OPENED if open_scopes else _SETTLED
        role, opens = rows[at, ROLE], rows[at, OPENS + side]

        in_force = open_scopes & ~_SUSPENDABLE if open_scopes & SUSPENDING else open_scopes
        classes = 0
        for reach in range(len(REACHES)):
            classes |= in_force >> BYTE * reach
        reached[at] = classes & (1 << BYTE) - 1

        if role & FIRM or (role & _VERB and stage == _AFTER_EVIDENCE):
            stage = _SETTLED
        if stage == _SETTLED:
            open_scopes &= ~rows[at, ENDS + side]
        elif role & REPORTING:
            open_scopes &= ~_RELATIVE
        if role & enters:
            outside = open_scopes
        elif role & leaves and stage == _SETTLED:  # What opens in brackets ends there.
            open_scopes, outside = open_scopes & outside, -1
        if role & CONTENT:
            words += 1
            open_scopes &= ~(_LIST if words >= LIST_WORDS else _PHRASE if words >= PHRASE_WORDS else _WORD)
        if opens & ~SUSPENDING:
            open_scopes, words, stage = open_scopes & ~SUSPENDING | opens, 0, _JUST_OPENED
            continue
        if role & (CONTENT | EVIDENCE):
            stage = _AFTER_EVIDENCE if role & EVIDENCE and side == AHEAD else _SETTLED
        open_scopes |= opens if stage == _SETTLED else 0
        words = 0 if role & _SEPARATOR else words
