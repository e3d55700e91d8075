"""What a command says of a version that it has stored."""

from zcor.app.commands.console import console
from zcor.models.store.artifact import Artifact
from zcor.models.store.store import Store


def advise_promotion(store: Store, artifact: Artifact) -> None:
    """Only a name's first version becomes active by itself."""
    if store.active(artifact.manifest.name) != artifact.manifest.version:
        console.print(f"To put this version to use: zcor models promote {artifact.reference}")
