"""Plain descriptions of codes, read from CMS's lists at first use."""

import csv
import json
import re
from bisect import bisect_left
from functools import cache, lru_cache

from zcor.models.icd import sources
from zcor.models.icd.codes import KEY_MASK, System, span_range, system_of, undotted
from zcor.models.icd.hierarchy import CATEGORY, SECTION, outline
from zcor.models.icd.table import FAMILY_LENGTH

_QUALIFIER = re.compile(r",| (?:with|without|due to|of|in|injuring|causing) |$")


def describe(code: int) -> str:
    """The official description of a code or key. One that has none is described by its family."""
    return "Unrecognized code" if code < 0 else _describe(code & KEY_MASK)


def describe_symbol(level: int, symbol: int) -> str:
    return outline(level)[symbol][1] if level < CATEGORY else describe(symbol)


@lru_cache(maxsize=1 << 14)
def _describe(key: int) -> str:
    system, text = system_of(key), undotted(key)
    for length in range(len(text), FAMILY_LENGTH - 1, -1):
        if description := _listed(system, text[:length]):
            return description
    holding = ((last - first, title) for first, last, title in _blocks() if first <= key < last)
    return min(holding, default=(0, "No description"))[1]


def _listed(system: System, prefix: str) -> str | None:
    """CMS lists billable codes only, so a heading is named by its `.9` child or what its children share."""
    listed = _official(system, prefix)
    if prefix in listed:
        return listed[prefix]
    if (unspecified := listed.get(prefix + "9", "")).endswith(", unspecified"):
        return unspecified.removesuffix(", unspecified")
    children = listed.values()
    openings = {child[: qualifier.start()] for child in children for qualifier in _QUALIFIER.finditer(child)}
    shared = (opening for opening in openings if all(child.startswith(opening) for child in children))
    return max(shared, key=len, default=None)


def _official(system: System, prefix: str) -> dict[str, str]:
    """The descriptions of the codes that start with `prefix`, retired ones included."""
    current = _lines_starting(sources.ICD9_CODES if system == "icd9" else sources.ICD10_CODES, prefix)
    earlier = _lines_starting(sources.ICD10_CODES_SINCE_2015, f"'{prefix}") if system == "icd10" else []
    descriptions = {code.strip("'"): text for code, text, _ in csv.reader(earlier)}
    return descriptions | {code: text.lstrip() for code, _, text in (line.partition(" ") for line in current)}


def _lines_starting(name: str, prefix: str) -> list[str]:
    lines = _sorted_lines(name)
    return lines[bisect_left(lines, prefix) : bisect_left(lines, prefix + "~")]


@cache
def _sorted_lines(name: str) -> list[str]:
    return sorted(sources.published(name).read_text("latin-1").split("\n"))


@cache
def _blocks() -> list[tuple[int, int, str]]:
    """Titled ranges, for the codes that the lists cannot describe."""
    analogues = sources.own_table("icd10_families")["analogues"]
    titles = json.loads(sources.published(sources.ICD10_BLOCKS).read_bytes())
    titles |= {span: analogue["title"] for span, analogue in analogues.items()}
    return [
        *((*span_range("icd9", span), title) for span, title in outline(SECTION).values()),
        *((*span_range("icd10", span), title) for span, title in titles.items()),
    ]
