"""Files that came inside a JSON body, written to a folder under the names that the readers know."""

import re
from base64 import b64decode
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Annotated, NotRequired
from zipfile import BadZipFile, ZipFile

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

from zcor.app.settings import MEGABYTE
from zcor.models.errors import InputError, LimitError

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".json", ".ndjson", ".jsonl", ".xlsx")
MAX_NAME_BYTES = 255
MAX_UNPACKED_BYTES = 64 * MEGABYTE

_PART = r"[^./\\:\x00][^/\\:\x00]*"
_COPY_MARK = re.compile(r"( ?\(\d{1,3}\)|( -)? copy( \d{1,3})?)+(?=\.\w+$)", re.IGNORECASE)
"""What browsers and file managers add to a second file of one name."""


@with_config(ConfigDict(extra="forbid"))
class File(TypedDict):
    name: Annotated[str, Field(pattern=f"^({_PART}/)*{_PART}$", description="Its ending tells the format.")]
    text: NotRequired[str]
    base64: NotRequired[Annotated[str, Field(description="The file's own bytes, in place of `text`.")]]


def save(files: list[File], folder: Path) -> tuple[Path, list[str]]:
    """The one file, or else the folder, and a remark on any files of other kinds."""
    saved: list[Path] = []
    skipped, room = [], MAX_UNPACKED_BYTES
    for file in files:
        name = file["name"]
        if len(name.encode()) > MAX_NAME_BYTES:
            raise InputError("a file's name is too long")
        if not name.lower().endswith(SUFFIXES):
            skipped.append(name)
            continue
        content = _content(file)
        if (room := room - _unpacked_size(content)) < 0:
            raise LimitError(
                f"the files unpack to over {MAX_UNPACKED_BYTES // MEGABYTE} MB: score them as a batch job"
            )
        # In a table's own folder, such a mark may tell its parts apart.
        saved.append(path := folder / (name if "/" in name or len(files) == 1 else _COPY_MARK.sub("", name)))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as written:
                written.write(content)
        except (FileExistsError, NotADirectoryError):
            raise InputError(
                f"there are two copies of {path.name}: give only the one that is current"
            ) from None
    if not saved:
        raise InputError(f"a file's name must end in one of {', '.join(SUFFIXES)}")
    remarks = [f"Files of other kinds were not read: {', '.join(skipped)}"] * bool(skipped)
    return saved[0] if len(saved) == 1 else folder, remarks


def _content(file: File) -> bytes:
    if ("text" in file) == ("base64" in file):
        raise InputError("each file needs either text or base64")
    try:
        return file["text"].encode() if "text" in file else b64decode(file["base64"], validate=True)
    except ValueError:
        raise InputError("a file's base64 is not valid") from None


def _unpacked_size(content: bytes) -> int:
    """A workbook is a zip archive, and can hold a thousand times its size."""
    with suppress(BadZipFile), ZipFile(BytesIO(content)) as archive:
        return sum(member.file_size for member in archive.infolist())
    return len(content)
