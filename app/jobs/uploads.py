"""Writing an upload to a job's folder as it arrives: one JSON or NDJSON body, or a form of tables."""

import hashlib
import os
from collections import defaultdict
from pathlib import Path
from typing import BinaryIO

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from zcor.app.api.bodies import Inflater
from zcor.app.api.problems import Problem
from zcor.app.settings import Settings

FORM = "multipart/form-data"
BODY_FILES = {
    "application/x-ndjson": "patients.ndjson",
    "application/ndjson": "patients.ndjson",
    "application/jsonl": "patients.ndjson",
    "application/json": "patients.json",
}
TABLES = ("patients", "diagnoses", "prescriptions")
REQUIRED_TABLES = TABLES[:2]
MAX_FILES = 10_000


class Upload:
    """Takes the body piece by piece. `data` is the file to score, or "" for the folder of tables."""

    def __init__(self, folder: Path, content_type: bytes, settings: Settings) -> None:
        media_type, options = parse_options_header(content_type)
        self._folder, self._settings = folder, settings
        self._parts: defaultdict[str, list[tuple[Path, hashlib._Hash]]] = defaultdict(list)
        self._file: BinaryIO | None = None
        self._inflater: Inflater | None = None
        self._size = self._line = 0
        self._form: MultipartParser | None = None
        self.data = BODY_FILES.get(media_type.decode("latin-1").lower(), "")
        if self.data:
            self._open("patients", folder / self.data)
        elif media_type.lower() == FORM.encode() and 0 < len(options.get(b"boundary", b"")) <= 70:
            self._form = self._form_parser(options[b"boundary"])
        else:
            raise Problem(415, f"send application/x-ndjson, application/json, or {FORM} with the tables")

    def write(self, piece: bytes) -> None:
        if self._form is None:
            return self._append(piece)
        try:
            self._form.write(piece)
        except FormParserError:
            raise Problem(400, f"the body is not valid {FORM}") from None

    def finish(self) -> str:
        """Put the files safely on disk, and give a digest that does not depend on how the form was packed."""
        if self._form is not None and not self._form_ended:
            raise Problem(400, f"the {FORM} body is cut short")
        if self._form is None:
            self._end_file()
        for name in REQUIRED_TABLES if self._form else ("patients",):
            if not any(path.stat().st_size for path, _ in self._parts.get(name, ())):
                raise Problem(422, f"the upload of {name} is missing or empty")
        for name, ((path, _), *others) in self._parts.items():
            if self._form and not others:  # So that messages call it what the caller did.
                path.rename(self._folder / f"{name}{path.suffix}")
                path.parent.rmdir()
        tables = sorted(self._parts.items())
        return " ".join(f"{name}:{digest.hexdigest()}" for name, parts in tables for _, digest in parts)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def _open(self, name: str, path: Path) -> None:
        path.parent.mkdir(exist_ok=True)
        self._file, self._digest, self._line = path.open("wb"), hashlib.sha256(), 0
        self._parts[name].append((path, self._digest))

    def _end_file(self) -> None:
        assert self._file is not None
        if self._inflater:
            self._inflater.finish()
        with self._file:
            self._file.flush()
            os.fsync(self._file.fileno())

    def _append(self, data: bytes) -> None:
        file, digest = self._file, self._digest
        assert file is not None
        for piece in self._inflater.feed(data) if self._inflater else (data,):
            self._size += len(piece)
            self._line = len(piece) - 1 - piece.rfind(b"\n") + (0 if b"\n" in piece else self._line)
            if self._size > self._settings.max_upload_bytes:
                raise Problem(
                    413, f"the upload unpacks to more than {self._settings.max_upload_bytes:,} bytes"
                )
            if self._line > self._settings.max_body_bytes and file.name.endswith((".ndjson", ".csv")):
                raise Problem(
                    413, f"a line of the upload is longer than {self._settings.max_body_bytes:,} bytes"
                )
            file.write(piece)
            digest.update(piece)

    def _form_parser(self, boundary: bytes) -> MultipartParser:
        headers = bytearray()
        self._form_ended = False

        def begin_part() -> None:
            lines = (
                line
                for line in bytes(headers).split(b"\n")
                if line.lower().startswith(b"content-disposition")
            )
            _, options = parse_options_header(next(lines, b""))
            headers.clear()
            self._begin_table(*(options.get(key, b"").decode("latin-1") for key in (b"name", b"filename")))

        def end_form() -> None:
            self._form_ended = True

        return MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: headers.extend(data[start:end]),
                "on_header_value": lambda data, start, end: headers.extend(data[start:end]),
                "on_header_end": lambda: headers.extend(b"\n"),
                "on_headers_finished": begin_part,
                "on_part_data": lambda data, start, end: self._append(data[start:end]),
                "on_part_end": self._end_file,
                "on_end": end_form,
            },
        )

    def _begin_table(self, name: str, sent_as: str) -> None:
        """Only the ending of the caller's file name is used. Gzip is undone here, where it can be limited."""
        if name not in TABLES:
            raise Problem(422, f"the form's fields are {', '.join(TABLES)}")
        if sum(map(len, self._parts.values())) >= MAX_FILES:
            raise Problem(413, f"the form has more than {MAX_FILES:,} files")
        sent_as = sent_as.lower()
        self._inflater = Inflater(self._settings.max_upload_bytes) if sent_as.endswith(".gz") else None
        suffix = Path(sent_as.removesuffix(".gz")).suffix
        suffix = suffix if suffix in (".parquet", ".xlsx") else ".csv"
        self._open(name, self._folder / name / f"{name}-{len(self._parts[name]) + 1:05}{suffix}")
