"""The parts of FHIR R4 resources that are read. Everything else in them is ignored."""

from typing import Annotated, Any, TypeVar, get_args

import msgspec
from msgspec import Meta, Struct, field

from zcor.models.errors import InputError

MAX_CODINGS = 200

Key = Annotated[str, Meta(max_length=2000)]
"""An id, identifier or URL. It is copied wherever it is used."""


class FhirError(InputError):
    """`expression` is the FHIRPath of the element at fault. No value from the input is quoted."""

    def __init__(self, expression: str, message: str) -> None:
        super().__init__(expression, message)
        self.expression, self.message = expression, message

    def __str__(self) -> str:
        return f"{self.expression}: {self.message}"

    def within(self, path: str) -> "FhirError":
        """The same fault, located from the element that holds this one."""
        return type(self)(path + self.expression, self.message)


class PartialHistoryError(FhirError):
    """The input shows that it holds only part of a history."""


class Element(Struct, rename="camel", frozen=True, gc=False):
    """No field is a `Literal`, since msgspec's message about one quotes the input."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


Parsed = TypeVar("Parsed", bound=Element)


def parse(kind: type[Parsed], value: Any, path: str = "") -> Parsed:
    """From parsed JSON. It stops at the first fault."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        message, _, place = str(error).partition(" - at `$")
    raise FhirError(path + place.rstrip("`"), f"is not as in FHIR R4. {message}")


class Coding(Element, frozen=True):
    system: Key | None = None
    code: str | None = None
    display: str | None = None


Codings = Annotated[tuple[Coding, ...], Meta(max_length=MAX_CODINGS)]


class Concept(Element, frozen=True):
    coding: Codings = ()
    text: str | None = None

    def has(self, *codes: str) -> bool:
        return bool(self.coding) and any((each.code or "").strip().lower() in codes for each in self.coding)

    def words(self) -> str:
        names = filter(None, [self.text, *(coding.display for coding in self.coding)])
        return "; ".join(dict.fromkeys(names))


class Identifier(Element, frozen=True):
    system: Key | None = None
    value: Key | None = None


class Reference(Element, frozen=True):
    reference: Key | None = None
    type: str | None = None
    identifier: Identifier = Identifier()
    display: str | None = None


class Period(Element, frozen=True):
    start: str | None = None
    end: str | None = None


class Modifiable(Element, frozen=True, kw_only=True):
    modifier_extension: tuple[Any, ...] | None = None
    """It may reverse the meaning of what carries it."""


class Resource(Modifiable, frozen=True, kw_only=True, tag_field="resourceType", tag=True):
    """Each class is named after its `resourceType`."""

    id: Key | None = None
    identifier: tuple[Identifier, ...] = ()
    contained: tuple[Any, ...] = ()


class PatientLink(Element, frozen=True):
    other: Reference = Reference()
    type: str = ""


class Patient(Resource, frozen=True):
    gender: str | None = None
    birth_date: str | None = None
    deceased_boolean: bool | None = None
    deceased_date_time: str | None = None
    link: tuple[PatientLink, ...] = ()


class Condition(Resource, frozen=True):
    subject: Reference
    code: Concept = Concept()
    verification_status: Concept | None = None
    category: tuple[Concept, ...] = ()
    encounter: Reference | None = None
    recorded_date: str | None = None
    onset_date_time: str | None = None
    onset_period: Period = Period()


class Procedure(Resource, frozen=True):
    """An Encounter may list one among its diagnoses."""

    subject: Reference = Reference()
    status: str | None = None
    code: Concept = Concept()
    performed_date_time: str | None = None
    performed_period: Period = Period()


class Quantity(Element, frozen=True):
    value: float | str | None = None
    comparator: str | None = None
    unit: str | None = None
    code: str | None = None


class Result(Resource, frozen=True):
    """What an Observation and each of its components have."""

    code: Concept = Concept()
    value_quantity: Quantity | None = None
    value_codeable_concept: Concept | None = None
    value_string: str | None = None
    value_integer: float | None = None
    value_boolean: bool | None = None


class Observation(Result, frozen=True):
    subject: Reference = Reference()
    status: str | None = None
    effective_date_time: str | None = None
    effective_instant: str | None = None
    effective_period: Period = Period()
    issued: str | None = None
    component: tuple[Result, ...] = ()
    has_member: tuple[Reference, ...] = ()


class EncounterDiagnosis(Modifiable, frozen=True):
    condition: Reference = Reference()


class Encounter(Resource, frozen=True):
    subject: Reference | None = None
    status: str | None = None
    setting: Coding = field(default=Coding(), name="class")
    period: Period = Period()
    reason_code: tuple[Concept, ...] = ()
    reason_reference: tuple[Reference, ...] = ()
    diagnosis: tuple[EncounterDiagnosis, ...] = ()


class ClaimDiagnosis(Modifiable, frozen=True):
    sequence: int | None = None
    diagnosis_codeable_concept: Concept | None = None
    diagnosis_reference: Reference | None = None


class ClaimItem(Modifiable, frozen=True):
    diagnosis_sequence: tuple[int, ...] = ()
    serviced_date: str | None = None
    serviced_period: Period = Period()
    product_or_service: Concept = Concept()


class ClaimProcedure(Modifiable, frozen=True):
    date: str | None = None
    procedure_codeable_concept: Concept = Concept()


class Claim(Resource, frozen=True):
    patient: Reference
    status: str = "active"
    use: str = "claim"
    type: Concept = Concept()
    sub_type: Concept = Concept()
    billable_period: Period = Period()
    diagnosis: tuple[ClaimDiagnosis, ...] = ()
    procedure: tuple[ClaimProcedure, ...] = ()
    item: tuple[ClaimItem, ...] = ()


class ExplanationOfBenefit(Claim, frozen=True): ...


class MedicationUse(Resource, frozen=True, kw_only=True):
    status: str | None = None
    do_not_perform: bool | None = None
    medication_codeable_concept: Concept = Concept()
    medication_reference: Reference = Reference()
    authored_on: str | None = None
    when_handed_over: str | None = None
    effective_date_time: str | None = None
    effective_period: Period = Period()
    date_asserted: str | None = None
    subject: Reference


class MedicationRequest(MedicationUse, frozen=True): ...


class MedicationStatement(MedicationUse, frozen=True): ...


class MedicationAdministration(MedicationUse, frozen=True): ...


class MedicationDispense(MedicationUse, frozen=True):
    subject: Reference = Reference()
    """Optional here alone: a ward's stock is dispensed to nobody."""


class Medication(Resource, frozen=True):
    code: Concept = Concept()


Clinical = (
    Patient
    | Condition
    | Procedure
    | Observation
    | Encounter
    | Claim
    | ExplanationOfBenefit
    | Medication
    | MedicationRequest
    | MedicationStatement
    | MedicationAdministration
    | MedicationDispense
)
CLINICAL: dict[str, type[Resource]] = {kind.__name__: kind for kind in get_args(Clinical)}


class Issue(Element, frozen=True):
    severity: str | None = None
    code: str | None = None
    details: Concept = Concept()


class OperationOutcome(Element, frozen=True):
    issue: tuple[Issue, ...] = ()


class Parameter(Element, frozen=True):
    name: str = ""
    resource: Any = None
    part: tuple["Parameter", ...] = ()
    value_date: str | None = None
    value_date_time: str | None = None
    value_string: str | None = None


class Parameters(Element, frozen=True):
    parameter: tuple[Parameter, ...] = ()


class Link(Element, frozen=True):
    relation: str | None = None
    url: str | None = None


class EntrySearch(Element, frozen=True):
    mode: str | None = None


class EntryRequest(Element, frozen=True):
    method: str | None = None


class EntryResponse(Element, frozen=True):
    status: str = "200"
    outcome: Any = None


class Entry(Modifiable, frozen=True):
    full_url: Key | None = None
    resource: Any = None
    search: EntrySearch = EntrySearch()
    request: EntryRequest | None = None
    response: EntryResponse | None = None


class Labels(Element, frozen=True):
    security: Codings = ()


class Bundle(Element, frozen=True):
    meta: Labels | None = None
    total: int | None = None
    link: tuple[Link, ...] = ()
    entry: tuple[Any, ...] = ()
    """Each is parsed when it is read, so that a large Bundle is not held twice."""

    def linked(self, *relations: str) -> str | None:
        return next((link.url for link in self.link if link.relation in relations), None)
