"""Which codes a target's list lacks, going by CMS's mappings between ICD-9 and ICD-10."""

import csv
from collections import defaultdict
from functools import cache

from zcor.models.icd import sources
from zcor.models.icd.codes import SYSTEMS, System, dotted, pack
from zcor.models.icd.targets import Target

MAX_LISTED = 12


def missing_equivalents(target: Target) -> list[str]:
    """The codes that are neither listed nor excluded, though all that they map to is the target."""
    missing = []
    for system, other in zip(SYSTEMS, reversed(SYSTEMS), strict=True):
        wanted = tuple(prefix for each, prefix in target.prefixes() if each == other)
        known = tuple(p for part in (target, target.exclude) for each, p in part.prefixes() if each == system)
        for code, meanings in _mappings(system).items():
            if not code.startswith(known) and any(
                all(match.startswith(wanted) for match in choices) for choices in meanings.values()
            ):
                missing.append(dotted(pack(system, code)))
    return missing


def equivalents_warning(target: Target) -> str | None:
    if not (missing := missing_equivalents(target)):
        return None
    more = f" and {len(missing) - MAX_LISTED} more" * (len(missing) > MAX_LISTED)
    return (
        f"The target {target.name} lacks {', '.join(missing[:MAX_LISTED])}{more}, which CMS's General "
        "Equivalence Mappings equate with its codes. Patients who have only those count as undiagnosed."
    )


@cache
def _mappings(system: System) -> dict[str, dict[str, list[str]]]:
    """For each code, the alternatives in the other system. A combination code has a list for each part."""
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    name = sources.ICD9_TO_ICD10 if system == "icd9" else sources.ICD10_TO_ICD9
    _, *rows = csv.reader(sources.published(name).read_text().splitlines())
    for code, match, *_, part in rows:
        found[code][part].append(match)
    return found
