"""Whether free text may say that the patient has a disease. In doubt it does, since that withholds a risk."""

import re
import unicodedata
from collections.abc import Iterable

from zcor.models.icd.codes import System

_CONTEXT = 100
"""How many characters on either side of a mention can deny it."""

_RELATIVE = (
    r"(?:(?:her|his|patient's|maternal|paternal) )*"
    r"(?:(?:grand)?(?:mother|father|parent)|mom|mum|dad|sister|brother|sibling|aunt|uncle|cousin"
    r"|son|daughter|wife|husband|spouse|relative|family(?: member)?)s?"
)
_FAMILY_HISTORY = r"(?:family (?:history|hx|h/o)|fhx?|f/h)"
_CLAUSE_START, _CLAUSE_END = r"(?:^|[;,.(|?])\s*", r"\s*(?:$|[;,.)|])"
_DENIAL_BEFORE = re.compile(
    r"(?:\b(?:no|not|non|without|denies|negative for|absence of|screening for|keine?)\b"
    rf"|{_CLAUSE_START}(?:ruled out|excluded))[\s:-]*"
    r"(?:(?:any|known|current|clinical|evidence|signs?|history|hx|diagnosis|of|for|superimposed on) )*$"
    rf"|(?<!and )(?<!no )\b{_FAMILY_HISTORY}\b(?: of)?[\s:-]*"
    r"(?:(?!\b(?:but|patient|pt|now|has|own|personal|with|pmhx?)\b| - |\b[a-z]?[0-9]{2}(?!\w*$))[^;.,|/:])*$"
    rf"|{_CLAUSE_START}{_RELATIVE}(?:'s)?[\s:-]+(?:(?:has|had|with|died of|diagnosed with) )?$"
)
_DENIAL_AFTER = re.compile(
    r"\w*(?:'s)?(?: (?:disease|disorder|type|dementia|was|is|has|been|now)){0,3}"
    r"(?:[\s:,(-]+(?:ruled[ -]out|excluded|refuted|negative|absent|not present|no|ausgeschlossen"
    rf"|{_FAMILY_HISTORY}|in {_RELATIVE})| ?\({_RELATIVE}){_CLAUSE_END}"
    rf"| a{_CLAUSE_END}"  # Germany's letter for an excluded diagnosis.
)
_TICKED = re.compile(r"[\w' ]{0,20}[:=] ?(?:yes|y|true|present)\b")
_OTHER_KIND = re.compile(r"\b(?:non|not)[ -]?$")
_SAME_PHRASE = re.compile(r"\w*(?:'s)?(?:[ -](?:disease|type|or|nor))*[ -]")


def folded(text: str) -> str:
    """In lower case, without accents and with plain spaces, as the patterns here expect."""
    if not text.isascii():
        text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).replace("\u2019", "'")
    return re.sub(r"[^\S\n]+|_", " ", text.lower()).replace("\n", ";")


def is_denied(text: str, start: int, end: int) -> bool:
    """Whether what `folded` text says there is negated, or said of a relative."""
    before, after = text[max(0, start - _CONTEXT) : start], text[end : end + _CONTEXT]
    return not _TICKED.match(after) and bool(_DENIAL_BEFORE.search(before) or _DENIAL_AFTER.match(after))


class Mentions:
    """Finds a disease by its ICD prefixes, its names and its SNOMED CT ids."""

    def __init__(
        self,
        prefixes: Iterable[tuple[System, str]],
        names: Iterable[str],
        snomed: Iterable[str],
        lookalikes: Iterable[str],
    ) -> None:
        terms = {f"code {prefix}": _code_pattern(prefix.lower()) for _, prefix in prefixes}
        terms |= {f"SNOMED CT {id_}": rf"(?<![0-9]){id_}(?![0-9])" for id_ in snomed}
        terms |= {f'"{name}"': _name_pattern(folded(name)) for name in names}
        self._terms = list(terms)
        self._pattern = re.compile("|".join(f"({pattern})" for pattern in terms.values()))
        self._lookalikes = re.compile("|".join(_name_pattern(folded(each)) for each in lookalikes) or "(?!)")

    def find(self, text: str) -> str | None:
        """The first term that the text holds and does not deny. It is ours, and no quotation."""
        text, denied_until = self._lookalikes.sub("x", folded(text)), 0
        for count, found in enumerate(self._pattern.finditer(text)):
            continues = denied_until and _SAME_PHRASE.fullmatch(text, denied_until, found.start())
            if count > _CONTEXT or not (continues or is_denied(text, *found.span())):
                return self._terms[(found.lastindex or 1) - 1]
            # "Non-Alzheimer dementia" denies only its first word, and a code's title is judged by itself.
            alone = _OTHER_KIND.search(text[: found.start()][-5:]) or found[0][-1].isdigit()
            denied_until = 0 if alone else found.end()
        return None


def _code_pattern(prefix: str) -> str:
    """With its children. Two dots after it make it a Read code, which means something else."""
    if prefix[0].isdigit():  # Only the code's own dot may part its digits, or a BMI of 29.0 would be 290.
        spelt = prefix[:3] + f"[., ]?{prefix[3:]}" * (len(prefix) > 3)
        alone = r"(?<![a-z] )(?<![a-z]: )" if len(prefix) == 3 else ""  # After a word it is a value.
        children = rf"(?:\.?[0-9]){{0,{5 - len(prefix)}}}(?![0-9])"
        return rf"(?<![0-9a-z])(?<![0-9]\.)(?:{alone}|(?=[0-9]{{3}}\.?[0-9])){spelt}{children}"
    spelt = prefix[0] + "".join(f"[., ]?{character}" for character in prefix[1:])
    return rf"(?<![a-z]){spelt}(?:\.?[0-9][0-9a-z]{{0,3}})?(?![0-9]|\.\.)"


def _name_pattern(name: str) -> str:
    """A name starts a word and may run on, as in `Alzheimers`. An abbreviation is a whole word."""
    words = r"(?:'?s)?\W*".join(map(re.escape, re.findall(r"\w+", name.replace("'s", ""))))
    return rf"(?<![a-z]){words}" + ("(?![a-z])" if len(name) < 5 else "")
