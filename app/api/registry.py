"""The models in memory. A promoted version is checked, loaded and warmed before it replaces the old one."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from zcor.app.logs import log, trace
from zcor.models.errors import ArtifactError, ModelNotFoundError, ZcorError
from zcor.models.files import atomically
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


class InUse(BaseModel):
    """What the workers serve. One that starts later cannot tell this from the store alone."""

    versions: dict[str, str] = {}
    """Each name's last version that loaded."""
    defaults: dict[Kind, str] = {}
    """The names that became the default as the store's own, or as the only one of their kind."""


class Registry:
    def __init__(
        self, store: Store, kinds: Iterable[ModelKind[Any]], defaults: Mapping[Kind, str], state: Path
    ) -> None:
        self.store = store
        self._in_use_file = state / "models.json"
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
            for name in store.waiting():
                store.active(name)  # Its error says how to promote one.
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
        in_use, stored = self._read_in_use(), self.store.names()
        before, active = in_use.model_copy(deep=True), dict(self.active)
        for name in stored:
            try:
                reference = f"{name}@{self.store.active(name)}"
                if name not in active or active[name].artifact.reference != reference:
                    active[name] = self._load(reference)
                    log("model loaded", model=reference)
                in_use.versions[name] = reference
                self.refused.pop(name, None)
            except ZcorError as error:
                if self.refused.get(name) != str(error):
                    log("model refused", "error", model=name, reason=str(error))
                self.refused[name] = str(error)
                if name not in active and name in in_use.versions:
                    with suppress(ZcorError):
                        active[name] = self._load(in_use.versions[name])
        if stored:  # An empty store is more likely a lost volume than a wish.
            for name in {*active, *self.refused, *in_use.versions} - {*stored, *self.defaults.values()}:
                active.pop(name, None)
                self.refused.pop(name, None)
                if name not in in_use.defaults.values():
                    in_use.versions.pop(name, None)
        self.active = active
        # A kind's only model stays its default when a second name appears, so training breaks no caller.
        for kind in self._loaders.keys() - self.defaults.keys():
            names = self.names(kind)
            if in_use.defaults.get(kind) in (*names, *self.refused):
                self.defaults[kind] = in_use.defaults[kind]
            elif (recorded := self._recorded_default(kind)) in (*names, *self.refused):
                self.defaults[kind] = in_use.defaults[kind] = recorded
            elif len(names) == 1 and not self.refused:
                self.defaults[kind] = in_use.defaults[kind] = names[0]
        if in_use != before:
            self._write_in_use(in_use)

    def _recorded_default(self, kind: Kind) -> str:
        with suppress(ZcorError):  # A damaged model is among the refused.
            return self.store.default(kind) or ""
        return ""

    def fault(self) -> str | None:
        """Why a request that names no model would fail."""
        try:
            for kind in self.defaults:
                self.find(kind, None)
            if "risk" not in self.defaults and self.store.names("risk"):
                self.find("risk", None)
        except ModelNotFoundError as error:
            return f"there is no default model, so set ZCOR_MODEL: {error}"
        except ZcorError as error:
            return str(error)
        return None

    def require_remembered(self) -> None:
        """Raise if other workers serve a model that this one could not load."""
        if missing := self._read_in_use().versions.keys() - self.active.keys():
            raise ArtifactError(f"the other workers serve {', '.join(sorted(missing))}, which does not load")

    def forget_unloaded(self) -> None:
        """At the start of the whole service, no other worker holds what this one could not load."""
        in_use = self._read_in_use()
        in_use.versions = {name: loaded.artifact.reference for name, loaded in self.active.items()}
        self._write_in_use(in_use)

    def _read_in_use(self) -> InUse:
        with suppress(OSError, ValidationError):
            return InUse.model_validate_json(self._in_use_file.read_bytes())
        return InUse()

    def _write_in_use(self, in_use: InUse) -> None:
        with suppress(OSError), atomically(self._in_use_file) as draft:  # A full disk stops no promotion.
            draft.write_text(in_use.model_dump_json())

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
