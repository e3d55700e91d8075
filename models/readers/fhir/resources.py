"""The parts of FHIR R4 resources that are read. Everything else in them is ignored."""

from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from zcor.models.errors import InputError

MAX_CODINGS = 200


class FhirError(InputError):
    """`expression` is the FHIRPath of the element at fault. No value from the input is quoted."""

    def __init__(self, expression: str, message: str) -> None:
        super().__init__(f"{expression}: {message}")
        self.expression = expression


class Element(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, hide_input_in_errors=True)

    def __repr_args__(self) -> tuple[()]:
        return ()


Parsed = TypeVar("Parsed", bound=Element)


def parse(kind: type[Parsed], value: Any, path: str) -> Parsed:
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False, include_context=False)[0]
    path += "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
    plainer = {"model_type": "should be an object, as in FHIR R4", "tuple_type": "should be a list"}
    raise FhirError(path, plainer.get(first["type"], first["msg"]))


class Coding(Element):
    system: str | None = None
    code: str | None = None
    display: str | None = None


class Concept(Element):
    coding: tuple[Coding, ...] = Field((), max_length=MAX_CODINGS)
    text: str | None = None

    def has(self, *codes: str) -> bool:
        return bool(self.coding) and any((each.code or "").strip().lower() in codes for each in self.coding)

    def words(self) -> str:
        names = filter(None, [self.text, *(coding.display for coding in self.coding)])
        return "; ".join(dict.fromkeys(names))


class Identifier(Element):
    system: str | None = None
    value: str | None = None


class Reference(Element):
    reference: str | None = None
    identifier: Identifier = Identifier()
    display: str | None = None


class Period(Element):
    start: str | None = None
    end: str | None = None


class Resource(Element):
    resource_type: str
    id: str | None = None
    identifier: tuple[Identifier, ...] = ()
    contained: tuple[Any, ...] = ()


class Patient(Resource):
    gender: str | None = None
    birth_date: str | None = None
    deceased_boolean: bool | None = None
    deceased_date_time: str | None = None


class Condition(Resource):
    subject: Reference
    code: Concept = Concept()
    verification_status: Concept = Concept()
    category: tuple[Concept, ...] = ()
    encounter: Reference = Reference()
    recorded_date: str | None = None
    onset_date_time: str | None = None
    onset_period: Period = Period()


class EncounterDiagnosis(Element):
    condition: Reference = Reference()


class Encounter(Resource):
    subject: Reference | None = None
    status: str | None = None
    setting: Coding = Field(Coding(), alias="class")
    period: Period = Period()
    reason_code: tuple[Concept, ...] = ()
    diagnosis: tuple[EncounterDiagnosis, ...] = ()


class ClaimDiagnosis(Element):
    sequence: int | None = None
    diagnosis_codeable_concept: Concept | None = None
    diagnosis_reference: Reference | None = None


class ClaimItem(Element):
    diagnosis_sequence: tuple[int, ...] = ()
    serviced_date: str | None = None
    serviced_period: Period = Period()
    product_or_service: Concept = Concept()


class Claim(Resource):
    """Also an ExplanationOfBenefit, which has the same elements."""

    patient: Reference
    status: Literal["active", "cancelled", "draft", "entered-in-error"] = "active"
    use: Literal["claim", "preauthorization", "predetermination"] = "claim"
    type: Concept = Concept()
    sub_type: Concept = Concept()
    billable_period: Period = Period()
    diagnosis: tuple[ClaimDiagnosis, ...] = ()
    item: tuple[ClaimItem, ...] = ()


class MedicationUse(Resource):
    """A MedicationRequest, -Statement, -Dispense or -Administration."""

    subject: Reference
    status: str | None = None
    do_not_perform: bool | None = None
    medication_codeable_concept: Concept = Concept()
    medication_reference: Reference = Reference()
    authored_on: str | None = None
    when_handed_over: str | None = None
    effective_date_time: str | None = None
    effective_period: Period = Period()
    date_asserted: str | None = None


class Medication(Resource):
    code: Concept = Concept()


class Issue(Element):
    severity: str | None = None


class OperationOutcome(Element):
    issue: tuple[Issue, ...] = ()


class Link(Element):
    relation: str | None = None
    url: str | None = None


class EntryRequest(Element):
    method: str | None = None


class EntryResponse(Element):
    status: str = "200"


class Entry(Element):
    full_url: str | None = None
    resource: Any = None
    request: EntryRequest = EntryRequest()
    response: EntryResponse = EntryResponse()


class Bundle(Element):
    total: int | None = None
    link: tuple[Link, ...] = ()
    entry: tuple[Entry, ...] = ()

    def linked(self, *relations: str) -> str | None:
        return next((link.url for link in self.link if link.relation in relations), None)
