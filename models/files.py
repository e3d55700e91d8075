"""Reading a TOML file, writing a file whole or not at all, and scratch folders that are cleared away."""

import fcntl
import os
import shutil
import socket
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from zcor.models.errors import InputError

_REMOVALS = 20


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from None


@contextmanager
def atomically(destination: Path, shared: bool = False) -> Iterator[Path]:
    """Yield a hidden path to write; it takes the name `destination` once it is safely on disk.

    Only its owner can read it, unless it holds no patient data and so is `shared`.
    """
    with scratch_folder(destination.parent) as folder:
        draft = folder / f"draft-{destination.name}"
        yield draft
        for path in (*draft.rglob("*"), draft):
            if not shared:
                with suppress(PermissionError):  # Some file systems have no modes.
                    path.chmod(path.stat().st_mode & 0o7700)
            _sync(path)
        draft.replace(destination)
        _sync(destination.parent)


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A hidden folder that only its owner can enter. Those that killed runs left in `parent` are removed."""
    parent = parent or Path(tempfile.gettempdir())
    parent.mkdir(parents=True, exist_ok=True)
    prefix = f".zcor-{socket.gethostname()}."  # Shared storage may not carry locks between machines.
    for lock_path in parent.glob(f"{prefix}*/.lock"):
        with suppress(OSError), lock_path.open("r+b") as abandoned:
            fcntl.flock(abandoned, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(lock_path.parent)
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).resolve()
    try:
        with (folder / ".unlocked").open("wb") as lock:
            with suppress(OSError):  # Without locks, the folder is never taken for abandoned.
                fcntl.flock(lock, fcntl.LOCK_EX)
                (folder / ".unlocked").rename(folder / ".lock")
            yield folder
    finally:
        for _ in range(_REMOVALS):  # A task that is still running may add a file, until the folder is gone.
            shutil.rmtree(folder, ignore_errors=True)
            if not folder.exists():
                break


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
