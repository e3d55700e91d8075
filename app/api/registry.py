"""The models in memory. A promoted version is checked, loaded and warmed before it replaces the old one."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Generic, TypeVar

from zcor.app.logs import log, trace
from zcor.models.errors import ArtifactError, ModelNotFoundError, ZcorError
from zcor.models.store.artifact import Artifact, Kind
from zcor.models.store.store import Store

Model = TypeVar("Model")

PINNED_VERSIONS = 8
"""How many versions that are not active stay loaded."""


@dataclass(frozen=True)
class ModelKind(Generic[Model]):
    name: Kind
    load: Callable[[Artifact], Model]
    """Gives the model with its kernels warm."""


@dataclass(frozen=True)
class Loaded(Generic[Model]):
    artifact: Artifact
    model: Model


class Registry:
    def __init__(self, store: Store, kinds: Iterable[ModelKind[Any]], defaults: Mapping[Kind, str]) -> None:
        self.store = store
        self.defaults = dict(defaults)
        self.active: dict[str, Loaded[Any]] = {}
        self.refused: dict[str, str] = {}
        """Why a name's active version is not the one in use."""
        self._loaders = {kind.name: kind.load for kind in kinds}
        self._pinned = lru_cache(PINNED_VERSIONS)(self._load)
        self._pinned_defaults: dict[str, Loaded[Any]] = {}
        self._unloadable: dict[str, str] = {}
        """Versions whose checksums are right and that still do not load. Trying again would not help."""
        self.refresh()
        if self.refused and not self.active:
            raise ArtifactError("; ".join(self.refused.values()))
        if not self.active:
            raise ModelNotFoundError(
                f"the store {store.root} is empty: train or import a model, or use --demo"
            )
        for kind, reference in defaults.items():
            loaded = self.find(kind, reference)
            if "@" in reference:
                self._pinned_defaults[reference] = loaded

    def ready(self, kind: Kind, reference: str | None) -> Loaded[Any] | None:
        """The model, if giving it needs no disk."""
        reference = reference or self.defaults.get(kind, "")
        loaded = self.active.get(reference) or self._pinned_defaults.get(reference)
        if loaded is None:
            loaded = self.active.get(reference.partition("@")[0])
            if loaded is None or loaded.artifact.reference != reference:
                return None
        return loaded if loaded.artifact.manifest.kind == kind else None

    def find(self, kind: Kind, reference: str | None) -> Loaded[Any]:
        if (loaded := self.ready(kind, reference)) is not None:
            return loaded
        return self._pinned(self.store.resolve(kind, reference or self.defaults.get(kind)).reference)

    def names(self, kind: Kind) -> list[str]:
        return [name for name, loaded in self.active.items() if loaded.artifact.manifest.kind == kind]

    def refresh(self) -> None:
        active = dict(self.active)
        for name in self.store.names():
            try:
                reference = f"{name}@{self.store.active(name)}"
                if name not in active or active[name].artifact.reference != reference:
                    active[name] = self._load(reference)
                    log("model loaded", model=reference)
                self.refused.pop(name, None)
            except ZcorError as error:
                if self.refused.get(name) != str(error):
                    log("model refused", "error", model=name, reason=str(error))
                self.refused[name] = str(error)
        self.active = active
        # A kind's only model stays its default when a second name appears, so training breaks no caller.
        for kind in self._loaders:
            if len(names := self.names(kind)) == 1 and not self.refused:
                self.defaults.setdefault(kind, names[0])

    def _load(self, reference: str) -> Loaded[Any]:
        artifact = self.store.open(reference)
        if reference not in self._unloadable:
            artifact.verify()
            kind = artifact.manifest.kind
            try:
                return Loaded(artifact, self._loaders[kind](artifact))
            except ZcorError as error:
                self._unloadable[reference] = str(error)
            except Exception as error:
                log("model failed to load", "error", model=reference, trace=trace(error))
                self._unloadable[reference] = f"model {reference} is damaged: its files make no {kind} model"
        raise ArtifactError(self._unloadable[reference])
