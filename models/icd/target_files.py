"""Reading targets: the built-in files, a user's own, and those that 0.1.0 stored without their meaning."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from zcor.models.errors import InputError
from zcor.models.files import read_toml
from zcor.models.icd.codes import KEY_MASK, ROW_MASK, SYSTEMS, System, dotted, system_of, undotted
from zcor.models.icd.descriptions import describe
from zcor.models.icd.mentions import Mentions
from zcor.models.icd.normalise import normalise
from zcor.models.icd.sources import OWN_TABLES, own_table
from zcor.models.icd.table import code_table
from zcor.models.icd.targets import OVERRIDE_REASONS, Codes, Criteria, Target

DEFAULT_TARGET = "dementia"
BUILT_IN_TARGETS = tuple(sorted(path.stem for path in (OWN_TABLES / "targets").glob("*.toml")))

_BORROWED = {"suggestion", "override_reasons", "comorbidities", "service"}
"""What a target that does not say takes from the built-in one for the same disease."""

Written = TypeVar("Written", bound=Codes)


def load_target(name_or_path: str | Path, drugs: bool = False) -> Target:
    """A built-in target or a TOML file. With `drugs`, its treatments count as the diagnosis."""
    if name_or_path in BUILT_IN_TARGETS:
        target = _built_in(str(name_or_path))
    elif Path(name_or_path).is_file():
        target = _read(Path(name_or_path))
    else:
        raise InputError(
            f"The target {name_or_path} is neither a file nor one of {', '.join(BUILT_IN_TARGETS)}."
        )
    if drugs and not target.drugs:
        same = None if target.treatments else _same_disease(target)
        return target.model_copy(update={"drugs": (same or target).treatments})
    return target


def is_built_in(target: Target) -> bool:
    return target.name in BUILT_IN_TARGETS and target.ranges() == _built_in(target.name).ranges()


def stored_target(stored: Any) -> Any:
    """A manifest's target, with the meaning that 0.1.0 did not store. Its codes and drugs are unchanged."""
    if not isinstance(stored, Mapping) or "title" in stored:
        return stored
    target = Target.model_validate(stored)
    same = _same_disease(target)
    meaning = same.model_dump(include=_BORROWED) if same else {}
    if same and target.name in BUILT_IN_TARGETS:
        meaning |= _built_in(target.name).model_dump(include={"title", "description"})
    # That release had one CDS service, whatever the target.
    return {**meaning, "service": _built_in(DEFAULT_TARGET).service, **stored}


@cache
def mentions_of(target: Target) -> Mentions:
    """What in unread text may be the target, or something that it excludes."""
    parts = [_named(criteria) for criteria in (target, target.exclude)]
    return Mentions(
        (prefix for part in parts for prefix in part.prefixes()),
        (name for part in parts for name in part.names),
        (concept for part in parts for concept in part.snomed),
        (phrase for part in parts for phrase in part.lookalikes),
    )


def _named(criteria: Criteria) -> Criteria:
    """Codes without names take those of the built-in targets that hold them, else their own titles."""
    if criteria.names:
        return criteria
    found: dict[str, Any] = {"names": (), "snomed": criteria.snomed, "lookalikes": criteria.lookalikes}
    unnamed, same = set(criteria.ranges()), _same_disease(criteria)
    for known in _diseases():
        held = {own for own in criteria.ranges() for a, b in known.ranges() if a <= own[0] and own[1] <= b}
        if held or known is same:
            found = {key: (*values, *getattr(known, key)) for key, values in found.items()}
            unnamed -= held
    found["names"] += tuple(describe(first).partition(",")[0] for first, _ in sorted(unnamed))
    return criteria.model_copy(update=found)


def _same_disease(codes: Codes) -> Target | None:
    """The built-in target with which more than half of these prefixes share a code."""
    own = codes.ranges()

    def shared(known: Target) -> int:
        theirs = known.ranges()
        return sum(any(first < b and a < last for a, b in theirs) for first, last in own)

    best = max(_diseases(), key=shared)
    return best if 2 * shared(best) > len(own) else None


@cache
def _diseases() -> list[Target]:
    return [each for each in map(_built_in, BUILT_IN_TARGETS) if each.names]


@cache
def _built_in(name: str) -> Target:
    return _read(OWN_TABLES / "targets" / f"{name}.toml", own=True)


def _read(path: Path, own: bool = False) -> Target:
    values = read_toml(path)
    if (base := values.pop("based_on", None)) not in (None, *BUILT_IN_TARGETS):
        raise InputError(f"{path}: based_on must be one of {', '.join(BUILT_IN_TARGETS)}.")
    if isinstance(listed := values.get("comorbidities"), list):
        values["comorbidities"] = [_condition(each, path) for each in listed]
    try:
        target = Target.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{path}: {_first_fault(error)}.") from None
    if not own:  # The tests check the built-in files.
        exclude = _checked(target.exclude, f"{path}: exclude.")
        conditions = tuple(_checked(each, f"{path}: comorbidities.") for each in target.comorbidities)
        target = _checked(target, f"{path}: ")
        target = target.model_copy(update={"exclude": exclude, "comorbidities": conditions})

    if same := _built_in(base) if base else None if own else _same_disease(target):
        target = target.model_copy(update={key: getattr(same, key) for key in _BORROWED - values.keys()})
    if base:
        target = _narrowing(target, _built_in(base))
    withholding = _with_brands(target.exclude.drugs + target.treatments)
    return target.model_copy(
        update={
            "drugs": _with_brands(target.drugs),
            "treatments": _with_brands(target.treatments),
            "exclude": target.exclude.model_copy(update={"drugs": withholding}),
            "override_reasons": OVERRIDE_REASONS | target.override_reasons,
        }
    )


def _narrowing(target: Target, base: Target) -> Target:
    """Whatever withholds the base's risk withholds this one."""
    excluded = {
        key: getattr(target.exclude, key) + getattr(base, key) + getattr(base.exclude, key)
        for key in Criteria.model_fields
    }
    return target.model_copy(
        update={
            "exclude": Criteria(**excluded),
            "other_families": base.other_families + target.other_families,
            "treatments": target.treatments or base.treatments,
        }
    )


def _condition(written: Any, path: Path) -> Any:
    if not isinstance(written, str):
        return written
    if written not in (known := _table("conditions")):
        raise InputError(
            f"{path}: comorbidities: {written!r} is none of {', '.join(sorted(known))}. "
            'Give another as { name = "gout", icd10 = ["M10"] }.'
        )
    return {"name": written, **known[written]}


def _with_brands(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(alias for name in names for alias in (name, *_table("brands").get(name, ()))))


_table = cache(own_table)


def _checked(criteria: Written, where: str) -> Written:
    """With each code spelt the usual way. A prefix that no code can match is an error."""
    spelt: dict[str, list[str]] = {system: [] for system in SYSTEMS}
    for system in SYSTEMS:
        for prefix in getattr(criteria, system):
            code = normalise(prefix, system, 0)
            if not _can_match(code):
                raise InputError(f"{where}{system}: {_why_no_match(prefix, system)}.")
            spelt[system].append(dotted(code))
    return criteria.model_copy(update={system: tuple(listed) for system, listed in spelt.items()})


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
        "extra_forbidden": f"is not a known key ({', '.join(Target.model_fields)}, based_on)",
        "missing": "is missing",
        "string_type": 'needs text in quotes, such as "331.0": a number loses its zeros',
        "tuple_type": 'must be a list, such as ["first", "second"]',
        "model_type": "must be a table with the lists icd9, icd10 or drugs",
    }
    problem = advice.get(fault["type"], fault["msg"].removeprefix("Value error, "))
    return f"{key} {problem}".strip()
