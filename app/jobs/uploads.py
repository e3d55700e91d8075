"""Writing an upload to a job's folder as it arrives: one JSON or NDJSON body, or a form of tables."""

import hashlib
import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from multipart import MultipartError, MultipartSegment, PushMultipartParser, parse_options_header

from zcor.app.api.bodies import Inflater
from zcor.app.api.problems import Problem
from zcor.app.settings import Settings
from zcor.models.records.kinds import KINDS

FORM = "multipart/form-data"
BODY_FILES = {
    "application/x-ndjson": "patients.ndjson",
    "application/ndjson": "patients.ndjson",
    "application/jsonl": "patients.ndjson",
    "application/json": "patients.json",
}
TABLES = ("patients", "diagnoses", *KINDS)
REQUIRED_TABLES = TABLES[:2]
MAX_FILES = 10_000


class Upload:
    """Takes the body piece by piece. `data` is the file to score, or "" for the folder of tables."""

    def __init__(self, folder: Path, content_type: str, settings: Settings) -> None:
        media_type, options = parse_options_header(content_type)
        self._folder, self._settings = folder, settings
        self._parts: defaultdict[str, list[tuple[Path, str]]] = defaultdict(list)
        """Each table's files, with their digests."""
        self._size = self._files = 0
        self._form: PushMultipartParser | None = None
        self.data = BODY_FILES.get(media_type, "")
        if self.data:
            self._begin_file("patients", folder / self.data, zipped=False)
        elif media_type == FORM and 0 < len(options.get("boundary", "")) <= 70:
            self._form = PushMultipartParser(options["boundary"], header_charset="latin-1")
        else:
            raise Problem(415, f"send application/x-ndjson, application/json, or {FORM} with the tables")

    def write(self, piece: bytes) -> None:
        if piece:
            self._take(piece)

    def _take(self, piece: bytes) -> None:
        """An empty piece ends the body."""
        try:
            for event in self._form.parse(piece) if self._form else [piece]:
                if isinstance(event, MultipartSegment):
                    self._begin_table(event.name or "", (event.filename or "").lower())
                elif event:
                    self._append(bytes(event))
                else:
                    self._end_file()
        except MultipartError:
            raise Problem(400, f"the body is not valid {FORM}, or is cut short") from None

    def finish(self) -> str:
        """Put the files safely on disk, and give a digest that does not depend on how the form was packed."""
        self._take(b"")
        for name in REQUIRED_TABLES if self._form else ("patients",):
            if name not in self._parts:
                raise Problem(422, f"the upload of {name} is missing or empty")
        for name, ((path, _), *others) in self._parts.items():
            if self._form and not others:  # So that messages call it what the caller did.
                path.rename(self._folder / f"{name}{path.suffix}")
                path.parent.rmdir()
        return " ".join(f"{name}:{each}" for name in sorted(self._parts) for _, each in self._parts[name])

    def _begin_table(self, name: str, sent_as: str) -> None:
        """Only the ending of the caller's file name is used. Gzip is undone here, where it can be limited."""
        if name not in TABLES:
            raise Problem(422, f"the form's fields are {', '.join(TABLES)}")
        self._files += 1
        if self._files > MAX_FILES:
            raise Problem(413, f"the form has more than {MAX_FILES:,} files")
        suffix = Path(sent_as.removesuffix(".gz")).suffix
        suffix = suffix if suffix in (".parquet", ".xlsx") else ".csv"
        path = self._folder / name / f"{name}-{len(self._parts.get(name, ())) + 1:05}{suffix}"
        self._begin_file(name, path, zipped=sent_as.endswith(".gz"))

    def _begin_file(self, table: str, path: Path, zipped: bool) -> None:
        path.parent.mkdir(exist_ok=True)
        self._table, self._path, self._digest, self._line = table, path, hashlib.sha256(), 0
        self._inflater = Inflater(self._settings.max_upload_bytes) if zipped else None

    def _append(self, data: bytes) -> None:
        max_size, max_line = self._settings.max_upload_bytes, self._settings.max_body_bytes
        with self._path.open("ab") as file:
            for piece in self._inflater.feed(data) if self._inflater else (data,):
                self._size += len(piece)
                self._line = len(piece) - 1 - piece.rfind(b"\n") + (0 if b"\n" in piece else self._line)
                if self._size > max_size:
                    raise Problem(413, f"the upload unpacks to more than {max_size:,} bytes")
                if self._line > max_line and self._path.suffix in (".ndjson", ".csv"):
                    raise Problem(413, f"a line of the upload is longer than {max_line:,} bytes")
                file.write(piece)
                self._digest.update(piece)

    def _end_file(self) -> None:
        if self._inflater:
            self._inflater.finish()
        with self._path.open("ab") as file:
            os.fsync(file.fileno())
        if self._path.stat().st_size:
            self._parts[self._table].append((self._path, self._digest.hexdigest()))
        else:  # A browser sends an empty part for a file that was not chosen.
            self._path.unlink()
            with suppress(OSError):  # The table's other files keep its folder.
                self._path.parent.rmdir()
