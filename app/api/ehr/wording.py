"""How a model is spoken of to clinicians. Every word that is particular to one disease is here."""

from collections.abc import Mapping
from typing import Annotated, NamedTuple

from pydantic import Field
from typing_extensions import TypedDict

from zcor.models.store.artifact import Manifest


class Wording(NamedTuple):
    outcome: str
    suggestion: str
    override_reasons: Mapping[str, str]


_DISMISSALS = {
    "declined": "The patient declines",
    "not-appropriate": "Not appropriate for this patient",
    "record-wrong": "The record is wrong or incomplete",
}
_DEMENTIA = Wording(
    "dementia", "Offer a cognitive assessment", {"assessed": "Cognition was assessed recently", **_DISMISSALS}
)
SERVICE_ID = "dementia-risk"
SERVICE_TITLE = "Dementia risk screen"
_BY_TARGET = {
    **dict.fromkeys(("dementia", "adrd", "adrd-paper", "adrd-expanded"), _DEMENTIA),
    "mci": _DEMENTIA._replace(outcome="mild cognitive impairment"),
}


def wording(target: str) -> Wording:
    general = Wording(target, "Offer an assessment", {"assessed": "Assessed recently", **_DISMISSALS})
    return _BY_TARGET.get(target, general)


class ModelWords(TypedDict):
    outcome: Annotated[str | None, Field(description="What a risk model predicts, in a clinician's words.")]
    specificity: Annotated[
        float | None,
        Field(description="The share of non-cases under the threshold, if that is how it was set."),
    ]
    share: Annotated[float | None, Field(description="The share above it, if that is how it was set.")]
    within_ages: Annotated[
        list[int], Field(description="The ages at which a band with a threshold of its own starts.")
    ]


def model_words(manifest: Manifest) -> ModelWords:
    if manifest.kind != "risk":
        return {"outcome": None, "specificity": None, "share": None, "within_ages": []}
    settings = manifest.details["settings"]
    return {
        "outcome": wording(manifest.details["study"]["target"]["name"]).outcome,
        "specificity": settings["specificity"] if settings["threshold"] == "specificity" else None,
        "share": settings.get("share"),
        "within_ages": settings.get("within_ages", []),
    }
