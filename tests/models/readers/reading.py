"""What the readers' tests share: the example patients, and histories as plain values that can be compared."""

import csv
import json
from pathlib import Path

from zcor.models.icd.codes import dotted
from zcor.models.readers.dataset import ReadOptions, open_dataset
from zcor.models.records.histories import Histories, to_date
from zcor.models.records.requests import from_records, parse_or_invalid, split_batch

EXAMPLES = Path(__file__).parents[3] / "examples"


def example_bodies():
    return json.loads((EXAMPLES / "batch.json").read_text())


def body(**changes):
    diagnoses = [{"date": "2019-06-17", "code": "401.9"}]
    return {"patient_id": "p1", "sex": "F", "birth_date": "1947-12-21", "diagnoses": diagnoses} | changes


def load(data, **options):
    with open_dataset(data, ReadOptions(**options)) as dataset:
        return Histories.concatenate([shard.load() for shard in dataset.shards])


def read(data, **options):
    return described(load(data, **options))


def remarks(data, **options):
    with open_dataset(data, ReadOptions(**options)) as dataset:
        return "\n".join(dataset.remarks)


def as_batch(bodies, default_as_of=18_628):
    return from_records(map(parse_or_invalid, split_batch(json.dumps(bodies).encode())), default_as_of)


def requested(bodies, default_as_of=18_628):
    return described(as_batch(bodies, default_as_of))


def described(histories):
    return [_patient(histories, place) for place in range(len(histories))]


def _patient(histories, place):
    if place in histories.invalid:
        return {"id": histories.ids[place], "invalid": histories.invalid[place]}

    def day(number):
        return to_date(int(number)) and str(to_date(int(number)))

    def rows(events, name):
        span = slice(events.offsets[place], events.offsets[place + 1])
        return [
            (day(d), name(c)) for d, c in zip(events.days[span], events.codes[span].tolist(), strict=True)
        ]

    drugs = histories.of_kind("prescriptions")
    sex, *dates = (column[place] for column in histories.patients)
    return {
        "id": histories.ids[place],
        "sex": "FM?"[sex],
        **dict(zip(histories.patients._fields[1:], map(day, dates), strict=True)),
        "diagnoses": rows(histories.diagnoses, dotted),
        "left_out": rows(histories.left_out, lambda code: dotted(code) if code >= 0 else "junk"),
        "drugs": sorted(rows(drugs.events, drugs.names.__getitem__), key=str),
    }


def write_rows(path, rows, **dialect):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file, **dialect).writerows(rows)


def write_tables(folder, **tables):
    """Each table is CSV text, in which indentation does not matter."""
    folder.mkdir(exist_ok=True)
    for name, text in tables.items():
        (folder / f"{name}.csv").write_text(
            "".join(f"{line.strip()}\n" for line in text.strip().splitlines())
        )
    return folder
