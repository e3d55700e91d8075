"""FHIR as DATA: a Bulk Data export, a folder of Bundles, or one such file."""

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import polars as pl
from pydantic_core import from_json

from zcor.models.errors import InputError, LimitError
from zcor.models.files import scratch_folder
from zcor.models.readers.attributes import matched
from zcor.models.readers.fhir.chart import record_of
from zcor.models.readers.fhir.facts import Attribute, Event
from zcor.models.readers.fhir.index import Index
from zcor.models.readers.fhir.labels import Label
from zcor.models.readers.fhir.reader import Reader
from zcor.models.readers.fhir.resources import Clinical, FhirError, Patient
from zcor.models.readers.fhir.snomed import load_snomed_map
from zcor.models.readers.json.bodies import tabulated
from zcor.models.readers.json.documents import SUFFIXES
from zcor.models.readers.lines import byte_blocks
from zcor.models.readers.options import ReadOptions
from zcor.models.readers.rows import ATTRIBUTE, Remarks, Rows
from zcor.models.readers.tables.sheets import suffix_of, text_blocks
from zcor.models.records.kinds import KINDS
from zcor.models.records.requests import MAX_ID_LENGTH, Invalid, PatientRecord

MAX_DOCUMENT_BYTES = 256_000_000
"""Of one JSON file, or one line of NDJSON."""

_SNIFFED_BYTES = 65_536
_BATCH_ROWS = 50_000
_BATCH_FACTS = 100_000
_CLINICAL: msgspec.json.Decoder[Clinical] = msgspec.json.Decoder(Clinical, strict=False)
_HOOK_REQUEST = "is a CDS Hooks request: send it to the service's /cds-services"


class _Seen(NamedTuple):
    kinds: set[str]
    """Those in NDJSON: an export holds a type of resource for all of its patients, or for none."""
    attributes: set[str]


class _Read(NamedTuple):
    record: PatientRecord | Invalid
    attributes: dict[str, str | None]


def recognises(path: Path) -> bool:
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        if _is_json(file):
            head = next(text_blocks(file, _SNIFFED_BYTES), b"")
            if b'"resourceType"' in head or b'"hookInstance"' in head:
                return True
    return False


def read(path: Path, options: ReadOptions, remarks: Remarks) -> Iterator[Rows]:
    for batch in _batches(_records(path, options, remarks)):
        frames = tabulated([each.record for each in batch], range(len(batch)))
        frames["patients"] = frames["patients"].with_columns(
            pl.Series(ATTRIBUTE + name, [each.attributes[name] for each in batch], pl.String)
            for name in options.keep
        )
        # Joined by id, so that a Patient who is exported twice is one patient.
        ids = frames["patients"].select("key", "patient_id")
        yield Rows("patients", frames.pop("patients").drop("key"), path.name)
        for kind, frame in frames.items():
            yield Rows(kind, frame.join(ids, "key", maintain_order="left").drop("key"), path.name)


def _batches(patients: Iterator[_Read]) -> Iterator[list[_Read]]:
    batch, rows = [], 0
    for patient in patients:
        batch.append(patient)
        record: Any = patient.record
        rows += 1 + (
            0
            if isinstance(record, Invalid)
            else sum(len(record.get(kind, ())) for kind in ("diagnoses", *KINDS))
        )
        if rows > _BATCH_ROWS:
            yield batch
            batch, rows = [], 0
    if batch:
        yield batch


def labels(path: Path) -> dict[str, Label]:
    """Each Patient's name and record number, by id. It reads the files again, so it suits an upload."""
    reader = Reader({}, labelled=True)
    for file in _files(path):
        for text in filter(lambda text: b'"Patient"' in text, _documents(file)):
            for value in _parsed(text, file.name):
                with suppress(FhirError):  # `read` reports it.
                    reader.read(value, "resource")
            reader.facts.clear()
    return reader.labels


def _records(path: Path, options: ReadOptions, remarks: Remarks) -> Iterator[_Read]:
    reader = Reader(
        load_snomed_map(options.snomed_map) if options.snomed_map else {}, with_attributes=bool(options.keep)
    )
    seen = _Seen(set(), set())
    with scratch_folder(options.scratch) as scratch, closing(Index(scratch)) as index:
        others = {
            file.name: other
            for file in _files(path)
            if (other := _read_file(file, reader, index, seen)) is not None
        }
        for name, other in others.items():
            # A manifest lists the files of OperationOutcomes apart, and a download can miss them.
            if (
                "transactionTime" in other
                and (other.get("error") or other.get("outcome"))
                and not reader.outcomes
            ):
                raise InputError(f"{name} lists files of errors that are not there, so data may be missing")
            remarks.note(f"{name} holds no FHIR resources and was not read.")
        remarks.count("Resources left out for matching no Patient", index.finish(path.name))
        kept = matched(options.keep, sorted(seen.attributes))
        for person, facts in index.charts():
            said = sorted(
                (fact.since, fact.name, fact.text) for fact in facts if kept and isinstance(fact, Attribute)
            )
            latest = {name: text for _, name, text in said}
            try:
                record = record_of(person, facts, reader.counts, seen.kinds)
            except InputError as error:
                record = Invalid(person.id[:MAX_ID_LENGTH], str(error))
            yield _Read(record, {name: latest.get(own) for name, own in kept.items()})
    for what, number in reader.counts.items():
        remarks.count(what, number)


def _read_file(file: Path, reader: Reader, index: Index, seen: _Seen) -> dict[str, Any] | None:
    """Add a file's facts to the index. Of a file that is not FHIR, such as a log, give the first object."""
    facts = reader.facts

    def store() -> None:
        if suffix_of(file) != ".json":
            seen.kinds.update(fact.kind for fact in facts if isinstance(fact, Event))
        seen.attributes.update(fact.name for fact in facts if isinstance(fact, Attribute))
        index.add(facts)
        facts.clear()

    for number, text in enumerate(_documents(file), 1):
        try:
            # Most lines are one clinical resource, which is decoded without its unread elements.
            resource = _CLINICAL.decode(text)
            whole = reader.with_attributes and isinstance(resource, Patient)
            reader.add(resource, value=from_json(text) if whole else None)
        except (msgspec.DecodeError, FhirError, RecursionError):
            where = file.name if suffix_of(file) == ".json" else f"{file.name}, line {number}"
            for place, value in enumerate(_parsed(text, where)):
                if (number, place) == (1, 0) and isinstance(value, dict) and "resourceType" not in value:
                    if "hookInstance" in value:
                        raise InputError(f"{where} {_HOOK_REQUEST}") from None
                    return value
                try:
                    reader.read(value, "resource")
                except FhirError as error:
                    raise InputError(f"{where}: {error}") from None
        if len(facts) > _BATCH_FACTS:
            store()
    store()
    return None


def _documents(file: Path) -> Iterator[bytes]:
    """The lines of NDJSON, or the whole of a JSON file."""
    rest, has_lines = b"", suffix_of(file) != ".json"
    for block in byte_blocks(file):
        rest += block
        if has_lines and b"\n" in block:
            *lines, rest = rest.split(b"\n")
            yield from lines
        if len(rest) > MAX_DOCUMENT_BYTES:
            raise LimitError(
                f"{file.name} has a resource of over {MAX_DOCUMENT_BYTES:,} bytes; export it as NDJSON"
            )
    yield rest


def _parsed(text: bytes, where: str) -> list[Any]:
    try:
        value = from_json(text) if text.strip() else []
    except ValueError as error:
        raise InputError(f"{where} is not valid JSON: {error}") from None
    return value if isinstance(value, list) else [value]


def _files(path: Path) -> list[Path]:
    return sorted(filter(_is_json, path.rglob("*") if path.is_dir() else [path]))


def _is_json(path: Path) -> bool:
    return suffix_of(path) in SUFFIXES and not path.name.startswith(".") and path.is_file()
