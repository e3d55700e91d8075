import gc
import json
import logging
import re
import subprocess
import sys
from contextlib import suppress
from datetime import date, datetime
from functools import partial
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import zcor
from tests.app.commands.running import invoke
from zcor.models.readers.staging import spill
from zcor.models.readers.staging.layout import SHARD_PATIENTS

TABLES = Path(__file__).parents[3] / "examples/tables"


def table(name):
    return pl.read_csv(TABLES / f"{name}.csv", infer_schema=False)


def in_pandas(name):
    frame = pd.read_csv(TABLES / f"{name}.csv", dtype={"patient_id": str, "code": str})
    return frame, [column for column in frame if re.search("date|observation|as_of", column)]


def with_timestamps(name, zone=None):
    frame, dates = in_pandas(name)
    return frame.assign(**{each: pd.to_datetime(frame[each]).dt.tz_localize(zone) for each in dates})


def with_date_objects(name):
    frame, dates = in_pandas(name)
    return frame.assign(**{each: pd.to_datetime(frame[each]).dt.date for each in dates}).astype(object)


TEXT_IDS = {"patient_id": pl.String}
FRAMES = {
    "Polars": table,
    "lazy": lambda name: pl.scan_csv(TABLES / f"{name}.csv", try_parse_dates=True, schema_overrides=TEXT_IDS),
    "pandas": lambda name: in_pandas(name)[0],
    "timestamps": with_timestamps,
    "zoned": lambda name: with_timestamps(name, "Asia/Tokyo"),
    "objects": with_date_objects,
    "categories": lambda name: in_pandas(name)[0].astype("category"),
    "indexed": lambda name: in_pandas(name)[0].set_index("patient_id"),
}


@pytest.fixture(scope="module")
def model(trained_store):
    return zcor.load("test", store=trained_store)


def test_importing_and_asking_for_help_load_no_heavy_library():
    script = "import sys, zcor.app.commands.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "polars", "numba", "fastapi", "pydantic"} & set(loaded.split())


def test_every_public_name_is_listed_and_exists():
    assert dir(zcor) == sorted(zcor.__all__)
    assert all(getattr(zcor, name).__name__ == name for name in zcor.__all__)
    assert not hasattr(zcor, "absent")


@pytest.mark.parametrize("as_of", [None, "last", "2019-06-30"])
def test_scores_are_those_of_the_command(model, trained_store, tmp_path, as_of):
    output, dated = tmp_path / "scores.parquet", ("--as-of", as_of) if as_of else ()
    invoke("score", TABLES, "--output", output, "--store", trained_store, "--explain", *dated)
    expected = pl.read_parquet(output)
    assert "scored" in expected["status"]
    assert model.score(TABLES, as_of=as_of, explain=True).equals(expected)
    assert model.score(zcor.read(TABLES), as_of=as_of, explain=True).equals(expected)
    assert model.score(zcor.read(TABLES, as_of=as_of), explain=True).equals(expected)


@pytest.mark.parametrize("kind", FRAMES)
def test_frames_score_as_their_files_do(model, kind):
    data = zcor.read(**{path.stem: FRAMES[kind](path.stem) for path in TABLES.iterdir()})
    expected = model.score(TABLES, as_of="last")
    assert "scored" in expected["status"]
    assert model.score(data, as_of="last").equals(expected)


def test_whole_number_ids_match_however_pandas_holds_them(model):
    patients = pd.DataFrame({"patient_id": pd.array([7, 8], "Int64"), "sex": "F", "birth_date": "1940-01-01"})
    diagnoses = pd.DataFrame(
        {"patient_id": [7.0, 8.0, 8.0], "date": "2020-01-01", "code": ["I10", "I10", "R51"]}
    )
    scores = model.score(zcor.read(patients=patients, diagnoses=diagnoses), as_of="last")
    assert scores.select("patient_id", "entropy_cat4_length").rows() == [("7", 1), ("8", 2)]


def test_the_risk_alone_is_the_same_risk(model, trained_store, tmp_path):
    whole, alone = model.score(TABLES, as_of="last"), model.score(TABLES, as_of="last", risk_only=True)
    assert alone.equals(whole.drop("^(defect|entropy|predictability)_.*$")) and alone["score_1y"].count()
    rows = []
    for options in ([], ["--risk-only"]):
        output = tmp_path / "scores.ndjson"
        invoke("score", TABLES, "--store", trained_store, "--as-of", "last", "--output", output, *options)
        rows.append(json.loads(output.read_text().splitlines()[0]))
    left_out = ("sequence_likelihood_defects", "entropy", "predictability")
    assert rows[1] == {name: value for name, value in rows[0].items() if name not in left_out}


@pytest.mark.parametrize("ending", ["parquet", "csv", "ndjson"])
def test_parts_hold_the_rows_of_the_single_file(model, tmp_path, ending):
    ids = pl.int_range(SHARD_PATIENTS + 3, eager=True).alias("patient_id").to_frame()
    data = zcor.read(
        patients=ids.with_columns(sex=pl.lit("F"), birth_date=pl.date(1940, 1, 1)),
        diagnoses=ids.tail(5).with_columns(date=pl.date(2020, 1, 1), code=pl.lit("I10")),
    )
    options = {"as_of": "last", "risk_only": True}
    model.write_scores(data, whole := tmp_path / f"whole.{ending}", **options)
    model.write_scores(data, folder := tmp_path / f"scores.{ending}", parts=True, **options)
    first, second = sorted(folder.iterdir())
    assert second.name == f"part-000001.{ending}" and folder.stat().st_mode & 0o777 == 0o700
    assert second.stat().st_mode & 0o777 == 0o600
    if ending == "parquet":
        assert pl.read_parquet(folder).equals(pl.read_parquet(whole))
    else:
        lines = first.read_text().splitlines() + second.read_text().splitlines()[ending == "csv" :]
        assert lines == whole.read_text().splitlines()
    with pytest.raises(zcor.InputError, match="does not exist yet"):
        model.write_scores(data, folder, parts=True, **options)
    with pytest.raises(zcor.InputError, match="is a folder"):
        model.write_scores(data, folder, **options)
    assert sorted(tmp_path.iterdir()) == [folder, whole]


def test_a_date_given_to_score_holds_for_that_call_alone(model):
    data = zcor.read(TABLES, as_of=date(2018, 1, 1))
    assert set(model.score(data, as_of=datetime(2019, 1, 1, 9))["as_of"]) == {date(2019, 1, 1)}
    assert set(model.score(data)["as_of"]) == {date(2018, 1, 1)}


def test_what_was_read_and_left_out_is_a_warning(model, caplog):
    with caplog.at_level(logging.WARNING, "zcor.library"):
        data = zcor.read(TABLES)
        model.score(data)
    assert caplog.messages[: len(data.remarks)] == data.remarks != []
    assert "Diagnoses left out" in caplog.text and "not for clinical use" in caplog.text


@pytest.mark.parametrize("ending", ["close", "del"])
def test_staged_data_goes_with_its_object(model, tmp_path, monkeypatch, ending):
    monkeypatch.setattr(spill, "MEMORY_BYTES", 0)
    data = zcor.read(TABLES, scratch=tmp_path)
    assert len(model.score(data)) == len(data) and any(tmp_path.iterdir())
    if ending == "close":
        data.close()
        with pytest.raises(zcor.InputError, match="closed"):
            model.score(data)
    else:
        del data
        gc.collect()
    assert not any(tmp_path.iterdir())


def test_staged_data_goes_when_the_process_ends(tmp_path):
    script = """
import os, sys, zcor
from zcor.models.readers.staging import spill
spill.MEMORY_BYTES = 0
data = zcor.read(sys.argv[1], scratch=sys.argv[2])
assert os.listdir(sys.argv[2])
"""
    subprocess.run([sys.executable, "-c", script, TABLES, tmp_path], check=True)
    assert not any(tmp_path.iterdir())


def test_an_evaluation_s_predictions_give_its_metrics(model, simulated_folder, tmp_path):
    data = zcor.read(simulated_folder)
    report = model.evaluate(data, held_out=True)
    assert report.metrics["auc"].equals(model.report.metrics["auc"])
    for years, auc in report.metrics.select("horizon_years", "auc").rows():
        rows = report.predictions.filter(horizon_years=years)
        found = roc_auc_score(rows["outcome"], rows["score"], sample_weight=rows["weight"])
        assert found == pytest.approx(auc, abs=1e-3)

    day = report.predictions["index_date"].mode().min()
    rows = report.predictions.filter(horizon_years=1, index_date=day)
    both = rows.join(model.score(data, as_of=day), on="patient_id")
    assert both["probability"].to_list() == pytest.approx(both["probability_1y"].to_list())
    assert len(both) == len(rows) > 0

    page = report.save(tmp_path / "new")
    assert page.read_text() == report.html
    assert json.loads(page.with_suffix(".json").read_text()) == report.results
    assert report._repr_html_().count("<") == 2  # The frame's tags: the page is inside an attribute.
    assert "S1-" not in f"{data!r}{model!r}{report!r}{report._repr_html_()}"


def test_a_default_as_of_is_not_mentioned_where_it_means_nothing(model, tmp_path, caplog):
    (tmp_path / "one.csv").write_text("patient_id,sex,birth_date,date,code\na,F,1940-01-01,2020-01-01,I10")
    with caplog.at_level(logging.WARNING, "zcor.library"):
        for judge in (
            model.evaluate,
            partial(model.compare, model),
            partial(model.with_threshold, share=0.1),
        ):
            with suppress(zcor.ZcorError):  # One patient is too few, but is read first.
                judge(tmp_path / "one.csv")
        assert caplog.text.count("Read the tables") == 3 and "no as_of" not in caplog.text
        model.score(tmp_path / "one.csv")
    assert "no as_of" in caplog.text


def test_a_study_keeps_ids_as_they_are_and_saves_no_formula(tmp_path):
    zcor.simulate(40, tmp_path / "data", format="csv")
    for table in (tmp_path / "data").iterdir():
        table.write_text(table.read_text().replace("S0-", "=S0-"))
    study = zcor.predictability(tmp_path / "data")
    assert study.patients["patient_id"][0] == "=S0-00000000"
    assert study.metrics["level"].to_list() == list(study.results["levels"])
    study.save(tmp_path / "saved")
    assert pl.read_csv(tmp_path / "saved/patients.csv")["patient_id"][0] == "'=S0-00000000"

    zcor.predictability(tmp_path / "data", tmp_path / "written")
    for name in ("patients.csv", "report.json"):
        assert (tmp_path / "written" / name).read_text() == (tmp_path / "saved" / name).read_text()
    assert json.loads((tmp_path / "written/report.json").read_text()) == study.results


def test_too_few_patients_leave_an_earlier_study_alone(tmp_path):
    (tmp_path / "patients.csv").write_text("earlier")
    with pytest.raises(zcor.CohortError, match=r"needs 11 included patients.* \d included.*\d too_short"):
        zcor.predictability(TABLES, tmp_path, paper_filters=True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"patients.csv": "earlier"}


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: zcor.read(), "a path"),
        (lambda: zcor.read(pl.DataFrame()), "patients=..., diagnoses=..."),
        (lambda: zcor.read(patients=[{"patient_id": "a"}]), "Polars or pandas"),
        (lambda: zcor.read(patients=table("patients"), diagnosis_=table("diagnoses")), "diagnos"),
        (lambda: zcor.read(TABLES, date_order="european"), "date_order"),
        (lambda: zcor.read(TABLES, as_of=2020), "as_of"),
        (lambda: zcor.train(TABLES, horizon=1), "horizon: no such setting"),
        (lambda: zcor.simulate(0), "at least 1"),
        (lambda: zcor.predictability(TABLES, smoothing="kneser-ney"), "smoothing"),
        (lambda: zcor.create_app(stor="store"), "(?i)stor"),
    ],
)
def test_a_bad_call_names_its_cause(call, cause):
    with pytest.raises(zcor.InputError, match=cause):
        call()
