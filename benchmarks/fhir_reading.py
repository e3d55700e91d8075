"""Reading FHIR"""

import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
from fhir.resources.R4B.bundle import Bundle

from benchmarks.harness import PEER_SCRIPTS, ZCOR, Result, cpu_seconds, peer_python, report, run, simulated
from zcor.models.readers.fhir.bundle import read_bundle
from zcor.models.records.parsing import load_json
from zcor.models.records.requests import from_records


def measure(quick: bool) -> Iterator[Result]:
    peers = {
        "Polars, reading the same fields": (Path(sys.executable), "polars_fhir.py"),
        "DuckDB, reading the same fields": (peer_python("duckdb", ["duckdb"]), "duckdb_fhir.py"),
    }
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for patients in (2_000,) if quick else (2_000, 20_000):
            for spelling, in_full in (("in full", True), ("bare", False)):
                _export(simulated(patients), folder, in_full)
                usage, size = run(ZCOR, "check", folder), f"{patients:,} patients, Conditions {spelling}"
                for peer, (python, script) in peers.items():
                    theirs, goal = (
                        run(python, PEER_SCRIPTS / script, folder),
                        1 / 3 if patients > 2_000 else None,
                    )
                    work = "`zcor check` of a Bulk Data export"
                    yield Result(work, size, usage.wall_seconds, theirs.wall_seconds, peer, goal)
                    yield Result("Its CPU time", size, usage.cpu_seconds, theirs.cpu_seconds, peer, goal)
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
    return from_records([read_bundle(load_json(body), {}).record], 20_000)


def _concept(system: str, code: str) -> pl.Expr:
    coding = pl.struct(system=pl.lit(f"http://terminology.hl7.org/CodeSystem/{system}"), code=pl.lit(code))
    return pl.struct(coding=pl.concat_list(coding))


def _export(tables: Path, folder: Path, in_full: bool) -> None:
    """Conditions `in_full` have the further elements that US Core asks of a server."""
    further = {
        "meta": pl.struct(versionId=pl.lit("1"), lastUpdated=pl.format("{}T10:15:00.000+00:00", "date")),
        "clinicalStatus": _concept("condition-clinical", "active"),
        "verificationStatus": _concept("condition-ver-status", "confirmed"),
        "category": pl.concat_list(_concept("condition-category", "encounter-diagnosis")),
        "encounter": pl.struct(reference=pl.format("Encounter/{}-{}", "patient_id", "date")),
        "onsetDateTime": pl.format("{}T09:30:00-05:00", "date"),
    }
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
        **(further if in_full else {}),
    ).sink_ndjson(folder / "Condition.ndjson")


if __name__ == "__main__":
    report(measure)
