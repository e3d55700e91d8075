"""Append-only parts that stay in memory while they are small, and otherwise go to a private folder."""

from collections import Counter, defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from zcor.models.errors import InputError, LimitError
from zcor.models.files import scratch_folder

MEMORY_BYTES = 64 << 20
MAX_PART_BYTES = 2 << 30
"""A part is loaded whole. This allows each of a shard's patients 16,384 rows on average."""

Part = bytes | Path
Piece = bytes | memoryview


class Spill:
    def __init__(self, scratch: Path | None) -> None:
        self._scratch = scratch
        self._folder: Path | None = None
        self._pieces: defaultdict[str, list[Piece]] = defaultdict(list)
        self._held = 0
        self._written: Counter[str] = Counter()
        self._cleanup = ExitStack()
        self._writer = ThreadPoolExecutor(1, "spill")
        self._writing: Future[None] | None = None

    def append(self, name: str, piece: Piece) -> None:
        self._pieces[name].append(piece)
        self._held += len(piece)
        if self._held > MEMORY_BYTES:
            self._flush()

    def part(self, name: str) -> Part:
        """All that was appended under this name. Call it only after the last `append`."""
        if self._folder is None:
            return b"".join(self._pieces.pop(name, ()))
        if self._pieces:
            self._flush()
        self._wait()
        return self._folder / name if name in self._written else b""

    def remove(self) -> None:
        self._writer.shutdown()
        self._cleanup.close()

    def _flush(self) -> None:
        if self._folder is None:
            self._folder = self._cleanup.enter_context(scratch_folder(self._scratch))
        for name, pieces in self._pieces.items():
            self._written[name] += sum(map(len, pieces))
            if self._written[name] > MAX_PART_BYTES:
                raise LimitError(
                    "some patients have far more rows than any history: is a join repeating them?"
                )
        self._wait()
        self._writing = self._writer.submit(_write, self._folder, self._pieces)
        self._pieces, self._held = defaultdict(list), 0

    def _wait(self) -> None:
        if self._writing is not None:
            self._writing.result()


def _write(folder: Path, parts: dict[str, list[Piece]]) -> None:
    for name, pieces in parts.items():
        with (folder / name).open("ab") as file:
            file.writelines(pieces)


def contents(part: Part) -> bytes:
    if isinstance(part, bytes):
        return part
    try:
        return part.read_bytes()
    except FileNotFoundError:
        raise InputError(
            f"the staged data in {part.parent} cannot be seen; "
            "on a cluster, --scratch must be storage that every worker shares"
        ) from None
