"""The store: `STORE/NAME/VERSION/` for each artifact, and `STORE/NAME/ACTIVE` naming the one in use."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version as installed_version
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from zcor.models.errors import ArtifactError, InputError, ModelNotFoundError
from zcor.models.files import atomically
from zcor.models.store.artifact import (
    FORMAT_VERSION,
    MANIFEST,
    NAME_PATTERN,
    VERSION_PATTERN,
    Artifact,
    Kind,
    Manifest,
    sha256,
)
from zcor.models.store.promotions import ACTIVE, Promotion, activate, read_history, unproven

DEFAULT = ".default"


class Listing(NamedTuple):
    name: str
    version: str
    active: bool
    artifact: Artifact | None
    fault: str = ""
    """Why there is no artifact."""


class Store:
    """Writes go to `root`. A name that it lacks is looked for in `overlay`, which holds the demo models."""

    def __init__(self, root: Path, overlay: Path | None = None) -> None:
        self.root = root
        self.roots = [root] if overlay is None else [root, overlay]

    def names(self, kind: Kind | None = None) -> list[str]:
        """Those that have an active version."""
        folders = {path.parent.name for root in self.roots for path in root.glob(f"*/{ACTIVE}")}
        names = sorted(name for name in folders if re.fullmatch(NAME_PATTERN, name))
        return [name for name in names if kind is None or self.open(name).manifest.kind == kind]

    def waiting(self) -> list[str]:
        """The names of which no version has been promoted."""
        folders = (path for root in self.roots for path in root.glob("*/"))
        names = {path.name for path in folders if re.fullmatch(NAME_PATTERN, path.name) and _versions(path)}
        return sorted(names - set(self.names()))

    def versions(self, name: str) -> list[str]:
        """Oldest first."""
        return _versions(self._folder(name))

    def active(self, name: str) -> str:
        if not (file := self._folder(name) / ACTIVE).exists():
            newest = f"{name}@{self.versions(name)[-1]}"
            raise ModelNotFoundError(
                f"model {name} has no active version: name one, as {newest}, or read its report and then "
                f"run `zcor models promote {newest}`"
            )
        version = file.read_text(errors="replace").strip()
        if not re.fullmatch(VERSION_PATTERN, version):
            raise ArtifactError(f"model {name} is damaged: {ACTIVE} names no version; promote one")
        return version

    def is_active(self, artifact: Artifact) -> bool:
        name = artifact.manifest.name
        return name in self.names() and self.active(name) == artifact.manifest.version

    def history(self, name: str) -> list[Promotion]:
        """Oldest first, so the last is of the active version."""
        promotions = read_history(self._folder(name))
        if name in self.names() and self.active(name) not in [each.version for each in promotions[-1:]]:
            promotions.append(Promotion(version=self.active(name)))
        return promotions

    def catalogue(self) -> list[Listing]:
        """Every version, the damaged ones too."""
        listings, waiting = [], self.waiting()
        for name in sorted([*self.names(), *waiting]):
            active = ""
            try:
                active = "" if name in waiting else self.active(name)
            except ArtifactError as error:
                listings.append(Listing(name, "", False, None, str(error)))
            for version in sorted({*self.versions(name), active} - {""}):
                try:
                    listings.append(
                        Listing(name, version, version == active, Artifact.open(self._folder(name) / version))
                    )
                except ArtifactError as error:
                    listings.append(Listing(name, version, version == active, None, str(error)))
        return listings

    def open(self, reference: str) -> Artifact:
        """`NAME@VERSION`, or `NAME` for its active version."""
        name, _, version = reference.partition("@")
        if version and version not in self.versions(name):
            raise ModelNotFoundError(f"model {name} has no such version; `zcor models list` shows them")
        return Artifact.open(self._folder(name) / (version or self.active(name)))

    def resolve(self, kind: Kind, reference: str | None) -> Artifact:
        """The model named, else the store's default, else the only one of its kind."""
        if reference is None and (reference := self.default(kind)) is None:
            names = self.names(kind) or [name for name in self.waiting() if self._kind(name) == kind][:1]
            if not names:
                raise ModelNotFoundError(f"the store has no {kind} model: train or import one, or use --demo")
            if len(names) > 1:
                raise ModelNotFoundError(
                    f"the store has several {kind} models: name one of {', '.join(names)}"
                )
            reference = names[0]
        artifact = self.open(reference)
        if artifact.manifest.kind != kind:
            raise ModelNotFoundError(f"{artifact.reference} is a {artifact.manifest.kind} model, not {kind}")
        return artifact

    def default(self, kind: Kind) -> str | None:
        """The name that answers when none is given, where the store has recorded one."""
        file = self.root / DEFAULT
        name = file.read_text(errors="replace").strip() if file.is_file() else None
        return name if name and name in self.names() and self._kind(name) == kind else None

    def set_default(self, name: str) -> None:
        with atomically(self.root / DEFAULT, shared=True) as draft:
            draft.write_text(name + "\n")

    def check_name(self, name: str, kind: Kind) -> None:
        """Refuse a name that `save` would refuse, before long work starts."""
        if not re.fullmatch(NAME_PATTERN, name):
            raise InputError("a model's name has up to 64 letters, digits, dots, dashes and underscores")
        if name in (*self.names(), *self.waiting()) and (held := self._kind(name)) != kind:
            raise InputError(f"the name {name} belongs to a {held} model: choose another")

    def save(
        self,
        name: str,
        kind: Kind,
        *,
        demo: bool,
        details: dict[str, Any],
        files: Mapping[str, bytes],
        version: str | None = None,
    ) -> Artifact:
        """Write a new version. Files that are to name theirs take it from `new_version` first."""
        self.check_name(name, kind)
        manifest = Manifest(
            format_version=FORMAT_VERSION,
            name=name,
            version=version or new_version(),
            kind=kind,
            created=datetime.now(UTC),
            zcor_version=installed_version("zcor"),
            demo=demo,
            details=details,
            files={file: sha256(content) for file, content in files.items()},
        )
        manifest.checksum = manifest.expected_checksum()
        return self.add(manifest, files)

    def add(self, manifest: Manifest, files: Mapping[str, bytes]) -> Artifact:
        """Write a version that was made here or elsewhere. Adding the same one again changes nothing.

        It becomes active if its name has no active version, unless it is `unproven`.
        """
        self.check_name(manifest.name, manifest.kind)
        folder = self.root / manifest.name / manifest.version
        if not folder.exists():
            _write(folder, {**files, MANIFEST: manifest.model_dump_json(indent=1).encode()})
        elif Artifact.open(folder).manifest.checksum != manifest.checksum:
            raise InputError(f"the store already has a different {manifest.name}@{manifest.version}")
        if not (folder.parent / ACTIVE).exists() and not unproven(manifest):
            activate(folder, "Automatic: the name had no active version")
        return Artifact.open(folder)

    def promote(self, reference: str, why: str | None = None, who: str | None = None) -> Artifact:
        artifact = self.open(reference)
        artifact.verify()
        activate(artifact.folder, why, who)
        return artifact

    def _kind(self, name: str) -> Kind:
        return self.open(name if name in self.names() else f"{name}@{self.versions(name)[-1]}").manifest.kind

    def _folder(self, name: str) -> Path:
        folders = [root / name for root in self.roots] if re.fullmatch(NAME_PATTERN, name) else []
        for folder in chain(
            (each for each in folders if (each / ACTIVE).exists()), filter(_versions, folders)
        ):
            return folder
        raise ModelNotFoundError("the store has no model of that name; `zcor models list` shows what it has")


def new_version() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"[:-3]


def _versions(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.glob("*") if re.fullmatch(VERSION_PATTERN, path.name))


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    try:
        with atomically(folder, shared=True) as draft:
            draft.mkdir()
            for file, content in files.items():
                (draft / file).write_bytes(content)
    except OSError as error:
        raise InputError(f"cannot write the model to {folder.parent}: {error.strerror}") from None
