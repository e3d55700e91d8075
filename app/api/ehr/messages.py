"""What a CDS client sends: a `patient-view` call, and feedback on cards."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, SecretStr, model_validator

from zcor.models.readers.fhir.references import from_url
from zcor.models.readers.fhir.resources import Coding, Element
from zcor.models.records.requests import MAX_ID_LENGTH

MAX_FEEDBACK = 1000

_BARE_ID = r"^\.*[A-Za-z0-9_-][A-Za-z0-9._-]*$"


class HookContext(Element):
    user_id: Annotated[str, Field(pattern=r"[A-Z][A-Za-z]+/.+")]
    patient_id: Annotated[str, Field(max_length=MAX_ID_LENGTH, pattern=_BARE_ID)]

    @property
    def user_is_clinician(self) -> bool:
        return from_url(self.user_id).key.startswith(("Practitioner/", "PractitionerRole/"))


class FhirAuthorization(Element):
    access_token: SecretStr = Field(alias="access_token")


class HookCall(Element):
    hook: Literal["patient-view"]
    hook_instance: str
    context: HookContext
    fhir_server: str | None = None
    fhir_authorization: FhirAuthorization | None = None
    prefetch: dict[str, dict[str, Any] | None] | None = None


class AcceptedSuggestion(Element):
    id: str


class OverrideReason(Element):
    reason: Coding | None = None
    user_comment: str | None = None


class CardFeedback(Element):
    card: Annotated[str, Field(max_length=64)]
    outcome: Literal["accepted", "overridden"]
    outcome_timestamp: Annotated[str, Field(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]+(Z|[+-][0-9:]+)$")]
    accepted_suggestions: tuple[AcceptedSuggestion, ...] = ()
    override_reason: OverrideReason | None = None

    @model_validator(mode="after")
    def _names_what_was_accepted(self) -> Self:
        if self.outcome == "accepted" and not self.accepted_suggestions:
            raise ValueError("an accepted outcome needs acceptedSuggestions")
        return self


class Feedback(Element):
    feedback: Annotated[list[CardFeedback], Field(min_length=1, max_length=MAX_FEEDBACK, fail_fast=True)]
