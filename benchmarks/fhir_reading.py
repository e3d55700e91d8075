"""Reading FHIR"""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
from fhir.resources.R4B.bundle import Bundle
from pydantic_core import from_json

from benchmarks.harness import ZCOR, Result, cpu_seconds, report, run, simulated
from zcor.models.readers.fhir.bundle import read_bundle
from zcor.models.records.requests import from_records


def measure(quick: bool) -> Iterator[Result]:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for patients in (2_000,) if quick else (2_000, 20_000):
            _export(simulated(patients), folder)
            usage, size = run(ZCOR, "check", folder), f"{patients:,} patients"
            yield Result("`zcor check` of a Bulk Data export, CPU time", size, usage.cpu_seconds)
            yield Result("Its peak memory", size, usage.peak_bytes, unit="B")

        with (folder / "Condition.ndjson").open() as lines:
            conditions = [json.loads(next(lines)) for _ in range(5_000)]
    patient = {"resourceType": "Patient", "id": "p", "gender": "female", "birthDate": "1940-01-01"}
    for codes in (60, 500, 5_000):
        own = [condition | {"subject": {"reference": "Patient/p"}} for condition in conditions[:codes]]
        entries = [{"resource": resource} for resource in (patient, *own)]
        body = json.dumps({"resourceType": "Bundle", "type": "collection", "entry": entries}).encode()
        ours, theirs = (
            cpu_seconds(partial(read, body), 3) for read in (_history, Bundle.model_validate_json)
        )
        yield Result(
            "A Bundle to a history", f"{codes:,} codes", ours, theirs, "fhir.resources, parsing only", 2
        )


def _history(body: bytes) -> Any:
    return from_records([read_bundle(from_json(body), {}).record], 20_000)


def _export(tables: Path, folder: Path) -> None:
    pl.scan_parquet(tables / "patients.parquet").select(
        resourceType=pl.lit("Patient"),
        id="patient_id",
        gender=pl.col("sex").replace({"F": "female", "M": "male"}),
        birthDate="birth_date",
    ).sink_ndjson(folder / "Patient.ndjson")
    version = pl.when(pl.col("date") < pl.date(2015, 10, 1)).then(9).otherwise(10)
    coding = pl.struct("code", system=pl.format("http://hl7.org/fhir/sid/icd-{}-cm", version))
    pl.scan_parquet(tables / "diagnoses.parquet").with_row_index().select(
        resourceType=pl.lit("Condition"),
        id=pl.col("index").cast(pl.String),
        subject=pl.struct(reference=pl.format("Patient/{}", "patient_id")),
        code=pl.struct(coding=pl.concat_list(coding)),
        recordedDate="date",
    ).sink_ndjson(folder / "Condition.ndjson")


if __name__ == "__main__":
    report(measure)
