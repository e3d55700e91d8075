"""From a CodeableConcept, which may say one thing in several code systems, to ICD codes."""

from collections import defaultdict
from collections.abc import Mapping

from zcor.models.icd.cells import ASIDE, UNREAD, read_cell, system_named
from zcor.models.icd.codes import System
from zcor.models.icd.normalise import ICD10_START
from zcor.models.readers.fhir.resources import Concept

SnomedMap = Mapping[str, tuple[str, ...]]

Code = tuple[str, System | None]
"""Without a system, it is text marked as `UNREAD` or `ASIDE`."""

_ICD10_CM, _ICD10_WHO, _ICD10_NATIONAL, _ICD9_CM, _SNOMED = range(5)  # Best first.
_SYSTEMS = {
    "http://hl7.org/fhir/sid/icd-10-cm": _ICD10_CM,
    "http://terminology.hl7.org/CodeSystem/icd10CM": _ICD10_CM,
    "urn:oid:2.16.840.1.113883.6.90": _ICD10_CM,
    "http://hl7.org/fhir/sid/icd-10": _ICD10_WHO,
    "http://terminology.hl7.org/CodeSystem/icd10": _ICD10_WHO,
    "urn:oid:2.16.840.1.113883.6.3": _ICD10_WHO,
    "http://hl7.org/fhir/sid/icd-9-cm": _ICD9_CM,
    "http://hl7.org/fhir/sid/icd-9-cm/diagnosis": _ICD9_CM,
    "http://terminology.hl7.org/CodeSystem/icd9cm": _ICD9_CM,
    "urn:oid:2.16.840.1.113883.6.103": _ICD9_CM,
    "urn:oid:2.16.840.1.113883.6.2": _ICD9_CM,
    "http://snomed.info/sct": _SNOMED,
    "urn:oid:2.16.840.1.113883.6.96": _SNOMED,
}


def icd_codes(concept: Concept, snomed: SnomedMap) -> tuple[Code, ...]:
    """The codes of the best system that has a usable one. A diagnosis can need two: G30.9 with F02.80."""
    written: defaultdict[int, list[str]] = defaultdict(list)
    for coding in concept.coding:
        if coding.system and coding.code and (rank := _rank(coding.system)) is not None:
            written[rank] += snomed.get(coding.code, ()) if rank == _SNOMED else [coding.code]
    for rank, texts in sorted(written.items()):
        system: System = "icd9" if rank == _ICD9_CM else "icd10"
        usable = {text: max(read_cell(text, system, ICD10_START).codes) >= 0 for text in texts}
        if any(usable.values()):
            return tuple(
                (text, system) if is_read else (ASIDE + text, None) for text, is_read in usable.items()
            )
    return ()


def unread(concept: Concept) -> tuple[Code, ...]:
    """A diagnosis that is unusable. All that it says is kept, to be searched for the target."""
    return ((UNREAD + _said(concept), None),)


def aside(concept: Concept) -> tuple[Code, ...]:
    """Words that are searched for the target too, but are no diagnosis."""
    return ((ASIDE + said, None),) if (said := _said(concept)) else ()


def is_snomed(concept: Concept) -> bool:
    return any(_SYSTEMS.get(coding.system or "") == _SNOMED for coding in concept.coding)


def _rank(system: str) -> int | None:
    if system in _SYSTEMS:
        return _SYSTEMS[system]
    return _ICD10_NATIONAL if system_named(system) == "icd10" else None


def _said(concept: Concept) -> str:
    codes = sorted({coding.code for coding in concept.coding if coding.code})
    return "; ".join(filter(None, [*codes, concept.words()])).lstrip(UNREAD)
