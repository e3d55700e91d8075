"""What each cue means where it stands. No rule looks further than a fixed distance, so time is linear."""

from zcor.models.compiled import Ints, step
from zcor.models.notes.cues import AHEAD, BEHIND, BYTE, ENDS, OPENS, REACHES, ROLE, roles, scopes, up_to
from zcor.models.notes.phrases import Matches
from zcor.models.notes.sentences import BULLET, COLON, FULL_STOP, LABEL
from zcor.models.notes.tokens import CAPITALISED, CAPITALS, NEW_LINE, NEW_PARAGRAPH, WORD, Tokens

CONTENT, FIRM, EVIDENCE, REPORTING = roles("content"), roles("firm"), roles("evidence"), roles("reporting")
_EITHER, _LEADING, _PASSIVE = roles("either"), roles("leading"), roles("passive")
_PREDICATE, _QUALIFIER = roles("predicate"), roles("qualifier")
_NOMINAL = roles("content qualifier determiner evidence")
_VERB, _PLURAL = roles("singular plural"), roles("plural")
_COMMA, _AND, _OR = roles("comma"), roles("and"), roles("or")
_OBJECT, _ASIDE, _LISTING = roles("object"), roles("aside"), roles("listing")

SUSPENDING = scopes(REACHES, ["present"])
"""These scopes interrupt the others: the mass in `no air in the mass or effusion` is there."""

_LIST, _PAIRS, _SECTIONS = up_to("list"), scopes(["pair"]), scopes(["section"])
_FAMILY = scopes(REACHES, ["not_patient"])

_LOOK_AHEAD, _OBJECT_DISTANCE = 20, 7
_NEW_CLAUSE, _QUALIFIED, _UNKNOWN, _LIST_GOES_ON = range(4)


@step
def read_cues(tokens: Tokens, begins: Ints, cues: Matches, groups: Ints, rows: Ints, headings: Ints) -> None:
    """Fill in a row like a cue group's for each token, and the scopes a heading opens in each sentence."""
    for at in range(len(rows)):
        rows[at, ROLE] = CONTENT if tokens.shapes[at] & WORD else 0
    for cue in range(len(cues.firsts)):
        first = cues.firsts[cue]
        for at in range(first + 1, cues.lasts[cue] + 1):
            rows[at, ROLE] = 0
        for column in range(groups.shape[1]):
            rows[first, column] = groups[cues.values[cue], column]
    for cue in range(len(cues.firsts)):
        first = cues.firsts[cue]
        if rows[first, ROLE] & (_EITHER | _LEADING):
            _choose_direction(tokens, begins, rows, first, cues.lasts[cue] + 1)
        if rows[first, OPENS + BEHIND] & _PAIRS:
            _agree_with_verb(begins, rows, first)
    _follow_lists(begins, rows)
    _carry_headings(tokens, begins, rows, headings)


@step
def _choose_direction(tokens: Tokens, begins: Ints, rows: Ints, first: int, after: int) -> None:
    """`no` in `Lungs: no wheeze` is about what follows, and in `Wheeze: no` about what went before."""
    role, leads = rows[first, ROLE], begins[first] != 0
    if not leads and after < len(rows) and not begins[after]:
        follower = rows[after, ROLE]
        leads = (
            follower & _NOMINAL != 0
            or rows[after, OPENS + AHEAD] & ~SUSPENDING != 0
            or tokens.keys[after] == COLON
            or (role & _LEADING != 0 and tokens.shapes[after] & WORD != 0 and not follower & (FIRM | _AND))
        )
        if tokens.keys[first - 1] == COLON and _is_next_field(tokens, begins, rows, after):
            leads = False
    if not leads:
        rows[first, OPENS + AHEAD] = 0
        rows[first, ROLE] |= _PREDICATE
    elif not (role & _PASSIVE and _verb_before(begins, rows, first) >= 0):
        rows[first, OPENS + BEHIND] = 0


@step
def _is_next_field(tokens: Tokens, begins: Ints, rows: Ints, first: int) -> bool:
    """Whether a form goes on at `first`, as in `Fever: no Dry cough: yes`, or only says `no evidence`."""
    if rows[first, ROLE] & EVIDENCE:
        return bool(first + 1 == len(rows) or begins[first + 1] or not tokens.shapes[first + 1] & WORD)
    titled = tokens.shapes[first] & (CAPITALISED | CAPITALS) == CAPITALISED
    for at in range(first + 1, min(first + (4 if titled else 2), len(rows))):
        if tokens.keys[at] == COLON:
            return True
        if begins[at] or not tokens.shapes[at] & WORD or (titled and tokens.shapes[at] & CAPITALISED):
            break
    return False


@step
def _verb_before(begins: Ints, rows: Ints, cue: int) -> int:
    for at in range(cue - 1, max(cue - 5, -1), -1):
        if begins[at + 1] or rows[at, ROLE] & _NOMINAL:
            break
        if rows[at, ROLE] & _VERB:
            return at
    return -1


@step
def _agree_with_verb(begins: Ints, rows: Ints, cue: int) -> None:
    """`was excluded` is about one thing, and `were excluded` about a list, unless an earlier verb has it."""
    verb = _verb_before(begins, rows, cue)
    if verb < 0:
        return
    plural = rows[verb, ROLE] & _PLURAL != 0
    listed = plural
    for at in range(verb - 1, max(verb - _LOOK_AHEAD, -1), -1):
        role = rows[at, ROLE]
        if begins[at + 1] or role & FIRM:
            break
        if role & (_VERB | _PREDICATE | _LISTING):
            listed = role & _LISTING != 0
            break
    if listed:
        rows[cue, OPENS + BEHIND] <<= BYTE
    elif not plural:
        rows[cue, OPENS + BEHIND] >>= BYTE


@step
def _follow_lists(begins: Ints, rows: Ints) -> None:
    """Decide which commas, `and`s and asides end a scope that runs ahead."""
    evidence, commas, denial = -_LOOK_AHEAD, 0, False
    for at in range(len(rows)):
        role = rows[at, ROLE]
        if begins[at] or rows[at, OPENS + AHEAD] & ~SUSPENDING:
            evidence, commas, denial = -_LOOK_AHEAD, 0, role & REPORTING != 0
        if role & EVIDENCE:
            evidence = at
        elif role & _OBJECT and at - evidence <= _OBJECT_DISTANCE:  # `no evidence on the film for`
            rows[at, OPENS + AHEAD], rows[at, ENDS + AHEAD] = 0, SUSPENDING & _PAIRS
            evidence = -_LOOK_AHEAD
        elif role & (_COMMA | _AND | _ASIDE):
            sequel = _sequel(begins, rows, at + 1)
            # Two items take no comma before `and`, so that joins clauses.
            joins = role & _COMMA and not commas and at + 1 < len(rows) and rows[at + 1, ROLE] & _AND
            if joins or sequel == _NEW_CLAUSE or (sequel == _QUALIFIED and not denial):
                rows[at, ENDS + AHEAD] |= _LIST
            elif sequel == _LIST_GOES_ON and not role & _AND:
                rows[at, ENDS + AHEAD] = SUSPENDING & _PAIRS
            commas += 1 if role & _COMMA else 0


@step
def _sequel(begins: Ints, rows: Ints, first: int) -> int:
    """Whether the words from `first` are a statement of their own, or more items that end in an `or`."""
    sequel, own_item = _UNKNOWN, True
    for at in range(first, min(first + _LOOK_AHEAD, len(rows))):
        role = rows[at, ROLE]
        if begins[at]:
            break
        if role & _OR:
            return _LIST_GOES_ON if not own_item or rows[first - 1, ROLE] & _COMMA else sequel
        if role & (_COMMA | _AND):
            own_item = False
        elif own_item and role & (_PREDICATE | _VERB):
            return _NEW_CLAUSE
        elif at == first and role & _QUALIFIER:
            sequel = _QUALIFIED
        elif rows[at, ENDS + AHEAD] & _LIST == _LIST or rows[at, OPENS + AHEAD] & ~SUSPENDING:
            break
    return sequel


@step
def _carry_headings(tokens: Tokens, begins: Ints, rows: Ints, headings: Ints) -> None:
    """Reopen the scope of a heading such as `Denies:` or `Family history:` in each sentence under it."""
    fresh = heading = sentence = 0
    block = bulleted = False
    for at in range(len(rows)):
        if begins[at] and at:
            shape, bullet, mark = tokens.shapes[at], begins[at] & BULLET != 0, tokens.keys[at - 1]
            title = rows[sentence, OPENS + AHEAD] & fresh & _FAMILY and mark != FULL_STOP
            if fresh and shape & NEW_LINE and (mark == COLON or title):
                heading, block, bulleted = fresh, True, bullet
            elif shape & NEW_PARAGRAPH or (shape & NEW_LINE and not bullet and (bulleted or not block)):
                heading = 0
            elif mark == FULL_STOP and not bullet:
                heading &= _FAMILY
            if begins[at] & LABEL and not rows[at, OPENS + AHEAD] & _FAMILY:
                heading = 0
            headings[at], fresh, sentence = heading, 0, at
        opens = rows[at, OPENS + AHEAD] & ~SUSPENDING
        if opens & _SECTIONS:
            heading, block, bulleted = opens, False, False
        elif rows[at, ENDS + AHEAD] & _SECTIONS & _FAMILY and not fresh:
            heading &= ~_FAMILY
        fresh = opens or (0 if rows[at, ROLE] & (CONTENT | FIRM) else fresh)
