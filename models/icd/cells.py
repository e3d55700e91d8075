"""A cell of diagnosis codes as people fill it: one code, several, or codes among words.

What is not read keeps its text and gets a negative number, so that it can be searched for a target.
"""

import re
from typing import NamedTuple

from zcor.models.compiled import Bools, Ints
from zcor.models.icd.codes import System
from zcor.models.icd.mentions import folded, is_denied
from zcor.models.icd.normalise import LOWEST_JUNK, is_listed, junk, normalise

UNREAD, ASIDE = "?", "??"
"""Marks for text that is never read as ICD: an unusable diagnosis, and words that are no diagnosis."""

_LONGEST_CELL = 4_000
_ICD9 = re.compile(r"(icd|i|cie|cim)?0?9(cm|mc)?(dx|diagnosis)?")
_ICD10 = re.compile(  # CMS writes ICD-10 as 0.
    r"(icd|i|cie|cim|cid|mkb|mkn|bno)?10(?!pcs|pr?o?c?$)[a-z]{0,3}(dx|diagnosis)?(v?[0-9]{4})?|0|kcd[0-9]?"
)
_URI = re.compile(r"^https?://.*/(sid|CodeSystem(/bfarm|/dimdi)?)/|\.0$")
_PREFIX = re.compile(r"\bicd[- ]?(9|10)(?:[- ]?(?:cm|gm|am|ca))?[:/ ]+")
_SPACED = re.compile(r"([a-z]) ?([0-9]{2})[., ]([0-9]{1,2})|([0-9])([0-9]{2}),([0-9]{1,2})")
_TOKEN = re.compile(
    r"(?<![\w.])(?<![0-9][-/](?![0-9]{3}\.|[a-z]))"
    r"(?:[a-z][0-9][0-9a-z]{1,5}|[0-9]{3,5}(?![-/][0-9]))(?:\.[0-9a-z]{1,4}|\.-)?(?!\w|\.[\w.])"
)
_OPENS_PART = re.compile(r"(?:^|[;|(\[])\W*$")
_SET_APART = re.compile(r"(?:[,/:&+†*\u2013]| -|\band)\W*$")
_DOUBT_BEFORE = re.compile(r"(?:suspect|possibl|probabl|rule|r/o|query|verdacht|\?)[^;|]*$")
_DOUBT_AFTER = re.compile(r"\W?\?|[\s:,(-]+(?:suspected|possible|probable|v)\s*(?:$|[;,)|])")
_CERTAINTY_OR_SIDE = re.compile(r"\b(?:[gzlrb]{1,2}|and)\b")


class Cell(NamedTuple):
    codes: tuple[int, ...]
    unread: str | None = None
    """The marked text behind the last code, if that is negative."""


def is_unusable(codes: Ints) -> Bools:
    """Which are diagnoses that could not be read. Asides are negative too, but lower."""
    return (codes < 0) & (codes >= LOWEST_JUNK)


def system_named(text: str) -> System | None:
    """National versions of ICD-10 share its first four characters."""
    name = re.sub(r"[\W_]", "", _URI.sub("", text).lower())
    return "icd9" if _ICD9.fullmatch(name) else "icd10" if _ICD10.fullmatch(name) else None


def read_cell(text: str, system: System | None, day: int) -> Cell:
    text = text.strip().strip(" ='\"")  # `="331.0"` and `'331.0` keep a spreadsheet from making a number.
    if text.startswith(UNREAD) or len(text) > _LONGEST_CELL:
        return _with_unread((), text, aside=text.startswith(ASIDE) and bool(text.strip(UNREAD)))
    if (code := _code(text, system, day)) >= 0:
        return Cell((code,))
    plain = folded(text)
    if prefix := _PREFIX.search(plain):
        plain, system = _PREFIX.sub("", plain), system_named(prefix[1])
    if spaced := _SPACED.fullmatch(plain):
        plain = "{}{}.{}".format(*filter(None, spaced.groups()))

    codes, rest, read_to = [], "", 0
    for token in _TOKEN.finditer(plain):
        code = _code(token[0], system, day)
        if code >= 0 and (token[0][0].isalpha() or is_listed(code)) and _is_stated(plain, token, read_to):
            codes.append(code)
            rest, read_to = f"{rest} {plain[read_to : token.start()]}", token.end()
    rest = _CERTAINTY_OR_SIDE.sub("", f"{rest} {plain[read_to:]}")
    if codes and not re.search(r"\w", rest):
        return Cell(tuple(codes))
    return _with_unread(tuple(codes), text, aside=bool(codes and re.search(r"[^\W\d]{3}", rest)))


def _code(text: str, system: System | None, day: int) -> int:
    """A listed code that its stated system cannot hold outweighs the statement."""
    code = normalise(text, system, day)
    if code < 0 and system and is_listed(other := normalise(text, None, day)):
        return other
    return code


def _is_stated(text: str, token: re.Match[str], read_to: int) -> bool:
    """Whether the token stands as a code, unlike `vitamin D50` or `250 mg`, and as a firm diagnosis."""
    gap, after = text[read_to : token.start()], text[token.end() :]
    if re.fullmatch(r"[0-9]{3}|(19|20)[0-9]{2}", token[0]) and re.match(r" ?[a-z]{2}", after):
        return False
    distinctive = "." in token[0] or (token[0][0].isalpha() and len(token[0]) > 3)
    follows_code = not re.search(r"\w", _CERTAINTY_OR_SIDE.sub("", gap))
    if not (follows_code or _OPENS_PART.search(gap) or (distinctive and _SET_APART.search(gap))):
        return False
    return not (_DOUBT_BEFORE.search(gap) or _DOUBT_AFTER.match(after) or is_denied(text, *token.span()))


def _with_unread(codes: tuple[int, ...], text: str, aside: bool) -> Cell:
    text = text.lstrip(UNREAD)
    return Cell((*codes, junk(text.upper()) + aside * LOWEST_JUNK), (ASIDE if aside else UNREAD) + text)
