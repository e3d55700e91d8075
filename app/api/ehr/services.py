"""Each risk model as a CDS Hooks service of its own."""

from collections.abc import Sequence

from zcor.app.api.registry import Loaded
from zcor.models.risk.scorer import Scorer


def services(models: Sequence[Loaded[Scorer]]) -> dict[str, Loaded[Scorer]]:
    """By id, which is `NAME-risk`. An id that a target states goes to the first of its models."""
    stated: dict[str, Loaded[Scorer]] = {}
    for each in models:
        if id := each.model.model.target.service:
            stated.setdefault(id, each)

    def id_of(model: Loaded[Scorer]) -> str:
        id, name = model.model.model.target.service, model.artifact.manifest.name
        if id and stated[id] is model:
            return id
        return f"{name}~risk" if f"{name}-risk" in stated else f"{name}-risk"  # No name or stated id has a ~.

    return {id_of(each): each for each in models}
