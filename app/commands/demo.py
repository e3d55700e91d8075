"""The store that a command reads: the user's, with the demo models behind it under `--demo`."""

from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

from zcor.app.commands.console import console, progress_bar
from zcor.models.files import atomically
from zcor.models.store.store import Store


def open_store(root: Path, demo: bool) -> Store:
    """The demo models are cached apart, so that they can never answer without being asked for."""
    if not demo:
        return Store(root)
    cache = user_cache_path("zcor") / f"demo-{version('zcor')}"
    if not cache.exists():
        from zcor.training.demo import train_demo

        console.print("Training the demo models on simulated patients. This happens once.")
        try:
            with atomically(cache) as draft:
                train_demo(Store(draft), progress_bar)
        except OSError:
            if not cache.exists():  # Else another process trained them meanwhile.
                raise
    return Store(root, cache)
