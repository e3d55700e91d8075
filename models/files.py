"""Reading a TOML file, and writing a file or folder so that it appears whole or not at all."""

import os
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from zcor.models.errors import InputError


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from None


@contextmanager
def atomically(destination: Path) -> Iterator[Path]:
    """Yield a hidden path beside `destination` to write; it takes that name once it is safely on disk."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    draft = destination.with_name(f".{uuid4().hex[:12]}-{destination.name}")
    try:
        yield draft
        for path in (*draft.rglob("*"), draft):
            _sync(path)
        draft.replace(destination)
        _sync(destination.parent)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink(missing_ok=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
