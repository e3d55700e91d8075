"""A drug's ingredients, from its name as it was typed. `data/drugs.toml` holds the words."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

_ATC = re.compile(r"(?:atc\W*)?([a-v][0-9]{2}[a-z]{2}[0-9]{2})")
_PARTS = re.compile(r"[-/+&,;:()[\]{}]|\b(?:and|with|w|for)\b")
_ASIDE = re.compile(r"\([^()]*\)|\[[^][]*\]|\*[a-z]+\*")
# A vitamin's number is part of its name. Any other is a dose.
_WORD = re.compile(r"(?<![a-z])[bdk][0-9]{1,2}(?![0-9])|[a-z]+")
_FOLDS = (("ph", "f"), ("th", "t"), ("ch", "c"), ("y", "i"), ("k", "c"), ("z", "s"))


class _Words(NamedTuple):
    names: dict[str, list[str]]
    """The ingredients behind each folded name of one or two words."""
    minerals: dict[str, str]
    ignored: frozenset[str]
    stem: re.Pattern[str]


def ingredients(text: str) -> str:
    """Such as `acetaminophen + codeine` for `Tylenol w/Codeine #3`. An unlisted drug goes by its own word."""
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).lower().strip()
    if atc := _ATC.fullmatch(text):
        return atc[1]
    sure, guesses = _read(_ASIDE.sub(" ", text))
    if not sure and _ASIDE.search(text):  # An unlisted brand, perhaps with its ingredient in brackets.
        sure, further = _read(text)
        guesses += further
    return " + ".join(sorted(sure)) or next(iter(guesses), "")


def _read(text: str) -> tuple[set[str], list[str]]:
    """The ingredients that are listed or look generic, and other words that may be the drug."""
    sure: set[str] = set()
    guesses: list[str] = []
    # RxNorm sets each ingredient apart so. What a drug is dissolved in is none.
    pieces = text.partition(" in ")[0].split(" / ")
    for piece in pieces:
        listed, unlisted = _found(piece)
        own = [*listed, *filter(_words().stem.search, unlisted)]
        sure.update(own or unlisted[: len(pieces) > 1])
        guesses += unlisted
    return sure, guesses


def _found(text: str) -> tuple[list[str], list[str]]:
    """The listed ingredients, and the first telling word of each part of the text that has none."""
    words = _words()
    listed: list[str] = []
    unlisted: list[str] = []
    for part in _PARTS.split(re.sub(r"\b(co|[bdk])-", r"\1", text)):
        tokens = [token.removesuffix("hcl") or token for token in _WORD.findall(part)]
        telling = [token for token in tokens if len(token) > 3 and _folded(token) not in words.ignored]
        before = tokens[: tokens.index(telling[0])] if telling else tokens
        minerals = [words.minerals[key] for key in map(_folded, before) if key in words.minerals]
        generic = [token for token in telling if words.stem.search(token)]
        if named := list(_named(tokens)):
            listed += named
        elif minerals and not generic:  # Beside another ingredient, a mineral is only its salt.
            listed += minerals[:1]
        else:
            unlisted += [f"{word} acid" if "acid" in tokens else word for word in (generic or telling)[:1]]
    return listed, unlisted


def _named(tokens: list[str]) -> Iterator[str]:
    names, keys = _words().names, [_folded(token) for token in tokens]
    while keys:
        length = 2 if " ".join(keys[:2]) in names else 1
        yield from names.get(" ".join(keys[:length]), ())
        del keys[:length]


def _folded(word: str) -> str:
    """One spelling across languages: `amlodipine`, `amlodipin` and `amlodipino`."""
    if len(word) < 7:  # Short brands differ by less.
        return word
    for letters, folded in _FOLDS:
        word = word.replace(letters, folded)
    return re.sub(r"(?:um|[aeo])$|(.)(?=\1)", "", word)


@cache
def _words() -> _Words:
    table = tomllib.loads((Path(__file__).parent / "data/drugs.toml").read_text())

    def key(name: str) -> str:
        return " ".join(map(_folded, re.split("[ _]", name)))

    names: dict[str, list[str]] = {}
    for ingredient, others in table["ingredients"].items():
        for name in (ingredient, *others.split()):
            names.setdefault(key(name), []).append(ingredient.replace("_", " "))
    minerals = {
        key(name): each for each, others in table["minerals"].items() for name in (each, *others.split())
    }
    return _Words(
        names,
        minerals,
        frozenset((*minerals, *map(key, f"{table['salts']} {table['forms']}".split()))),
        re.compile(f"...(?:{'|'.join(table['stems'].split())})e?$"),
    )
