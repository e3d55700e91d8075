"""Request bodies of a chosen size, for every route, from simulated patients."""

import json
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from zcor.models.readers.dataset import ReadOptions, open_dataset
from zcor.models.records.export import to_record
from zcor.models.records.kinds import KINDS
from zcor.models.risk.scorer import Scorer

EXAMPLES = Path(__file__).parents[1] / "examples"
Record = dict[str, Any]


def encoded(value: object) -> bytes:
    return json.dumps(value, default=date.isoformat).encode()


def patients(tables: Path, scorer: Scorer, codes: int, count: int = 20) -> list[Record]:
    """Patients who get a risk, each cut to their latest `codes` diagnoses."""
    found: list[Record] = []
    with open_dataset(str(tables), ReadOptions("last")) as dataset:
        for histories in (shard.load() for shard in dataset.shards):
            long_enough = np.diff(histories.diagnoses.offsets) >= codes
            for place in np.flatnonzero(long_enough & (scorer.score(histories).risks.status == 0))[:count]:
                record: Any = to_record(histories, int(place))
                record["diagnoses"] = [
                    {"date": row["date"], "code": row["code"]} for row in record["diagnoses"][-codes:]
                ]
                found.append({key: value for key, value in record.items() if value and key not in KINDS})
    return found[:count]


def _resources(record: Record) -> list[Record]:
    gender = "female" if record["sex"] == "F" else "male"
    conditions = [
        {
            "resourceType": "Condition",
            "subject": {"reference": "Patient/p"},
            "recordedDate": row["date"],
            "code": {"coding": [{"system": _system(row["date"]), "code": row["code"]}]},
        }
        for row in record["diagnoses"]
    ]
    return [
        {"resourceType": "Patient", "id": "p", "gender": gender, "birthDate": record["birth_date"]},
        *conditions,
    ]


def _system(day: date) -> str:
    return f"http://hl7.org/fhir/sid/icd-{9 if day < date(2015, 10, 1) else 10}-cm"


def _bundle(resources: list[Record], kind: str) -> Record:
    return {"resourceType": "Bundle", "type": kind, "entry": [{"resource": each} for each in resources]}


def _recent(record: Record) -> Record:
    """The history moved to end today, which is when an EHR asks."""
    shift = date.today() - record["as_of"]
    return {**record, "diagnoses": [{**row, "date": row["date"] + shift} for row in record["diagnoses"]]}


def bundle(record: Record) -> Record:
    return _bundle(_resources(_recent(record)), "collection")


def hook_call(record: Record) -> Record:
    patient, *conditions = _resources(_recent(record))
    call = json.loads((EXAMPLES / "hook.json").read_text())
    call["context"]["patientId"] = "p"
    call["prefetch"] = {
        "patient": patient,
        "encounters": _bundle([], "searchset"),
        "conditions": _bundle(conditions, "searchset"),
    }
    return dict(call)


def as_file(record: Record) -> Record:
    return {"files": [{"name": "patient.json", "text": encoded([record]).decode()}]}


def stay(notes: int) -> Record:
    example = json.loads((EXAMPLES / "stay.json").read_text())
    return {**example, "notes": (example["notes"] * notes)[:notes]}
