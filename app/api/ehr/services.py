"""Each risk model as a CDS Hooks service of its own."""

from collections.abc import Sequence

from zcor.app.api.registry import Loaded
from zcor.models.risk.scorer import Scorer


def services(models: Sequence[Loaded[Scorer]]) -> dict[str, Loaded[Scorer]]:
    """By id, which is `NAME-risk`. An id that a target states goes to the first of its models."""
    stated: dict[str, str] = {}
    for model in models:
        if id := model.model.model.target.service:
            stated.setdefault(id, model.artifact.manifest.name)
    ids, found = {name: id for id, name in stated.items()}, {}
    for model in models:
        name = model.artifact.manifest.name
        found[ids.get(name) or (f"{name}~risk" if f"{name}-risk" in stated else f"{name}-risk")] = model
    return found
