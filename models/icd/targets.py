"""Targets: which codes and drugs are the outcome, and which rule a patient out."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Annotated, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError, model_validator

from zcor.models.compiled import Bools, Ints
from zcor.models.errors import InputError
from zcor.models.files import read_toml
from zcor.models.icd.codes import (
    KEY_MASK,
    ROW_MASK,
    SYSTEMS,
    System,
    dotted,
    pack,
    prefix_range,
    system_of,
    undotted,
)
from zcor.models.icd.descriptions import describe
from zcor.models.icd.mentions import Mentions
from zcor.models.icd.normalise import normalise
from zcor.models.icd.sources import OWN_TABLES, own_table
from zcor.models.icd.table import FAMILY_LENGTH, code_table

DEFAULT_TARGET = "dementia"
BUILT_IN_TARGETS = (DEFAULT_TARGET, "adrd", "adrd-paper", "adrd-expanded", "mci")

DrugName = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=3)]
DiseaseName = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"\w{2}")]
Range = tuple[int, int]


class Criteria(BaseModel):
    """Code prefixes, each with its children, and drug names."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    icd9: tuple[str, ...] = ()
    icd10: tuple[str, ...] = ()
    drugs: tuple[DrugName, ...] = ()
    names: tuple[DiseaseName, ...] = ()
    snomed: tuple[Annotated[str, StringConstraints(pattern="^[0-9]{6,18}$")], ...] = ()
    """Names and SNOMED CT ids are never an outcome. In text that was not read, they withhold a risk."""

    def prefixes(self) -> Iterator[tuple[System, str]]:
        """Each prefix with its system, undotted."""
        for system in SYSTEMS:
            for prefix in getattr(self, system):
                yield system, prefix.replace(".", "")


Written = TypeVar("Written", bound=Criteria)


class Target(Criteria):
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]
    exclude: Criteria = Criteria()
    """These withhold a risk. In follow-up, an excluded code is a competing event."""
    other_families: tuple[str, ...] = ()
    """Families that mostly mean something else, so that their bare parents do not withhold a risk."""

    @model_validator(mode="after")
    def _names_a_code(self) -> Self:
        if not (self.icd9 or self.icd10):
            raise ValueError("list at least one code under icd9 or icd10")
        return self

    def outcome_bounds(self) -> Ints:
        """The target codes, as bounds for `within`."""
        return _bounds(prefix_range(*prefix) for prefix in self.prefixes())

    def competing_bounds(self) -> Ints:
        """The excluded codes, which may include the target's own."""
        return _bounds(prefix_range(*prefix) for prefix in self.exclude.prefixes())

    def blocking_bounds(self) -> Ints:
        """The codes that withhold a risk: the target, the excluded, and bare parents that may mean either."""
        prefixes = [*self.prefixes(), *self.exclude.prefixes()]
        parents = [
            pack(system, prefix[:length])
            for system, prefix in prefixes
            if prefix[:FAMILY_LENGTH] not in self.other_families
            for length in range(FAMILY_LENGTH, len(prefix))
        ]
        return _bounds(
            [*(prefix_range(*prefix) for prefix in prefixes), *((key, key + ROW_MASK + 1) for key in parents)]
        )

    def matches_drug(self, text: str) -> bool:
        """Whether a prescription such as `ARICEPT 10MG` is the outcome."""
        return _mentions(self.drugs, text)

    def blocks_drug(self, text: str) -> bool:
        """Whether a prescription withholds a risk: a target drug or an excluded one."""
        return _mentions(self.drugs + self.exclude.drugs, text)


def load_target(name_or_path: str | Path, drugs: bool = False) -> Target:
    """A built-in target or a TOML file.

    `drugs` adds the dementia drugs to a target that lists none. A file's own drugs always count.
    """
    if name_or_path in BUILT_IN_TARGETS:
        dementia, target = (
            _read(OWN_TABLES / "targets" / f"{name}.toml") for name in ("dementia", name_or_path)
        )
        if target != dementia:
            exclude = Criteria(icd9=dementia.icd9, icd10=dementia.icd10, drugs=dementia.exclude.drugs)
            families = dementia.other_families + target.other_families
            target = target.model_copy(update={"exclude": exclude, "other_families": families})
    elif Path(name_or_path).is_file():
        target = _read(Path(name_or_path))
    else:
        raise InputError(
            f"The target {name_or_path} is neither a file nor one of {', '.join(BUILT_IN_TARGETS)}."
        )
    if drugs and not target.drugs:
        return target.model_copy(update={"drugs": _with_brands(own_table("dementia_drugs"))})
    return target


@cache
def mentions_of(target: Target) -> Mentions:
    """What in unread text may be the target, or something that it excludes."""
    parts = [_named(criteria) for criteria in (target, target.exclude)]
    return Mentions(
        (prefix for part in parts for prefix in part.prefixes()),
        (name for part in parts for name in part.names),
        (concept for part in parts for concept in part.snomed),
    )


def _named(criteria: Criteria) -> Criteria:
    """Without names of their own, codes take those of built-in targets that share one, else their titles."""
    if criteria.names:
        return criteria
    own = [prefix_range(*prefix) for prefix in criteria.prefixes()]
    names: list[str] = []
    snomed, shared = list(criteria.snomed), set[Range]()
    for known in _named_targets():
        theirs = [prefix_range(*prefix) for prefix in known.prefixes()]
        if found := {(first, last) for first, last in own for a, b in theirs if first < b and a < last}:
            names, snomed, shared = [*names, *known.names], [*snomed, *known.snomed], shared | found
    names += [describe(span[0]).partition(",")[0] for span in own if span not in shared]
    return criteria.model_copy(update={"names": tuple(names), "snomed": tuple(snomed)})


@cache
def _named_targets() -> list[Target]:
    return [each for each in map(_read, sorted((OWN_TABLES / "targets").glob("*.toml"))) if each.names]


def high_risk_bounds() -> Ints:
    """The known comorbidities that put a patient in the paper's high-risk cohort, as bounds for `within`."""
    conditions = own_table("high_risk").values()
    return _bounds(prefix_range(*prefix) for codes in conditions for prefix in Criteria(**codes).prefixes())


def within(bounds: Ints, codes: Ints) -> Bools:
    """Whether each code lies in one of the half-open ranges `[lo0, hi0, lo1, hi1, ...]`."""
    return np.asarray(np.searchsorted(bounds, codes, side="right") % 2 == 1)


def _bounds(ranges: Iterable[Range]) -> Ints:
    bounds: list[int] = []
    for first, last in sorted(ranges):
        if bounds and first <= bounds[-1]:
            bounds[-1] = max(bounds[-1], last)
        else:
            bounds += first, last
    return np.array(bounds, np.int64)


def _mentions(names: tuple[str, ...], text: str) -> bool:
    return bool(names) and _drug_pattern(names).search(text) is not None


@cache
def _drug_pattern(names: tuple[str, ...]) -> re.Pattern[str]:
    # A name must start a word, but pharmacy systems run on after it: `DONEPEZILHCL`, `Aricept10mg`.
    return re.compile(rf"(?<![^\W\d_])(?:{'|'.join(map(re.escape, names))})", re.IGNORECASE)


def _with_brands(names: Iterable[str]) -> tuple[str, ...]:
    brands = own_table("dementia_drugs")
    return tuple(dict.fromkeys(alias for name in names for alias in (name, *brands.get(name, ()))))


def _read(path: Path) -> Target:
    try:
        written = Target.model_validate(read_toml(path))
    except ValidationError as error:
        raise InputError(f"{path}: {_first_fault(error)}.") from None
    exclude = _checked(written.exclude, f"{path}: exclude.")
    return _checked(written, f"{path}: ").model_copy(update={"exclude": exclude})


def _checked(criteria: Written, where: str) -> Written:
    """The criteria with each code spelt the usual way. A prefix that no code can match is an error."""
    spelt: dict[str, list[str]] = {system: [] for system in SYSTEMS}
    for system in SYSTEMS:
        for prefix in getattr(criteria, system):
            code = normalise(prefix, system, 0)
            if not _can_match(code):
                raise InputError(f"{where}{system}: {_why_no_match(prefix, system)}.")
            spelt[system].append(dotted(code))
    codes = {system: tuple(listed) for system, listed in spelt.items()}
    return criteria.model_copy(update={**codes, "drugs": _with_brands(criteria.drugs)})


def _can_match(code: int) -> bool:
    """ICD-9 is closed. An unlisted ICD-10 prefix may be new or the WHO's, but `G30.x` is a wildcard."""
    if code < 0:
        return False
    listed = code_table().keys[code & ROW_MASK] == code & KEY_MASK
    return bool(listed) or (system_of(code) == "icd10" and not undotted(code).endswith("X"))


def _why_no_match(prefix: str, system: System) -> str:
    other: System = "icd9" if system == "icd10" else "icd10"
    if _can_match(normalise(prefix, other, 0)):
        return f"{prefix!r} belongs under {other}"
    return f"{prefix!r} matches no code. Give one code or prefix of three or more characters in each string"


def _first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    key = ".".join(part for part in fault["loc"] if isinstance(part, str))
    advice = {
        "extra_forbidden": f"is not a known key ({', '.join(Target.model_fields)})",
        "missing": "is missing",
        "string_type": 'needs text in quotes, such as "331.0": a number loses its zeros',
        "tuple_type": 'must be a list, such as ["first", "second"]',
        "model_type": "must be a table with the lists icd9, icd10 or drugs",
    }
    problem = advice.get(fault["type"], fault["msg"].removeprefix("Value error, "))
    return f"{key} {problem}".strip()
