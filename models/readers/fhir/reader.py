"""Finding the resources in Bundles and other containers, and refusing what is only part of a history."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from zcor.models.readers.fhir import attributes, resources
from zcor.models.readers.fhir.concepts import SnomedMap
from zcor.models.readers.fhir.events import asked_by
from zcor.models.readers.fhir.facts import Fact, Person
from zcor.models.readers.fhir.interpreter import MODIFIED, NOT_READ, Interpreter
from zcor.models.readers.fhir.labels import Label, label_of
from zcor.models.readers.fhir.references import Name
from zcor.models.readers.fhir.resources import CLINICAL, FhirError, PartialHistoryError, parse

_TYPE = re.compile(r"[A-Z][a-z][A-Za-z]+")
# FHIR's issue types `too-costly`, `security` and `transient`, with the children of the last two.
_WITHHELD = frozenset(
    {"too-costly", "security", "login", "unknown", "expired", "forbidden", "suppressed"}
    | {"transient", "lock-error", "no-store", "exception", "timeout", "incomplete", "throttled"}
)
_EPIC_NO_RESULTS = "4101"


class Reader:
    def __init__(self, snomed: SnomedMap, labelled: bool = False, with_attributes: bool = False) -> None:
        self.facts: list[Fact] = []
        self.counts: Counter[str] = Counter()
        """What was left out or assumed, and how often."""
        self.labels: dict[str, Label] = {}
        """By patient id, if `labelled`."""
        self.options: Collection[str] = ()
        """The names of Parameters that the caller has read."""
        self.outcomes = 0
        """The OperationOutcomes read."""
        self._labelled, self.with_attributes = labelled, with_attributes
        self._interpreter = Interpreter(snomed, self.facts, self.counts)

    def read(self, value: Any, path: str, full_url: str = "", included: bool = False) -> None:
        """Add the facts in parsed JSON: a resource of any type, which `path` locates in messages."""
        try:
            kind = _type_of(value)
            if kind in CLINICAL:
                self.add(parse(CLINICAL[kind], value), full_url, value, included)
            elif kind == "Coverage" and self.with_attributes:
                self.facts += attributes.of_coverage(value)
            elif kind == "Bundle":
                self._bundle(parse(resources.Bundle, value))
            elif kind == "Parameters":
                self._parameters(parse(resources.Parameters, value).parameter, ".parameter")
            elif kind == "OperationOutcome":
                self._outcome(parse(resources.OperationOutcome, value))
            else:
                self.counts[NOT_READ] += 1
        except FhirError as error:
            raise error.within(path) from None

    def add(
        self, resource: resources.Resource, full_url: str = "", value: Any = None, included: bool = False
    ) -> None:
        """Add the facts of a resource and of those it contains. `value` is a Patient's whole JSON."""
        interpreter = self._interpreter
        interpreter.container += 1
        interpreter.incidental = included
        counted = interpreter.add(resource, full_url)
        self._describe(resource, value)
        interpreter.incidental = True
        for place, inner in enumerate(resource.contained):
            try:
                kind = _type_of(inner)
                modified = kind == "Condition" and resource.modifier_extension
                if kind in CLINICAL and (counted or modified or kind == "Patient"):
                    inner = _modified(inner) if modified else inner
                    held = parse(CLINICAL[kind], inner)
                    interpreter.add(held, f"#{interpreter.container}#{held.id}")
                    self._describe(held, inner)
            except FhirError as error:
                raise error.within(f".contained[{place}]") from None

    def _describe(self, resource: resources.Resource, value: Any) -> None:
        if isinstance(resource, resources.Patient):
            person = self.facts[-1]
            assert isinstance(person, Person)
            if self._labelled:
                self.labels.setdefault(person.id, label_of(value))
            if self.with_attributes and person.names:
                self.facts += attributes.of_patient(value, Name(person.names[0]))

    def _bundle(self, bundle: resources.Bundle) -> None:
        if bundle.linked("next", "previous", "prev"):
            raise PartialHistoryError(".link", "this is one page of a search; send the entries of all pages")
        if bundle.meta and resources.Concept(bundle.meta.security).has("redacted"):
            raise PartialHistoryError(".meta.security", "the server has withheld some of the results")
        self.facts += asked_by(bundle.linked("self") or "")
        matches = 0
        for place, value in enumerate(bundle.entry):
            try:
                matches += self._entry(parse(resources.Entry, value))
            except FhirError as error:
                raise error.within(f".entry[{place}]") from None
        if (bundle.total or 0) > matches:
            raise PartialHistoryError(".total", "the search found more than the Bundle holds")

    def _entry(self, entry: resources.Entry) -> bool:
        """Whether it is one of the matches that a search's `total` counts."""
        if entry.request and entry.request.method == "DELETE":
            raise PartialHistoryError("", "a deletion belongs to a list of changes, which is no history")
        if entry.response and entry.response.status.startswith(("4", "5")):
            raise PartialHistoryError(".response", "this request failed, so data may be missing")
        if entry.response and entry.response.outcome is not None:
            self.read(entry.response.outcome, ".response.outcome")
        if entry.resource is None:
            if not (entry.request or entry.response):
                raise FhirError("", "should hold a resource")
            return False
        resource = entry.resource
        if entry.modifier_extension:
            if _type_of(resource) not in CLINICAL.keys() - {"Patient"}:
                self.counts[MODIFIED.format("Bundle entries")] += 1
                return entry.search.mode not in ("include", "outcome")
            resource = _modified(resource)
        self.read(resource, ".resource", entry.full_url or "", entry.search.mode == "include")
        is_outcome = entry.resource["resourceType"] == "OperationOutcome"
        return not is_outcome and entry.search.mode not in ("include", "outcome")

    def _parameters(self, parameters: Sequence[resources.Parameter], path: str) -> None:
        for place, parameter in enumerate(parameters):
            if parameter.resource is not None:
                self.read(parameter.resource, f"{path}[{place}].resource")
            elif parameter.part:
                try:
                    self._parameters(parameter.part, ".part")
                except FhirError as error:
                    raise error.within(f"{path}[{place}]") from None
            elif parameter.name not in self.options:
                self.counts["Parameters that hold no resource, and were not read"] += 1

    def _outcome(self, outcome: resources.OperationOutcome) -> None:
        self.outcomes += 1
        for issue in outcome.issue:
            severity = (issue.severity or "").lower()
            if (code := (issue.code or "").lower()) in _WITHHELD:
                raise PartialHistoryError(
                    "", f"an OperationOutcome reports that data was withheld or cut short ({code})"
                )
            if severity in ("error", "fatal"):
                raise PartialHistoryError("", "an OperationOutcome reports a failure, so data may be missing")
            if severity == "warning" and not issue.details.has(_EPIC_NO_RESULTS):
                self.counts["Warnings from the server, in an OperationOutcome"] += 1


def _modified(resource: dict[str, Any]) -> dict[str, Any]:
    """Marked as modified like what holds it, so that its diagnoses are still searched for the target."""
    return {**resource, "modifierExtension": [{}]}


def _type_of(value: Any) -> str:
    kind = value.get("resourceType") if isinstance(value, dict) else None
    if not (isinstance(kind, str) and (kind in CLINICAL or _TYPE.fullmatch(kind))):
        raise FhirError("", "should be a FHIR resource: a JSON object with a resourceType, such as Patient")
    return kind
