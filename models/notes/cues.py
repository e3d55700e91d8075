"""The cues of `data/cues/`, compiled to bit masks of the scopes that each opens and ends."""

from collections.abc import Iterable
from functools import cache
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from zcor.models.compiled import Ints
from zcor.models.notes.patterns import DATA, expand, read_data
from zcor.models.notes.phrases import Phrases

Assertion = Literal["present", "absent", "possible", "conditional", "hypothetical", "not_patient"]
ASSERTIONS: tuple[Assertion, ...] = get_args(Assertion)

# A set of open scopes is one integer: a byte for each reach, and in it a bit for each assertion.
REACHES = ("word", "phrase", "pair", "list", "clause", "section")
BYTE = 8

_ROLES = """content firm either leading passive predicate qualifier singular plural evidence object aside
determiner reporting listing comma and or opening closing"""
_ROLE_BITS = {name: 1 << bit for bit, name in enumerate(_ROLES.split())}

# Columns of the table of groups. The column for looking behind follows the one for looking ahead.
OPENS, ENDS, ROLE = 0, 2, 4
AHEAD, BEHIND = 0, 1


class Cues(NamedTuple):
    phrases: Phrases
    """Each cue's value is its group's row."""
    groups: Ints


def scopes(reaches: Iterable[str], assertions: Iterable[Assertion] = ASSERTIONS) -> int:
    bits = sum(1 << ASSERTIONS.index(assertion) for assertion in assertions)
    return sum(bits << BYTE * REACHES.index(reach) for reach in reaches)


def roles(names: str) -> int:
    return sum(_ROLE_BITS[name] for name in names.split())


def up_to(reach: str) -> int:
    """Every scope that reaches no further than `reach`."""
    return scopes(REACHES[: REACHES.index(reach) + 1])


@cache
def load_cues() -> Cues:
    lists = {name: "|".join(expand(words, {})) for name, words in read_data("lists.toml")["lists"].items()}
    groups = [group for file in sorted(DATA.glob("cues/*.toml")) for group in read_data(file).values()]
    phrases = [expand(group["cues"], lists) for group in groups]
    rows = np.repeat(np.arange(len(phrases)), [len(cues) for cues in phrases])
    return Cues(
        Phrases([cue for cues in phrases for cue in cues], rows),
        np.array([_row(group) for group in groups], np.int64),
    )


def _row(group: dict[str, Any]) -> list[int]:
    sides = ("ahead", "behind")
    opens = [scopes([group[side]], [group["asserts"]]) if side in group else 0 for side in sides]
    ends = [up_to(group[f"ends_{side}"]) if f"ends_{side}" in group else 0 for side in sides]
    ends[AHEAD] |= scopes(REACHES[:-1], group.get("cancels", ()))
    ends[AHEAD] |= scopes(["pair"], ["present"]) if group.get("resumes") else 0
    ends[AHEAD] |= scopes(REACHES, group.get("cancels_section", ()))
    return [*opens, *ends, roles(" ".join(group.get("roles", ())))]
