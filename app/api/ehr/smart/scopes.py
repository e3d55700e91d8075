"""The access that a launch asks for, and whether what was granted shows the whole history."""

import re
from collections.abc import Iterable

_UNRESTRICTED = re.compile(r"(patient|user)/(?P<kind>\w+|\*)\.(?P<rights>read|\*|c?r?u?d?s?)")
"""A scope without a `?` query, in the spelling of SMART 1 or 2."""


def scope_for(queries: Iterable[str]) -> str:
    reads = dict.fromkeys("patient/{}.{}".format(*_need(query)) for query in queries)
    return " ".join(["launch", "openid", "fhirUser", *reads])


def is_granted(query: str, asked: str, granted: str) -> bool:
    """Under a narrower scope than was asked for, a search may come back short with no error."""
    kind, needed = _need(query)
    own = {scope for scope in asked.split() if f"/{kind}." in scope}
    whole = filter(None, map(_UNRESTRICTED.fullmatch, granted.split()))
    return (bool(own) and own <= set(granted.split())) or any(
        scope["kind"] in (kind, "*") and (scope["rights"] in ("read", "*") or needed[-1] in scope["rights"])
        for scope in whole
    )


def _need(query: str) -> tuple[str, str]:
    """The type of resource, and `r` to read one or `rs` to search."""
    kind, mark, _ = re.split(r"([/?])", query, maxsplit=1)
    return kind, "r" if mark == "/" else "rs"
