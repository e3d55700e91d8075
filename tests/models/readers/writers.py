"""One request body, written in each format. Every writer returns DATA and the options that it needs."""

import json
from datetime import datetime

import polars as pl
import xlsxwriter

from tests.models.readers.reading import write_rows


def _events(body):
    return [(diagnosis["date"], diagnosis["code"]) for diagnosis in body["diagnoses"]]


def _is_icd9(date):
    return date < "2015-10-01"


def tables_of(body):
    return {
        "patients": [
            ("patient_id", "sex", "birth_date"),
            (body["patient_id"], body["sex"], body["birth_date"]),
        ],
        "diagnoses": [("patient_id", "date", "code"), *((body["patient_id"], *row) for row in _events(body))],
    }


def csv_tables(body, folder):
    for name, rows in tables_of(body).items():
        write_rows(folder / f"{name}.csv", rows)
    return folder, {}


def parquet_parts(body, folder):
    for name, (header, *rows) in tables_of(body).items():
        frame = pl.DataFrame(rows, header, orient="row").with_columns(pl.col("^.*date$").str.to_date())
        (folder / name).mkdir()
        for number, part in enumerate(frame.reverse().iter_slices(30)):
            part.write_parquet(folder / name / f"{number}.parquet")
    return folder, {}


def workbook(body, folder):
    with xlsxwriter.Workbook(folder / "book.xlsx", {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, (header, *rows) in tables_of(body).items():
            sheet = book.add_worksheet(name.title())
            sheet.write_row(0, 0, ["Memory clinic export"])
            sheet.write_row(2, 0, header)
            for number, row in enumerate(rows, 3):
                sheet.write_row(
                    number, 0, [datetime.fromisoformat(c) if c.count("-") == 2 else c for c in row]
                )
    return folder / "book.xlsx", {}


def flat_table(body, folder):
    person = (body["patient_id"], body["sex"], body["birth_date"])
    rows = [("MRN", "Gender", "DOB", "Service Date", "ICD Code"), *((*person, *row) for row in _events(body))]
    write_rows(folder / "export.csv", rows)
    return folder / "export.csv", {}


def json_list(body, folder):
    (folder / "list.json").write_text(json.dumps([body], indent=2))
    return folder / "list.json", {}


def ndjson(body, folder):
    (folder / "lines.ndjson").write_text(json.dumps(body))
    return folder / "lines.ndjson", {}


def lab_json(body, folder):
    patient = {name: body[name] for name in ("patient_id", "sex", "birth_date")}
    (folder / "lab.json").write_text(json.dumps([patient | {"race": None, "DX_record": body["diagnoses"]}]))
    return folder / "lab.json", {}


def dat(body, folder):
    cells, last = [body["patient_id"], body["sex"], body["birth_date"]], None
    for date, code in _events(body):
        cells += [code] if date == last else [date, code]
        last = date
    (folder / "patients.dat").write_text(",".join(cells) + "\n")
    return folder / "patients.dat", {}


def omop(body, folder):
    """A third of the codes have no source concept, and Z codes are filed as observations."""
    person, born = body["patient_id"], map(int, body["birth_date"].split("-"))
    codes = {code: "ICD9CM" if _is_icd9(date) else "ICD10CM" for date, code in _events(body)}
    ids = {code: n for n, code in enumerate(codes, 1) if n % 3 or code.startswith("Z")}
    tables = {
        "person": [
            ("person_id", "gender_concept_id", "year_of_birth", "month_of_birth", "day_of_birth"),
            (person, {"F": 8532, "M": 8507}[body["sex"]], *born),
        ],
        "concept": [
            ("concept_id", "concept_name", "vocabulary_id", "concept_code"),
            *((number, "name", codes[code], code) for code, number in ids.items()),
            (9000, "A procedure that looks like hypertension", "ICD9Proc", "40.19"),
        ],
        "condition_occurrence": [
            ("person_id", "condition_start_date", "condition_source_concept_id", "condition_source_value"),
            *(
                (person, date, ids.get(code, 0), "local text" if code in ids else code)
                for date, code in _events(body)
                if not code.startswith("Z")
            ),
        ],
        "observation": [
            ("person_id", "observation_date", "observation_source_concept_id"),
            *((person, date, ids[code]) for date, code in _events(body) if code.startswith("Z")),
            (person, "2020-05-05", 9000),
        ],
    }
    for name, rows in tables.items():
        write_rows(folder / f"{name.upper()}.csv", rows)
    return folder, {}


def meds(body, folder):
    spellings = ("DIAGNOSIS//ICD//{}//{}", "ICD{}CM/{}", "diagnosis//ICD{}CM_{}")
    rows = [(None, f"GENDER//{body['sex']}"), (body["birth_date"], "MEDS_BIRTH")]
    for number, (date, code) in enumerate(_events(body)):
        rows.append((date, spellings[number % 3].format(9 if _is_icd9(date) else 10, code)))
    rows += [
        ("2020-05-05", "ICD9Proc/40.19"),
        ("2020-05-05", "PROCEDURE//ICD//9//4019"),
        ("2020-05-05", "LAB//1"),
    ]
    (folder / "data" / "train").mkdir(parents=True)
    pl.DataFrame(rows, ["time", "code"], orient="row").with_columns(
        subject_id=int(body["patient_id"]), time=pl.col("time").str.to_datetime() + pl.duration(hours=23)
    ).write_parquet(folder / "data" / "train" / "0.parquet")
    return folder, {}


def _claims(body):
    visits = {}
    for date, code in _events(body):
        visits.setdefault(date, []).append(code.replace(".", ""))
    return [(date, [*codes, "", "", ""][:4]) for date, codes in visits.items()]


def cms(body, folder):
    def day(date):
        return datetime.fromisoformat(date).strftime("%d-%b-%Y")

    person = (body["patient_id"], day(body["birth_date"]), {"M": 1, "F": 2}[body["sex"]])
    write_rows(folder / "beneficiary.csv", [("BENE_ID", "BENE_BIRTH_DT", "BENE_SEX_IDENT_CD"), person])
    header = ["BENE_ID", "CLM_FROM_DT", "CLM_THRU_DT"]
    header += [f"ICD_DGNS_{kind}{n}" for n in range(1, 5) for kind in ("CD", "VRSN_CD")]
    rows = [
        [person[0], "01-Jan-2010", day(date), *(c for code in codes for c in (code, 9 * _is_icd9(date)))]
        for date, codes in _claims(body)
    ]
    write_rows(folder / "carrier.csv", [header, *rows], delimiter="|")
    return folder, {}


def mapped_claims(body, folder):
    person = (body["patient_id"], {"M": 0, "F": 1}[body["sex"]], body["birth_date"].replace("-", ""))
    write_rows(folder / "members.csv", [("MBR", "GNDR", "BRTH"), person])
    header = ("MBR", "SVC", "DISCH", "DX_A", "DX_B", "DX_C", "DX_D")
    claims = _claims(body)
    write_rows(folder / "claims_1.csv", [header, *((person[0], d, "", *codes) for d, codes in claims[::2])])
    write_rows(
        folder / "claims_2.csv", [header, *((person[0], "2010-01-01", d, *c) for d, c in claims[1::2])]
    )
    (folder / "map.toml").write_text("""
        [patients]
        files = "members.csv"
        patient_id = "MBR"
        sex = "GNDR"
        female = 1
        male = 0
        birth_date = "BRTH"

        [diagnoses]
        files = "claims_*.csv"
        patient_id = "MBR"
        date = ["DISCH", "SVC"]
        codes = "DX_*"
    """)
    return folder, {"column_map": folder / "map.toml"}


def fhir_bulk(body, folder):
    gender = {"F": "female", "M": "male"}[body["sex"]]
    patient = {"resourceType": "Patient", "id": body["patient_id"], "gender": gender}
    (folder / "Patient.ndjson").write_text(json.dumps(patient | {"birthDate": body["birth_date"]}))
    conditions = [
        {
            "resourceType": "Condition",
            "subject": {"reference": f"Patient/{body['patient_id']}"},
            "recordedDate": date,
            "code": {
                "coding": [
                    {"system": f"http://hl7.org/fhir/sid/icd-{9 if _is_icd9(date) else 10}-cm", "code": code}
                ]
            },
        }
        for date, code in _events(body)
    ]
    (folder / "Condition.ndjson").write_text("\n".join(map(json.dumps, conditions)))
    return folder, {}


WRITERS = (
    csv_tables,
    parquet_parts,
    workbook,
    flat_table,
    json_list,
    ndjson,
    lab_json,
    dat,
    omop,
    meds,
    cms,
    mapped_claims,
    fhir_bulk,
)
