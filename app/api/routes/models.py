"""What the store holds, and each version's report."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter
from fastapi.responses import HTMLResponse
from pydantic import Field

from zcor.app.api.dependencies import (
    Call,
    KeyedCall,
)
from zcor.app.api.ehr.wording import ModelWords, model_words
from zcor.app.api.problems import Problem
from zcor.models.store.artifact import REPORT, Artifact, Kind

router = APIRouter(tags=["models"])

# A report may have been imported from another site, so it gets no script, no network and no origin.
_REPORT_POLICY = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class StoredModel(ModelWords):
    name: str
    version: str
    kind: Kind
    created: datetime
    demo: Annotated[bool, Field(description="Trained on simulated patients: not for clinical use.")]
    active: Annotated[bool, Field(description="This version answers for its name.")]
    default: Annotated[bool, Field(description="This version answers when no model is named.")]
    target: Annotated[str | None, Field(description="What a risk model predicts.")]
    horizons: Annotated[list[int] | None, Field(description="A risk model's, in years.")]
    report: Annotated[str | None, Field(description="The path of its report.")]


@router.get("/v1/models")
def list_models(call: KeyedCall) -> list[StoredModel]:
    """Every readable version of every model, oldest first within a name."""
    return [
        _described(call, each.artifact) for each in call.service.models.store.catalogue() if each.artifact
    ]


def _described(call: Call, artifact: Artifact) -> StoredModel:
    manifest, models = artifact.manifest, call.service.models
    report = call.link(f"/v1/models/{manifest.name}/{manifest.version}/report")
    study = manifest.details.get("study", {}) if manifest.kind == "risk" else {}
    serving, default = (models.ready(manifest.kind, reference) for reference in (manifest.name, None))
    return {
        "name": manifest.name,
        "version": manifest.version,
        "kind": manifest.kind,
        "created": manifest.created,
        "demo": manifest.demo,
        "active": serving is not None and serving.artifact.reference == artifact.reference,
        "default": default is not None and default.artifact.reference == artifact.reference,
        "target": study.get("target", {}).get("name"),
        "horizons": study.get("horizons"),
        **model_words(manifest),
        "report": report if REPORT in manifest.files else None,
    }


@router.get("/v1/models/{name}/{version}/report", response_class=HTMLResponse)
def read_report(call: KeyedCall, name: str, version: str) -> HTMLResponse:
    """The report that was written when this version was trained."""
    artifact = call.service.models.store.open(f"{name}@{version}")
    if REPORT not in artifact.manifest.files:
        raise Problem(404, "this model has no report")
    return HTMLResponse(artifact.read(REPORT), headers={"Content-Security-Policy": _REPORT_POLICY})
