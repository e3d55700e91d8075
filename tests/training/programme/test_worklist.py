import json
import subprocess
import sys
from datetime import date
from zipfile import ZipFile

import fastexcel
import polars as pl
import pytest
from xlsxwriter import Workbook

import zcor
from tests.app.commands.running import invoke
from tests.servers import released_store
from zcor.models.readers.patient_lists import read_patient_ids


def scores_of(*rows, as_of=date(2025, 1, 1)):
    """From (patient, doctor, score). Over 0.5 is flagged."""
    score = pl.col("score_1y")
    return pl.DataFrame(rows, ["patient_id", "pcp_id", "score_1y"], orient="row").with_columns(
        as_of=as_of,
        status=pl.when(score.is_null()).then(pl.lit("deceased")).otherwise(pl.lit("scored")),
        model=pl.lit("m@1"),
        demo=False,
        probability_1y=score / 10,
        reference_probability_1y=score / 100,
        flagged_1y=score > 0.5,
    )


SCORES = scores_of(
    ("a", "Lee", 0.6),
    ("007", "Lee", 0.9),
    ("=c", "Lee", 0.7),
    ("d", "Lee", 0.4),
    ("e", "Ng", 0.8),
    ("f", "Ng", None),
    ("g", "Roy", 0.1),
    ("h", None, 0.55),
)


def listed(scores=SCORES, **options):
    return zcor.worklist(scores, **options).patients["patient_id"].to_list()


def test_each_group_has_its_flagged_by_score():
    assert zcor.worklist(SCORES, by="PCP ID", top=2).patients[:, :5].rows() == [
        ("(not recorded)", 1, "h", pytest.approx(0.055), pytest.approx(0.0055)),
        ("Lee", 1, "007", pytest.approx(0.09), pytest.approx(0.009)),
        ("Lee", 2, "=c", pytest.approx(0.07), pytest.approx(0.007)),
        ("Ng", 1, "e", pytest.approx(0.08), pytest.approx(0.008)),
    ]
    assert listed() == ["007", "e", "=c", "a", "h"]


def test_the_skipped_give_their_place_to_the_next(tmp_path):
    (tmp_path / "called.csv").write_text("Calls in January\n\nMRN;Date\n7;02/01/2025\nstranger;\n")
    found = zcor.worklist(SCORES, by="pcp_id", top=2, skip=tmp_path / "called.csv")
    assert found.patients.filter(pcp_id="Lee")["patient_id"].to_list() == ["=c", "a"]
    assert "Not among the scores: 1 of the 2 patients in --skip." in found.remarks


@pytest.mark.parametrize("name", ["list.csv", "list.xlsx", "scores.parquet"])
def test_who_is_new(name, tmp_path):
    before = scores_of(("007", "Lee", 0.9), ("=c", "Lee", 0.8), ("a", "Lee", 0.2), ("e", "Ng", 0.8))
    if name == "scores.parquet":
        before.write_parquet(tmp_path / name)
    else:
        zcor.worklist(before, by="pcp_id").save(tmp_path / name)
    rows = zcor.worklist(SCORES, previous=tmp_path / name).patients
    assert rows.filter("new")["patient_id"].to_list() == ["a", "h"]


@pytest.mark.parametrize("name", ["list.csv", "list.xlsx"])
def test_a_list_is_read_back_by_its_ids_and_not_by_a_kept_record_number(name, tmp_path):
    scores = SCORES.with_columns(MRN=pl.format("M{}", pl.int_range(pl.len())))
    first = zcor.worklist(scores, by="pcp_id", top=1).save(tmp_path / name)
    assert listed(scores, skip=first) == ["=c", "a"]


def test_no_sheet_of_a_list_is_lost_for_a_column_that_its_doctor_added(tmp_path):
    sheets = {
        "Lee": [["Outreach list"], ["Rank", "Patient ID", "Status", "MRN"], [1, "007", "Called", "M1"]],
        "Ng": [["Patient ID", "Rank"], ["e", 1]],
        "Notes": [["Nothing to add"]],
    }

    def saved(sheets):
        with Workbook(tmp_path / "list.xlsx") as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for place, row in enumerate(rows):
                    sheet.write_row(place, 0, row)
        return tmp_path / "list.xlsx"

    assert listed(skip=saved(sheets)) == ["=c", "a", "h"]
    assert read_patient_ids(saved(sheets)) == {"007", "e"}
    with pytest.raises(zcor.InputError, match="give every sheet the same headers: Patient ID"):
        listed(skip=saved(sheets | {"Roy": [["MRN"], ["M2"]]}))


def test_the_scores_of_several_versions_are_ranked_by_their_chances():
    other = scores_of(("z", "Lee", 0.75)).with_columns(model=pl.lit("m@2"), score_1y=40.0)
    assert listed(pl.concat([SCORES, other]), top=4) == ["007", "e", "z", "=c"]


def test_a_patient_s_latest_score_stands():
    later = scores_of(("007", "Lee", None), ("d", "Lee", 0.99), as_of=date(2025, 2, 1))
    assert listed(pl.concat([later, SCORES]), top=2) == ["d", "e"]


def test_every_format_gives_the_same_list(simulated_folder, trained_store, tmp_path):
    model = zcor.load("test", store=trained_store)
    patients = pl.read_parquet(simulated_folder / "patients.parquet").head(600)
    diagnoses = pl.read_parquet(simulated_folder / "diagnoses.parquet").join(patients, "patient_id", "semi")
    patients = patients.with_columns(site=pl.format("-{}x", pl.int_range(pl.len()) % 3))
    with zcor.read(patients=patients, diagnoses=diagnoses, keep="site", as_of="2018-06-30") as data:
        frame = model.score(data, explain=True)
        expected = zcor.worklist(frame, by="site").patients
        for name in ("scores.csv", "scores.parquet", "scores.ndjson"):
            model.write_scores(data, tmp_path / name, explain=True)
            assert zcor.worklist(tmp_path / name, by="site").patients.equals(expected)
    assert len(expected) == frame["flagged_1y"].sum() > 0
    first = frame.filter(patient_id=expected["patient_id"][0])
    assert expected["reasons"][0] == "; ".join(json.loads(first["explanation"][0])["reasons"])
    assert expected.columns[:4] == ["site", "rank", "patient_id", "probability_1y"]


def test_meds_predictions_need_their_horizon(tmp_path):
    patients = pl.DataFrame(
        {"patient_id": ["1", "2"], "sex": "F", "birth_date": ["1930-01-01", "1965-01-01"]}
    )
    diagnoses = patients.select("patient_id", date=pl.lit("2019-02-11"), code=pl.lit("R41.3"))
    with zcor.read(patients=patients, diagnoses=diagnoses, as_of="2020-06-30") as data:
        zcor.load(store=released_store(tmp_path)).write_scores(data, tmp_path / "meds.parquet", meds=5)
    assert listed(tmp_path / "meds.parquet", horizon=5) == ["1"]
    with pytest.raises(zcor.InputError, match="give `horizon`"):
        listed(tmp_path / "meds.parquet")


def test_explanations_of_the_first_release_give_reasons():
    effects = {"I10": 0.01, "J30.9": -0.05, "R41.3": 0.03}
    codes = [{"code": code, "description": "Text", "effect": effect} for code, effect in effects.items()]
    scores = SCORES.with_columns(explanation=pl.lit(json.dumps({"horizon_years": 1, "codes": codes})))
    assert zcor.worklist(scores).patients["reasons"][0] == "Text (R41.3); Text (I10)"


def test_scores_as_a_spreadsheet_saves_them(tmp_path):
    saved = SCORES.with_columns(pl.col("demo", "flagged_1y").cast(pl.String).str.to_uppercase())
    saved.rename(str.upper).write_csv(
        tmp_path / "s.csv", separator=";", decimal_comma=True, date_format="%d.%m.%Y"
    )
    assert zcor.worklist(tmp_path / "s.csv", by="pcp_id").patients.equals(
        zcor.worklist(SCORES, by="pcp_id").patients
    )


def test_text_stays_text(tmp_path):
    doctors = [
        "=1+1",
        "<r><t>x</t></r>",
        "a/b",
        "A:B",
        "History",
        "'" + "long" * 20,
        "<script>",
        "http://x.org",
    ]
    scores = scores_of(*((doctor, doctor, 0.9) for doctor in doctors)).with_columns(rank=pl.lit("@cell"))
    found = zcor.worklist(scores, by="pcp_id")

    book = fastexcel.read_excel(found.save(tmp_path / "list.xlsx"))
    sheets = [book.load_sheet(name, header_row=3).to_polars() for name in book.sheet_names]
    assert [sheet["Patient ID"].item() for sheet in sheets] == sorted(doctors)
    with ZipFile(tmp_path / "list.xlsx") as archive:
        cells = b"".join(archive.read(name) for name in archive.namelist() if "worksheets/" in name)
    assert b"<f>" not in cells
    assert b"hyperlink" not in cells

    assert "<script>" not in found.save(tmp_path / "list.html").read_text()
    rows = pl.read_csv(found.save(tmp_path / "list.csv"))
    assert "'=1+1" in rows["pcp_id"]
    assert rows.select("rank", "attribute rank").unique().rows() == [(1, "'@cell")]


def test_a_doctor_with_nobody_flagged_is_told_so(tmp_path):
    page = zcor.worklist(SCORES, by="pcp_id", top=2).save(tmp_path / "list.html").read_text()
    assert page.count("<section>") == 4
    assert "2 of 3 to contact" in page
    assert "Nobody to contact" in page.partition("Roy")[2]
    nobody = zcor.worklist(SCORES.filter(patient_id="g"), by="pcp_id")
    for name in ("none.csv", "none.xlsx"):
        assert zcor.worklist(SCORES, previous=nobody.save(tmp_path / name)).patients["new"].all()


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        (SCORES, {"by": "clinic"}, "no column clinic, only pcp_id: score again with `keep`"),
        (SCORES, {"horizon": 5}, "one of the scores' horizons: 1"),
        (SCORES.drop("flagged_1y"), {}, "is not from `zcor score`"),
        (SCORES.with_columns(score_1y=pl.lit("high")), {}, "row 1: score_1y is not a number"),
        (SCORES.with_columns(probability_1y=7.0), {}, "row 1: probability_1y is not from 0 to 1"),
        (pl.concat([SCORES, SCORES.with_columns(model=pl.lit("n@1"))]), {}, "`model` with one of m, n"),
        (SCORES, {"previous": "list.html"}, "a page for printing"),
        ("nowhere.csv", {}, "nowhere.csv is not a file"),
    ],
)
def test_bad_input_names_its_cause(scores, options, message):
    with pytest.raises(zcor.InputError, match=message):
        zcor.worklist(scores, **options)


def test_the_command_keeps_its_inputs_and_imports_little(tmp_path):
    SCORES.write_csv(scores := tmp_path / "scores.csv")
    with pytest.raises(zcor.InputError, match="would overwrite"):
        invoke("worklist", scores, "--output", scores)
    program = (
        "import sys; from zcor.app.commands.main import cli; cli(sys.argv[1:], standalone_mode=False);"
        "print(*{'lightgbm', 'sklearn', 'matplotlib', 'scipy.sparse', 'sqlalchemy'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", program, "worklist", scores, "--output", tmp_path / "list.xlsx"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "\n"
