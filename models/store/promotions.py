"""Which version of a name is in use, and the record of who made it so."""

import fcntl
import getpass
import os
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from zcor.models.errors import ArtifactError
from zcor.models.files import atomically
from zcor.models.store.artifact import VERSION_PATTERN, Manifest

ACTIVE, HISTORY = "ACTIVE", "HISTORY"
CHANCE_AUC = 0.5


class Promotion(BaseModel):
    """A line of `HISTORY`. Of a promotion by 0.1.0, only `version` is known."""

    version: str
    when: datetime | None = None
    who: str | None = None
    account: str | None = None
    """The operating system's user."""
    why: str | None = None


def unproven(manifest: Manifest) -> str | None:
    """Why this version is not to become active by itself, if so."""
    if manifest.kind != "risk" or not (metrics := manifest.details.get("metrics")):
        return None
    # Horizon 0 is no forecast, so it speaks only for a model that has no other.
    ahead = [found for years, found in metrics.items() if years != "0" or len(metrics) == 1]
    if not (intervals := [found["auc_interval"] for found in ahead if "auc_interval" in found]):
        return "there were too few patients to show that it is better than chance"
    low, high = max(intervals)
    if low > CHANCE_AUC:
        return None
    return f"it is not shown to be better than chance (its AUC lies between {low:.3f} and {high:.3f})"


def activate(folder: Path, why: str | None, who: str | None = None) -> None:
    """Make the version in `folder` the active one."""
    account, history, active = _account(), folder.parent / HISTORY, folder.parent / ACTIVE
    lock = os.open(folder.parent, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some file systems have no locks.
            fcntl.flock(lock, fcntl.LOCK_EX)
        now = datetime.now(UTC)
        entry = Promotion(version=folder.name, when=now, who=who or account, account=account, why=why)
        # The history is not parsed, so that damage to it cannot stop a rollback.
        # It is replaced and not appended to, since another user may own the file.
        lines = history.read_bytes().splitlines() if history.exists() else []
        replaced = active.read_text(errors="replace").strip() if active.exists() else ""
        if re.fullmatch(VERSION_PATTERN, replaced) and not (lines and replaced.encode() in lines[-1]):
            lines.append(Promotion(version=replaced).model_dump_json().encode())  # It left no line.
        with atomically(history, shared=True) as new_history, atomically(active, shared=True) as new_active:
            new_history.write_bytes(b"\n".join([*lines, entry.model_dump_json().encode(), b""]))
            new_active.write_text(folder.name + "\n")
    finally:
        os.close(lock)


def read_history(folder: Path) -> list[Promotion]:
    """Of the name whose folder this is, oldest first."""
    lines = (folder / HISTORY).read_bytes().splitlines() if (folder / HISTORY).exists() else []
    try:
        return [Promotion.model_validate_json(line) for line in lines if line.strip()]
    except ValidationError:
        raise ArtifactError(f"model {folder.name} is damaged: a line of {HISTORY} is unreadable") from None


def _account() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return f"uid {os.getuid()}"
