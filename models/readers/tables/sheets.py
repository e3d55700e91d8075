"""What the containers of a table share. A `Sheet` gives a header and batches of raw cells."""

import codecs
import gzip
import re
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Protocol, cast

import charset_normalizer
import polars as pl

from zcor.models.errors import InputError

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".psv", ".tab")
SAS_SUFFIXES = (".sas7bdat", ".xpt")
SEPARATORS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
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
    return (
        not hidden
        and suffix_of(path) in (*TEXT_SUFFIXES, *SAS_SUFFIXES, ".parquet", ".xlsx")
        and path.is_file()
    )


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield cast(BinaryIO, file)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path.name} is not a whole gzip file") from None


def text_blocks(path: Path, size: int) -> Iterator[bytes]:
    """The file as UTF-8 without a byte-order mark, whether it is in that, UTF-16 or Windows-1252."""
    decoder = None
    with open_bytes(path) as file:
        try:
            while block := file.read(size):
                if decoder is None and not block.isascii():
                    decoder = codecs.getincrementaldecoder(_encoding(block, cut=len(block) == size))()
                yield decoder.decode(block, len(block) < size).encode() if decoder else block
        except UnicodeError:
            raise InputError(f"{path.name} is not text in one encoding; save it as UTF-8") from None


def _encoding(block: bytes, cut: bool) -> str:
    sample = block.rstrip(bytes(range(128, 256))) if cut else block  # Without half a character.
    # The detector can take a UTF-8 symbol, such as a minus sign, for three letters.
    if sample.decode(errors="ignore").encode() == sample:
        return "utf-8-sig"
    match = charset_normalizer.from_bytes(sample, threshold=99, cp_isolation=_ENCODINGS).best()
    return match.encoding if match and match.encoding != "utf_8" else "utf-8-sig"


def likeness(cells: Sequence[str], known: Collection[str]) -> tuple[int, int]:
    """How much a row looks like the header: by the `known` simplified names in it, then by its width."""
    return len({simplified(cell) for cell in cells}.intersection(known)), sum(map(bool, cells))
