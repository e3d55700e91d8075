"""What a CDS client sends: a `patient-view` call, and feedback on cards."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, SecretStr, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from zcor.models.readers.fhir.references import from_url
from zcor.models.readers.fhir.resources import FhirError
from zcor.models.records.parsing import FEW_FIELDS, load_json
from zcor.models.records.requests import MAX_ID_LENGTH

MAX_FEEDBACK = 1000

PatientId = Annotated[str, Field(max_length=MAX_ID_LENGTH, pattern=r"^\.*[A-Za-z0-9_-][A-Za-z0-9._-]*$")]
"""Safe to put in a query."""


def is_clinician(user: str) -> bool:
    return from_url(user).key.startswith(("Practitioner/", "PractitionerRole/"))


class Element(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, hide_input_in_errors=True)

    def __repr_args__(self) -> tuple[()]:
        return ()


Message = TypeVar("Message", bound=Element)


def parse_message(kind: type[Message], body: bytes) -> Message:
    try:
        return kind.model_validate(load_json(body))
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False, include_context=False)[0]
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
    plainer = {"model_type": "should be an object", "tuple_type": "should be a list"}
    raise FhirError(f"request{path}", plainer.get(first["type"], first["msg"]))


class Coding(Element):
    system: str | None = None
    code: str | None = None
    display: str | None = None


class HookContext(Element):
    user_id: Annotated[str, Field(pattern=r"[A-Z][A-Za-z]+/.+")]
    patient_id: PatientId
    encounter_id: str | None = None


class FhirAuthorization(Element):
    access_token: SecretStr = Field(alias="access_token")


class HookCall(Element):
    hook: Literal["patient-view"]
    hook_instance: str
    context: HookContext
    fhir_server: str | None = None
    fhir_authorization: FhirAuthorization | None = None
    prefetch: Annotated[dict[str, dict[str, Any] | None], FEW_FIELDS] | None = None


class AcceptedSuggestion(Element):
    id: str


class OverrideReason(Element):
    reason: Coding | None = None
    user_comment: str | None = None
    extension: Annotated[dict[str, Any], FEW_FIELDS] | None = None
    """Where Epic puts a reason that the site defined."""


class CardFeedback(Element):
    card: Annotated[str, Field(max_length=64)]
    outcome: Literal["accepted", "overridden"]
    outcome_timestamp: Annotated[str, Field(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]+(Z|[+-][0-9:]+)$")]
    accepted_suggestions: Annotated[tuple[AcceptedSuggestion, ...], Field(fail_fast=True)] = ()
    override_reason: OverrideReason | Annotated[list[OverrideReason], Field(max_length=20)] | None = Field(
        None, validation_alias=AliasChoices("overrideReason", "overrideReasons")
    )
    """Epic sends it under the plural."""

    @model_validator(mode="after")
    def _names_what_was_accepted(self) -> Self:
        if self.outcome == "accepted" and not self.accepted_suggestions:
            raise ValueError("an accepted outcome needs acceptedSuggestions")
        return self


class Feedback(Element):
    feedback: Annotated[list[CardFeedback], Field(min_length=1, max_length=MAX_FEEDBACK, fail_fast=True)]
