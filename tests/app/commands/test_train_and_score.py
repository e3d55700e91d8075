import json
import subprocess
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.app.commands.running import invoke
from tests.servers import ZCOR
from tests.tutorials import code_blocks, run_in_shell
from zcor.models.errors import ZcorError
from zcor.models.icd.codes import dotted
from zcor.models.icd.hierarchy import CATEGORY, symbols
from zcor.models.icd.normalise import normalise

ROOT = Path(__file__).parents[3]


def zcor(*arguments):
    done = invoke(*arguments)
    assert done.exit_code == 0, done.stderr


def test_the_tutorial(tmp_path, serve):
    done = run_in_shell([*code_blocks("training.md", "sh"), 'echo "$first $second"'], tmp_path)
    first, second = done.stdout.split()[-2:]
    assert first != second
    assert "age and sex alone" in done.stderr

    scores = pl.read_csv(tmp_path / "scores.csv")
    assert (len(scores), scores["model"].unique().to_list(), scores["demo"].all()) == (6_000, [second], True)
    body = (ROOT / "examples/patient.json").read_bytes()
    answer = serve(tmp_path / "store").client.post("/v1/score", content=body).json()
    assert (answer["status"], f"dementia@{answer['model']['version']}") == ("scored", second)


def test_every_interface_gives_equal_numbers(server, trained_store, tmp_path):
    patient = json.loads((ROOT / "examples/patient.json").read_text())
    patients = [
        {**patient, "patient_id": f"p{i}", "sex": "FM"[i % 2], "diagnoses": patient["diagnoses"][i:]}
        for i in range(20)
    ]
    patients[3]["death_date"] = "2000-01-01"
    patients[4]["diagnoses"] = [*patient["diagnoses"], {"date": "2019-01-01", "code": "XX000"}]
    single = [server.client.post("/v1/score", json=each).json() for each in patients]
    assert server.client.post("/v1/score/batch", json=patients).json() == single

    (tmp_path / "in.json").write_text(json.dumps(patients))
    for ending in ("ndjson", "csv", "parquet"):
        zcor("score", tmp_path / "in.json", "--output", tmp_path / f"out.{ending}", "--store", trained_store)
    assert list(map(json.loads, (tmp_path / "out.ndjson").read_text().splitlines())) == single

    table = pl.read_parquet(tmp_path / "out.parquet")
    assert pl.read_csv(tmp_path / "out.csv", schema=table.schema).equals(table)
    assert {"scored", "deceased"} <= set(table["status"])
    for row, answer in zip(table.iter_rows(named=True), single, strict=True):
        risk = answer["risk"][-1] if answer["risk"] else {}
        assert (row["patient_id"], row["status"]) == (answer["patient_id"], answer["status"])
        for name in (
            "score",
            "probability",
            "reference_probability",
            "threshold_ratio",
            "flagged",
            "percentile",
        ):
            assert row[f"{name}_5y"] == risk.get(name)
        assert row["defect_cognitive"] == answer["sequence_likelihood_defects"].get("cognitive")
        assert row["predictability_cat3_shuffled"] == answer["predictability"]["cat3"]["shuffled"]
        assert all(notice["message"] in row["notices"] for notice in answer["notices"])


def test_real_histories(reference_data, trained_store, tmp_path):
    data, output = reference_data / "uchicago/50subjects.dat", tmp_path / "out.csv"
    zcor("score", data, "--as-of", "last", "--output", output, "--store", trained_store)
    assert dict(pl.read_csv(output)["status"].value_counts().rows()) == {"scored": 45, "already_diagnosed": 5}


def test_two_years_of_three_digit_codes(simulated_folder, tmp_path):
    """Four times the patients, by cutting each simulated record into two-year pieces."""
    patients, diagnoses = (
        pl.read_parquet(simulated_folder / f"{name}.parquet") for name in ("patients", "diagnoses")
    )
    texts = diagnoses["code"].cast(pl.String).unique().to_list()
    families = symbols(np.array([normalise(text, None, 0) for text in texts]), CATEGORY).tolist()
    short = pl.col("code").cast(pl.String).replace_strict(texts, list(map(dotted, families)))
    pieces = {"patients": [], "diagnoses": []}
    for year in (2008, 2012, 2016, 2020):
        first, last = date(year, 1, 1), date(year + 1, 12, 31)
        moved = {"patient_id": pl.format("{}-" + str(year), "patient_id")}
        back = f"{2008 - year}y"
        observed = patients.filter(pl.col("observation_start") <= first, pl.col("observation_end") >= last)
        pieces["patients"].append(
            observed.select("sex", pl.col("birth_date").dt.offset_by(back), **moved).with_columns(
                observation_start=date(2008, 1, 1), observation_end=date(2009, 12, 31)
            )
        )
        kept = diagnoses.join(observed.sample(fraction=0.7, seed=0), on="patient_id", how="semi")
        kept = kept.filter(pl.col("date").is_between(first, last))
        pieces["diagnoses"].append(kept.select(pl.col("date").dt.offset_by(back), code=short, **moved))
    (tmp_path / "short").mkdir()
    for name, parts in pieces.items():
        pl.concat(parts).write_csv(tmp_path / "short" / f"{name}.csv")
    (tmp_path / "target.toml").write_text('name = "dementia"\nicd9 = ["290", "294", "331"]')
    (tmp_path / "quick.toml").write_text('max_rows = 4000\ntarget = "target.toml"')

    store, output = ("--store", tmp_path / "store"), tmp_path / "out.parquet"
    flags = ("--window-weeks", 52, "--horizons", 1, "--config", tmp_path / "quick.toml")
    zcor("train", tmp_path / "short", "--name", "short", *flags, *store)
    zcor("score", tmp_path / "short", "--as-of", "2009-12-31", "--output", output, *store)
    scores = pl.read_parquet(output).filter(pl.col("status") == "scored")
    assert (scores["entropy_cat4_length"] == 0).mean() > 0.25
    assert scores["probability_1y"].is_between(0, 1, closed="none").all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("score", ROOT / "examples/tables", "--output", "out.csv"), "no risk model"),
        (("score", ROOT / "examples/tables", "--output", "out.xls"), "must end in"),
        (("train", ROOT / "examples/tables", "--name", "few"), "patients were followed"),
        (("train", ROOT / "examples/tables", "--name", "few", "--horizons", "0"), "0 cases"),
        (("train", ROOT / "examples/tables", "--name", "few", "--horizons", "1;5"), "horizons"),
        (("train", ROOT / "examples/tables", "--name", "../up"), "name"),
    ],
)
def test_bad_usage_is_refused_and_writes_nothing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ZcorError, match=message):
        invoke(*arguments, "--store", tmp_path / "store")
    assert not list(tmp_path.iterdir())


def test_a_refusal_is_one_line_and_exits_with_2(tmp_path):
    options = ("--output", tmp_path / "out.csv", "--store", tmp_path / "store")
    done = subprocess.run([ZCOR, "score", ROOT / "examples/tables", *options], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert done.stderr.startswith("error: the store has no risk model")


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_the_output_replaces_earlier_results_but_never_a_table(trained_store, tmp_path, ending):
    for table in (ROOT / "examples/tables").iterdir():
        getattr(pl.read_csv(table), f"write_{ending}")(tmp_path / f"{table.stem}.{ending}")
    patients = tmp_path / f"patients.{ending}"
    before = patients.read_bytes()
    with pytest.raises(ZcorError, match="would overwrite DATA"):
        zcor("score", tmp_path, "--output", patients, "--store", trained_store)
    assert patients.read_bytes() == before
    for _ in range(2):
        zcor("score", tmp_path, "--output", tmp_path / f"scores.{ending}", "--store", trained_store)
