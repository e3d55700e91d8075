"""FHIR as DATA: a Bulk Data export, a folder of Bundles, or one such file."""

import tempfile
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from zcor.models.errors import InputError, LimitError
from zcor.models.readers.fhir.chart import record_of
from zcor.models.readers.fhir.facts import Fact, Reader
from zcor.models.readers.fhir.index import Index
from zcor.models.readers.fhir.resources import FhirError
from zcor.models.readers.fhir.snomed import load_snomed_map
from zcor.models.readers.json.bodies import tabulated
from zcor.models.readers.json.documents import SUFFIXES
from zcor.models.readers.options import ReadOptions
from zcor.models.readers.rows import Remarks, Rows
from zcor.models.readers.tables.sheets import open_bytes, suffix_of
from zcor.models.records.requests import MAX_ID_LENGTH, Invalid, PatientRecord

MAX_DOCUMENT_BYTES = 256_000_000
"""Of one JSON file, or one line of NDJSON."""

_SNIFFED_BYTES = 65_536
_BATCH_ROWS = 50_000


def recognises(path: Path) -> bool:
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        if _is_json(file):
            head = next(_pieces(file, _SNIFFED_BYTES, lines=False), b"")
            if b'"resourceType"' in head or b'"hookInstance"' in head:
                return True
    return False


def read(path: Path, options: ReadOptions, remarks: Remarks) -> Iterator[Rows]:
    for batch in _batches(_records(path, options, remarks)):
        patients, diagnoses, prescriptions = tabulated(batch, range(len(batch)))
        # Joined by id, so that a Patient who is exported twice is one patient.
        ids = patients.select("key", "patient_id")
        yield Rows("patients", patients.drop("key"), path.name)
        yield Rows("diagnoses", diagnoses.join(ids, "key", maintain_order="left").drop("key"), path.name)
        yield Rows(
            "prescriptions", prescriptions.join(ids, "key", maintain_order="left").drop("key"), path.name
        )


def _batches(records: Iterator[PatientRecord | Invalid]) -> Iterator[list[PatientRecord | Invalid]]:
    batch, rows = [], 0
    for record in records:
        batch.append(record)
        rows += (
            1
            if isinstance(record, Invalid)
            else 1 + len(record["diagnoses"]) + len(record["prescriptions"] or ())
        )
        if rows > _BATCH_ROWS:
            yield batch
            batch, rows = [], 0
    if batch:
        yield batch


def _records(path: Path, options: ReadOptions, remarks: Remarks) -> Iterator[PatientRecord | Invalid]:
    reader = Reader(load_snomed_map(options.snomed_map) if options.snomed_map else {})
    files = sorted(filter(_is_json, path.rglob("*"))) if path.is_dir() else [path]
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch, closing(Index(Path(scratch))) as index:
        for file in files:
            index.add(_facts(file, reader, remarks))
        remarks.count("Resources left out for matching no Patient", index.finish(path.name))
        for person, facts in index.charts():
            try:
                yield record_of(person, facts, reader.counts)
            except InputError as error:
                yield Invalid(person.id[:MAX_ID_LENGTH], str(error))
    for what, number in reader.counts.items():
        remarks.count(what, number)


def _facts(file: Path, reader: Reader, remarks: Remarks) -> Iterator[Fact]:
    for place, (where, value) in enumerate(_values(file)):
        if place == 0 and isinstance(value, dict) and "resourceType" not in value:
            if "hookInstance" in value:
                raise InputError(f"{where} is a CDS Hooks request: send it to the service's /cds-services")
            remarks.note(f"{file.name} holds no FHIR resources and was not read.")  # A manifest or a log.
            return
        try:
            yield from reader.read(value, "resource")
        except FhirError as error:
            raise InputError(f"{where}: {error}") from None


def _values(file: Path) -> Iterator[tuple[str, Any]]:
    lines = suffix_of(file) != ".json"
    for number, text in enumerate(_pieces(file, MAX_DOCUMENT_BYTES + 1, lines), 1):
        where = f"{file.name}, line {number}" if lines else file.name
        if len(text) > MAX_DOCUMENT_BYTES:
            raise LimitError(f"{where} is over {MAX_DOCUMENT_BYTES:,} bytes; export it as NDJSON")
        if text.isspace():
            continue
        try:
            value = from_json(text.removeprefix(BOM_UTF8))
        except ValueError as error:
            raise InputError(f"{where} is not valid JSON in UTF-8: {error}") from None
        yield from ((where, item) for item in (value if isinstance(value, list) else [value]))


def _pieces(file: Path, size: int, lines: bool) -> Iterator[bytes]:
    with open_bytes(file) as stream:
        yield from iter(partial(stream.readline if lines else stream.read, size), b"")


def _is_json(path: Path) -> bool:
    return suffix_of(path) in SUFFIXES and not path.name.startswith(".") and path.is_file()
