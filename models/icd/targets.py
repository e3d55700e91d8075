"""Targets: which codes and drugs are the outcome, which rule a patient out, and how it is spoken of."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from zcor.models.compiled import Bools, Ints
from zcor.models.icd.codes import ROW_MASK, SYSTEMS, System, pack, prefix_range
from zcor.models.icd.table import FAMILY_LENGTH

DrugName = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=3)]
DiseaseName = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"\w{2}")]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]
Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=140)]
Identifier = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]
Range = tuple[int, int]

OVERRIDE_REASONS = {
    "assessed": "Assessed recently",
    "declined": "The patient declines",
    "not-appropriate": "Not appropriate for this patient",
    "record-wrong": "The record is wrong or incomplete",
}


class Codes(BaseModel):
    """Code prefixes, each with its children."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    icd9: tuple[str, ...] = ()
    icd10: tuple[str, ...] = ()

    def prefixes(self) -> Iterator[tuple[System, str]]:
        """Each prefix with its system, undotted."""
        for system in SYSTEMS:
            for prefix in getattr(self, system):
                yield system, prefix.replace(".", "")

    def ranges(self) -> list[Range]:
        return [prefix_range(*prefix) for prefix in self.prefixes()]


class Condition(Codes):
    name: Name

    @model_validator(mode="after")
    def _names_a_code(self) -> Self:
        if not (self.icd9 or self.icd10):
            raise ValueError("list at least one code under icd9 or icd10")
        return self


class Criteria(Codes):
    drugs: tuple[DrugName, ...] = ()
    names: tuple[DiseaseName, ...] = ()
    snomed: tuple[Annotated[str, StringConstraints(pattern="^[0-9]{6,18}$")], ...] = ()
    """Names and SNOMED CT ids are never an outcome. In text that was not read, they withhold a risk."""
    lookalikes: tuple[DiseaseName, ...] = ()
    """Phrases that hold one of the names and mean something else."""


class Target(Criteria, Condition):
    exclude: Criteria = Criteria()
    """These withhold a risk. In follow-up, an excluded code is a competing event."""
    other_families: tuple[str, ...] = ()
    """Families that mostly mean something else, so that their bare parents do not withhold a risk."""
    treatments: tuple[DrugName, ...] = ()
    """Drugs that are given for little else. Loading adds them to `exclude`, and on request to `drugs`."""
    confirm_days: int = Field(0, ge=0, le=3650, strict=True)
    """Unless 0, the outcome is a second target code, at least this many days after the first."""
    comorbidities: tuple[Condition, ...] = ()
    """Reports judge a model apart in the patients who have one of these."""

    title: Name = Field(default_factory=lambda values: values.get("name", ""))
    """What a card or page calls it, in the middle of a sentence."""
    description: Phrase = Field(default_factory=lambda values: values.get("title", ""))
    """What a report calls it."""
    suggestion: Phrase = "Offer an assessment"
    override_reasons: dict[Identifier, Phrase] = OVERRIDE_REASONS
    service: Identifier | None = None
    """The id of its CDS Hooks service, where that is not made from the model's name."""

    def __hash__(self) -> int:
        return hash((self.name, self.icd9, self.icd10))

    def outcome_bounds(self) -> Ints:
        """The target codes, as bounds for `within`."""
        return as_bounds(self.ranges())

    def competing_bounds(self) -> Ints:
        """The excluded codes, which may include the target's own."""
        return as_bounds(self.exclude.ranges())

    def comorbidity_bounds(self) -> Ints:
        return as_bounds(span for condition in self.comorbidities for span in condition.ranges())

    def blocking_bounds(self) -> Ints:
        """The codes that withhold a risk: the target, the excluded, and bare parents that may mean either."""
        prefixes = [*self.prefixes(), *self.exclude.prefixes()]
        parents = [
            pack(system, prefix[:length])
            for system, prefix in prefixes
            if prefix[:FAMILY_LENGTH] not in self.other_families
            for length in range(FAMILY_LENGTH, len(prefix))
        ]
        return as_bounds(
            [*(prefix_range(*prefix) for prefix in prefixes), *((key, key + ROW_MASK + 1) for key in parents)]
        )

    def matches_drug(self, text: str) -> bool:
        """Whether a prescription such as `ARICEPT 10MG` is the outcome."""
        return _mentions(self.drugs, text)

    def blocks_drug(self, text: str) -> bool:
        """Whether a prescription withholds a risk: a target drug or an excluded one."""
        return _mentions(self.drugs + self.exclude.drugs, text)


def within(bounds: Ints, codes: Ints) -> Bools:
    """Whether each code lies in one of the half-open ranges `[lo0, hi0, lo1, hi1, ...]`."""
    return np.asarray(np.searchsorted(bounds, codes, side="right") % 2 == 1)


def as_bounds(ranges: Iterable[Range]) -> Ints:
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
