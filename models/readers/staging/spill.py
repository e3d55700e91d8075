"""Append-only parts that stay in memory while they are small, and otherwise go to a private folder."""

import secrets
import threading
from array import array
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zcor.models.errors import InputError, LimitError
from zcor.models.files import scratch_folder

MEMORY_BYTES = 64 << 20
MAX_PART_BYTES = 2 << 30
"""A part is loaded whole. This allows each of a shard's patients 16,384 rows on average."""

Chunk = bytes | memoryview


class Scratch:
    """A run's folder, made when it is first needed. A pickled copy can write there, and never makes it."""

    def __init__(self, parent: Path | None, folder: Path | None = None) -> None:
        self._parent, self._folder = parent, folder
        self._lock, self._cleanup = threading.Lock(), ExitStack()
        self._removed = False
        self.in_use = folder is not None

    def __reduce__(self) -> tuple[Any, ...]:
        return Scratch, (None, self.folder())

    def folder(self) -> Path:
        with self._lock:
            if self._removed:
                raise FileNotFoundError("the scratch folder has been removed")
            self._folder = self._folder or self._cleanup.enter_context(scratch_folder(self._parent))
            return self._folder

    def is_gone(self) -> bool:
        """Whether the run has ended, or this machine cannot see its folder."""
        return self._removed or (self._folder is not None and not self._folder.is_dir())

    def remove(self) -> None:
        with self._lock:
            self._removed = True
            self._cleanup.close()


class Part(NamedTuple):
    """All that was appended under one name: what is in files, and then what is still `held`."""

    folder: Path | None = None
    extents: bytes = b""
    """Three int64 each: a file's name, and a start and a size in it."""
    held: bytes = b""

    def __repr__(self) -> str:
        return "<Part>"

    def array(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        extents = np.frombuffer(self.extents, np.int64).reshape(-1, 3)
        whole, end = np.empty(extents[:, 2].sum() + len(self.held), np.uint8), 0
        for name, start, size in extents.tolist():
            try:
                with Path(f"{self.folder}/{name}").open("rb") as file:
                    file.seek(start)
                    found = file.readinto(whole[end : end + size].data)
            except FileNotFoundError:
                raise InputError(
                    f"the staged data in {self.folder} cannot be seen; "
                    "on a cluster, --scratch must be storage that every worker shares"
                ) from None
            if found < size:
                raise InputError(f"the staged data in {self.folder} has been cut short")
            end += size
        whole[end:] = np.frombuffer(self.held, np.uint8)
        return whole.view(dtype)

    def text(self) -> bytes:
        return self.array(np.dtype(np.uint8)).tobytes()


class Spilt(NamedTuple):
    """What a finished `Spill` hands to another."""

    extents: dict[str, "array[int]"]
    held: dict[str, list[Chunk]]


class Spill:
    """Each flush is a new file, so a task that dies and is run again spoils nothing."""

    def __init__(self, scratch: Scratch) -> None:
        self.scratch = scratch
        self._chunks: defaultdict[str, list[Chunk]] = defaultdict(list)
        self._held = 0
        self._extents: dict[str, array[int]] = {}
        self._written: Counter[str] = Counter()

    def append(self, name: str, chunk: Chunk) -> None:
        self._chunks[name].append(chunk)
        self._held += len(chunk)
        if self._held > MEMORY_BYTES:
            self._flush()

    def extend(self, later: Spilt) -> None:
        if later.extents:
            self._flush()
        for name, extents in later.extents.items():
            self._note(name, extents)
        for name, chunks in later.held.items():
            for chunk in chunks:
                self.append(name, chunk)

    def finish(self) -> Spilt:
        """After the last `append`. Once any of the run's data is in files, the rest goes there too."""
        if self.scratch.in_use:
            self._flush()
        return Spilt(self._extents, self._chunks)

    def part(self, name: str) -> Part:
        """Call it once for a name, after `finish`."""
        held = b"".join(self._chunks.pop(name, ()))
        if name not in self._extents:
            return Part(held=held)
        return Part(self.scratch.folder(), self._extents.pop(name).tobytes(), held)

    def _flush(self) -> None:
        if not self._chunks:
            return
        folder, number = self.scratch.folder(), secrets.randbits(63)
        self.scratch.in_use = True
        with (folder / str(number)).open("xb") as file:
            for name, chunks in self._chunks.items():
                self._note(name, array("q", (number, file.tell(), sum(map(len, chunks)))))
                file.writelines(chunks)
        self._chunks, self._held = defaultdict(list), 0

    def _note(self, name: str, extents: "array[int]") -> None:
        self._extents.setdefault(name, array("q")).extend(extents)
        self._written[name] += sum(extents[2::3])
        if self._written[name] > MAX_PART_BYTES:
            raise LimitError("some patients have far more rows than any history: is a join repeating them?")
