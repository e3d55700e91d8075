"""From a CodeableConcept, which may say one thing in several code systems, to ICD codes."""

from collections import defaultdict
from collections.abc import Mapping

from zcor.models.icd.codes import System
from zcor.models.icd.normalise import ICD10_START, normalise
from zcor.models.readers.fhir.resources import Concept

SnomedMap = Mapping[str, tuple[str, ...]]

Code = tuple[str, System | None]
"""Without a system, it is the text of a diagnosis that cannot be read."""

_ICD10_CM, _ICD10_WHO, _ICD9_CM, _SNOMED = range(4)  # Best first.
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
        rank = _SYSTEMS.get(coding.system or "")
        if rank is not None and coding.code:
            # The WHO writes a dagger and asterisk pair as one code with a space.
            written[rank] += snomed.get(coding.code, ()) if rank == _SNOMED else coding.code.split()
    for rank, texts in sorted(written.items()):
        system: System = "icd9" if rank == _ICD9_CM else "icd10"
        if usable := [text for text in dict.fromkeys(texts) if normalise(text, system, ICD10_START) >= 0]:
            return tuple((text, system) for text in usable)
    return ()


def unread(concept: Concept) -> Code:
    """All that a concept says, to be searched for the target. The `?` keeps it from being read as ICD."""
    said = [*sorted({coding.code for coding in concept.coding if coding.code}), concept.words()]
    return "?" + "; ".join(filter(None, said)), None


def is_snomed(concept: Concept) -> bool:
    return any(_SYSTEMS.get(coding.system or "") == _SNOMED for coding in concept.coding)
