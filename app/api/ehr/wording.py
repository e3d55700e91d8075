"""How a stored model is spoken of to clinicians."""

from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from zcor.models.risk.study import Study
from zcor.models.store.artifact import Manifest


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
        "outcome": Study.model_validate(manifest.details["study"]).target.title,
        "specificity": settings["specificity"] if settings["threshold"] == "specificity" else None,
        "share": settings.get("share"),
        "within_ages": settings.get("within_ages", []),
    }
