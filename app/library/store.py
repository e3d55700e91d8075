"""The user's store, with the demo models behind it when they are asked for."""

import hashlib
import os
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

import zcor
from zcor.app.console import log, progress_bar
from zcor.models.files import atomically
from zcor.models.store import DEFAULT_STORE
from zcor.models.store.artifact import Artifact
from zcor.models.store.promotions import unproven
from zcor.models.store.store import Store


def open_store(root: str | Path | None, demo: bool = False) -> Store:
    root = Path(root or os.environ.get("ZCOR_STORE") or DEFAULT_STORE)
    return Store(root, demo_store() if demo else None)


def demo_store() -> Path:
    """The demo models are cached apart, so that they can never answer without being asked for."""
    cache = user_cache_path("zcor") / f"demo-{version('zcor')}-{_code_digest()}"
    if not cache.exists():
        from zcor.training.demo import train_demo

        log.warning("Training the demo models on simulated patients. This happens once.")
        try:
            with atomically(cache) as draft:
                train_demo(Store(draft), progress_bar)
        except OSError:
            if not cache.exists():  # Else another process trained them meanwhile.
                raise
    return cache


def _code_digest() -> str:
    """Of all that makes the demo, since a checkout changes while its version number stays."""
    digest = hashlib.sha256()
    for package in ("models", "training"):
        for file in sorted((Path(zcor.__file__).parent / package).rglob("*")):
            if file.suffix in (".py", ".toml", ".html", ".css"):
                digest.update(file.read_bytes())
    return digest.hexdigest()[:12]


def advise_promotion(store: Store, artifact: Artifact) -> None:
    """Say so if it did not become active by itself."""
    if not store.is_active(artifact):
        if reason := unproven(artifact.manifest):
            log.warning("This version was not made active, since %s.", reason)
        log.warning("To put this version to use: zcor models promote %s", artifact.reference)
