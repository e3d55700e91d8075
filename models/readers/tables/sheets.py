"""What the containers of a table share. A `Sheet` gives a header and batches of raw cells."""

import gzip
import re
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Protocol, cast

import polars as pl

from zcor.models.errors import InputError

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".psv", ".tab")
SEPARATORS = ",;\t|"
HEADER_SEARCH_ROWS = 50
BLOCK_BYTES = 8 << 20
MAX_ROW_BYTES = 64 << 20

ROW = "row"
"""The column of every batch that holds the row's number, as an editor or spreadsheet shows it."""


class Sheet(Protocol):
    label: str
    header: Sequence[str]

    def batches(self, places: Sequence[int]) -> Iterator[pl.DataFrame]:
        """`ROW`, and the columns at these ascending places in the header, each named by its place."""


def simplified(name: str) -> str:
    """`Patient ID`, `patient_id` and `PatientId` are one name."""
    return re.sub(r"[\W_]", "", name.lower())


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_table(path: Path) -> bool:
    hidden = path.name.startswith((".", "_", "~$"))
    return not hidden and suffix_of(path) in (*TEXT_SUFFIXES, ".parquet", ".xlsx") and path.is_file()


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield cast(BinaryIO, file)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path.name} is not a whole gzip file") from None


def likeness(cells: Sequence[str], known: Collection[str]) -> tuple[int, int]:
    """How much a row looks like the header: by the `known` simplified names in it, then by its width."""
    return len({simplified(cell) for cell in cells}.intersection(known)), sum(map(bool, cells))
