"""One patient with every kind of event and with attributes, in each format and over HTTP."""

import json
from datetime import date

import polars as pl
import pytest
import xlsxwriter

from tests.models.readers import writers
from tests.models.readers.reading import example_bodies, load, write_rows
from zcor.models.readers.fhir.bundle import read_bundle
from zcor.models.records.export import to_record
from zcor.models.records.kinds import FIELDS, KINDS, concept
from zcor.models.records.requests import from_records, parse_patient

ID, AS_OF = "1947", date(2021, 1, 1)
DRUGS = [("2019-03-04", "Oxybutynin ER 10mg"), ("2020-06-01", "LISINOPRIL 10MG")]
PROCEDURES = [("2020-02-03", "99284"), ("2020-02-03", "70450"), ("2020-09-09", "99213")]
RESULTS = [
    ("2019-03-04", "2132-9", 310.0, "pg/mL"),
    ("2020-09-09", "2132-9", 182.5, "pg/mL"),
    ("2020-09-09", "8480-6", 151.0, "mm[Hg]"),
    ("2020-09-09", "8480-6", 139.0, "mm[Hg]"),
]
VISITS = [("2020-02-03", "emergency"), ("2020-04-20", "inpatient"), ("2020-09-09", "outpatient")]
ROWS = dict(zip(KINDS, (DRUGS, PROCEDURES, RESULTS, VISITS), strict=True))
HEADERS = {kind: ("date", *fields.names) for kind, fields in FIELDS.items()}
BODY = {name: example_bodies()[0][name] for name in ("sex", "birth_date", "diagnoses")}
BODY |= {
    "patient_id": ID,
    **{kind: [dict(zip(HEADERS[kind], row, strict=True)) for row in ROWS[kind]] for kind in KINDS},
}
RACE = "Asian"


def tables():
    own = {
        kind: [("patient_id", *HEADERS[kind]), *((ID, *row) for row in ROWS[kind][::-1])] for kind in KINDS
    }
    header, person = writers.tables_of(BODY)["patients"]
    return writers.tables_of(BODY) | own | {"patients": [(*header, "Race"), (*person, RACE)]}


def csv_tables(folder):
    for name, rows in tables().items():
        cells = [
            [str(cell).replace(".", ",") if isinstance(cell, float) else cell for cell in row] for row in rows
        ]
        write_rows(folder / f"{name}.csv", cells, delimiter=";")
    return folder, {}


def frames(folder):
    return {name: pl.DataFrame(rows, header, orient="row") for name, (header, *rows) in tables().items()}, {}


def workbook(folder):
    with xlsxwriter.Workbook(folder / "book.xlsx") as book:
        for name, rows in tables().items():
            sheet = book.add_worksheet(name.title())
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return folder / "book.xlsx", {}


def ndjson(folder):
    return writers.ndjson(BODY, folder)


def omop(folder):
    writers.omop(BODY, folder)
    person = pl.read_csv(folder / "PERSON.csv").with_columns(race_concept_id=8515)
    person.write_csv(folder / "PERSON.csv")
    concepts = [(name, "RxNorm", str(n)) for n, (_, name) in enumerate(DRUGS)]
    concepts += [(code, "CPT4", code) for _, code in PROCEDURES]
    concepts += [(code, "LOINC", code) for code in ("2132-9", "8480-6")]
    concepts += [(unit, "UCUM", unit) for unit in ("pg/mL", "mm[Hg]")]
    ids = {row[0]: number for number, row in enumerate(concepts, 10_000)}
    with (folder / "CONCEPT.csv").open("a") as file:
        file.writelines(f"{ids[row[0]]},{','.join(row)}\n" for row in concepts)
    ids |= {"inpatient": 9201, "outpatient": 9202, "emergency": 9203}
    for name, header, rows in (
        ("drug_exposure", "drug_exposure_start_date drug_concept_id", DRUGS),
        ("procedure_occurrence", "procedure_date procedure_source_concept_id", PROCEDURES),
        ("measurement", "measurement_date measurement_concept_id value_as_number unit_concept_id", RESULTS),
        (
            "visit_occurrence",
            "visit_start_date visit_concept_id visit_end_date",
            [(*row, row[0]) for row in VISITS],
        ),
    ):
        coded = ([ID, *(ids.get(cell, cell) for cell in row)] for row in rows)
        write_rows(folder / f"{name}.csv", [("person_id", *header.split()), *coded])
    return folder, {}


def meds(folder):
    writers.meds(BODY, folder)
    rows = [(None, f"RACE//{RACE}", None)]
    rows += [(day, f"MEDICATION//{drug}", None) for day, drug in DRUGS]
    rows += [(day, f"CPT4/{code}", None) for day, code in PROCEDURES]
    rows += [(day, f"LAB//{code}//{unit}", value) for day, code, value, unit in RESULTS]
    codes = {
        "emergency": "ED_REGISTRATION",
        "inpatient": "HOSPITAL_ADMISSION//URGENT",
        "outpatient": "Visit/OP",
    }
    rows += [(day, codes[setting], None) for day, setting in VISITS]
    schema = {"time": pl.String, "code": pl.String, "numeric_value": pl.Float32}
    events = pl.DataFrame(rows, schema, orient="row").with_columns(
        pl.col("time").str.to_datetime(), subject_id=int(ID)
    )
    file = folder / "data/train/0.parquet"
    earlier = pl.read_parquet(file).remove(pl.col("code").str.contains("(?i)proc|^LAB"))
    pl.concat((earlier, events), how="diagonal").write_parquet(file)
    return folder, {}


def cms(folder):
    """Claims hold no results."""
    writers.cms(BODY, folder)
    people = pl.read_csv(folder / "beneficiary.csv").with_columns(BENE_RACE_CD=4)
    people.write_csv(folder / "beneficiary.csv")
    header = ("BENE_ID", "CLM_THRU_DT", "ICD_DGNS_CD1", "ICD_DGNS_CD2", "NCH_CLM_TYPE_CD")
    lines = ((ID, "2020-12-31", "", "", 40, *row) for row in PROCEDURES)
    write_rows(folder / "outpatient.csv", [(*header, "REV_CNTR_DT", "HCPCS_CD"), *lines])
    stays = [(ID, "2020-04-25", "", "", 60, "2020-04-20"), (ID, "2020-05-25", "", "", 20, "2020-04-25")]
    write_rows(folder / "stays.csv", [(*header, "CLM_ADMSN_DT"), *stays])
    write_rows(folder / "pde.csv", [("BENE_ID", "SRVC_DT", "GNN"), *((ID, *row) for row in DRUGS)])
    return folder, {}


def mapped_claims(folder):
    _, options = writers.mapped_claims(BODY, folder)
    members = pl.read_csv(folder / "members.csv").with_columns(RACE=pl.lit(RACE))
    members.write_csv(folder / "members.csv")
    wide = [("2020-02-03", "99284", "70450"), ("2020-09-09", "", "99213")]
    sections = [
        ("prescriptions", "rx", ["NAME"], DRUGS, 'drug = "NAME"'),
        ("procedures", "lines", ["CPT1", "CPT2"], wide, 'code = "CPT*"'),
        (
            "measurements",
            "lab",
            ["TEST", "RSLT", "UOM"],
            RESULTS,
            'code = "TEST"\nvalue = "RSLT"\nunit = "UOM"',
        ),
        ("visits", "seen", ["POS"], VISITS[::2], 'setting = "POS"'),
        ("visits", "stays", [], [VISITS[1][:1]], 'setting = "inpatient"'),
    ]
    with options["column_map"].open("a") as file:
        for kind, name, header, rows, fields in sections:
            write_rows(folder / f"{name}.csv", [("MBR", "DT", *header), *((ID, *row) for row in rows)])
            file.write(f'\n[[{kind}]]\nfiles = "{name}.csv"\npatient_id = "MBR"\ndate = "DT"\n{fields}\n')
    return folder, options


def fhir_resources(folder):
    def resource(kind, **fields):
        return {"resourceType": kind, "subject": {"reference": f"Patient/{ID}"}, **fields}

    def coded(system, code):
        return {"coding": [{"system": "urn:site", "code": "0"}, {"system": system, "code": code}]}

    def result(code, value, unit):
        return {"code": coded("http://loinc.org", code), "valueQuantity": {"value": value, "code": unit}}

    writers.fhir_bulk(BODY, folder)
    found = [json.loads(line) for file in sorted(folder.iterdir()) for line in file.read_text().splitlines()]
    race = [{"url": "ombCategory", "valueCoding": {"code": "2028-9", "display": RACE}}]
    found[-1]["extension"] = [
        {"url": "http://hl7.org/fhir/us/core/StructureDefinition/us-core-race", "extension": race}
    ]
    classes = {"outpatient": "AMB", "emergency": "EMER", "inpatient": "IMP"}
    return [
        *found,
        *(
            resource("MedicationRequest", authoredOn=day, medicationCodeableConcept={"text": drug})
            for day, drug in DRUGS
        ),
        *(
            resource("Procedure", performedDateTime=day, code=coded("http://www.ama-assn.org/go/cpt", code))
            for day, code in PROCEDURES
        ),
        *(resource("Observation", effectiveDateTime=day, **result(*rest)) for day, *rest in RESULTS[:2]),
        *(
            resource("Observation", effectiveDateTime=day, component=[result(*rest)])
            for day, *rest in RESULTS[2:]
        ),
        resource(
            "Observation",
            status="entered-in-error",
            effectiveDateTime="2020-12-12",
            **result("2132-9", 9, "pg/mL"),
        ),
        *(
            resource("Encounter", period={"start": day}, **{"class": {"code": classes[setting]}})
            for day, setting in VISITS
        ),
    ]


def fhir_bulk(folder):
    lines = "\n".join(map(json.dumps, fhir_resources(folder)))
    (folder / "all.ndjson").write_text(lines)
    return folder / "all.ndjson", {}


def bundle(folder):
    return {"resourceType": "Bundle", "entry": [{"resource": each} for each in fhir_resources(folder)]}


def learnt(histories):
    """Each kind as a model sees it."""
    return {
        kind: sorted(
            (day, concept(kind, named.names[code]), str(value))
            for day, code, value in zip(named.events.days, named.events.codes, named.values, strict=True)
        )
        for kind, named in histories.others.items()
    }


def posted(server, body):
    answer = server.client.post("/v1/score", json=body | {"as_of": str(AS_OF)}).json()
    assert answer["status"] == "scored"
    return answer


@pytest.mark.parametrize(
    "write", [csv_tables, frames, workbook, ndjson, omop, meds, cms, mapped_claims, fhir_bulk]
)
def test_every_format_gives_the_answer_of_http(write, tmp_path, scorer, server):
    body = BODY | {"measurements": None} if write is cms else BODY
    data, options = write(tmp_path)
    histories = load(data, as_of=AS_OF, keep=() if write is ndjson else ("race",), **options)
    assert learnt(histories) == learnt(from_records([parse_patient(json.dumps(body))], 18_628))
    assert len(histories.others) == len(KINDS) - (write is cms)
    (answer,) = scorer.score(histories).answers()
    assert answer.pop("attributes", None) == (None if write is ndjson else {"race": RACE})
    assert answer == posted(server, body)
    assert answer == posted(server, json.loads(json.dumps(to_record(histories, 0), default=str)))


def test_a_bundle_gives_the_answer_of_http(tmp_path, scorer, server):
    histories = from_records([read_bundle(bundle(tmp_path), {}).record], 18_628)
    assert learnt(histories) == learnt(from_records([parse_patient(json.dumps(BODY))], 18_628))
    assert scorer.score(histories).answers() == [posted(server, BODY)]


def test_an_uploaded_folder_gives_the_answer_of_http(tmp_path, server):
    job = server.submit(csv_tables(tmp_path)[0], params={"as_of": str(AS_OF)})
    assert [server.client.get(server.finished(job)["results"]).json()] == [posted(server, BODY)]


def test_the_other_kinds_change_the_answer(server):
    alone, whole = (posted(server, body) for body in (BODY | dict.fromkeys(KINDS), BODY))
    assert alone["risk"] != whole["risk"]
    assert [[notice["code"] for notice in each["notices"]] for each in (alone, whole)] == [
        ["missing_events"],
        [],
    ]
