"""Several targets, from one training to files, the panel and the cards."""

import json
import re
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import zcor
from tests.app.commands.running import invoke
from tests.servers import Server
from zcor.app.api.ehr import example
from zcor.app.api.ehr.cards import cards
from zcor.app.settings import Settings
from zcor.models.risk.scorer import Scorer
from zcor.models.store.store import Store

PATIENT = json.loads((Path(__file__).parents[2] / "examples/patient.json").read_text())
NAMES = ["test", "ckd", "heart-failure"]
OF_DEMENTIA = re.compile("dement|cognitive assess|cognition was|alzheim", re.IGNORECASE)


def run(*arguments):
    done = invoke(*arguments)
    assert done.exit_code == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def lists(simulated_folder, tmp_path_factory):
    """A registry that holds the first code of each disease, and ten patients to exclude."""
    folder = tmp_path_factory.mktemp("SECRET")
    codes = pl.read_parquet(simulated_folder / "diagnoses.parquet").cast(pl.String)
    onsets = pl.concat(
        codes.filter(pl.col("code").str.contains(pattern)).select("patient_id", "date", target=pl.lit(target))
        for target, pattern in {"heart-failure": "^(I50|428)", "ckd": "^(N18|585)"}.items()
    )
    onsets.write_csv(folder / "onsets.csv")
    onsets.select("patient_id").unique(maintain_order=True).head(10).write_csv(folder / "exclude.csv")
    return {name: folder / f"{name}.csv" for name in ("onsets", "exclude")}


@pytest.fixture(scope="module")
def store(trained_store, simulated_folder, lists, tmp_path_factory):
    root = shutil.copytree(trained_store, tmp_path_factory.mktemp("panel") / "store")
    (config := root.with_name("config.toml")).write_text("max_rows = 1500\nhorizons = [3]")
    options = [
        "--store",
        root,
        "--config",
        config,
        "--onsets",
        lists["onsets"],
        "--exclude",
        lists["exclude"],
    ]
    printed = run("train", simulated_folder, "--target", "heart-failure", "--target", "ckd", *options)
    for reference in printed.split():
        zcor.load(reference, store=root).promote()
    return root


@pytest.fixture(scope="module")
def client(store):
    with Server(store, store.parent, cds_horizon_years=5) as server:
        yield server.client


def test_the_model_that_answered_before_stays_the_default(store, client):
    assert zcor.load(store=store).name == "test"
    assert client.get("/readyz").is_success
    assert client.post("/v1/score", json=PATIENT).json()["model"]["name"] == "test"


def test_no_id_or_path_of_the_lists_is_stored(store, lists):
    ids = set(pl.read_csv(lists["onsets"], infer_schema=False)["patient_id"])
    for file in (store / "ckd").glob("*/*.*"):
        text = file.read_text("latin-1")
        assert "SECRET" not in text
        assert not ids & set(re.findall(r'"([\w-]+)"', text))


def test_evaluation_takes_the_same_lists(store, simulated_folder, lists):
    model = zcor.load("ckd", store=store)
    with pytest.raises(zcor.InputError, match="learnt from a table of onsets"):
        model.evaluate(simulated_folder)
    report = model.evaluate(simulated_folder, held_out=True, **lists)
    assert report.metrics["auc"].to_list() == pytest.approx(model.report.metrics["auc"].to_list())
    excluded = pl.read_csv(lists["exclude"], infer_schema=False)["patient_id"]
    assert not set(excluded) & set(report.predictions["patient_id"])


@pytest.mark.parametrize("explain", [False, True])
def test_a_panel_is_each_models_own_answer(client, explain):
    response = client.post("/v1/panel", params={"explain": explain}, json=PATIENT)
    panel = response.json()
    alone = [
        client.post("/v1/score", params={"model": name, "explain": explain}, json=PATIENT).json()
        for name in NAMES
    ]
    shared = {key: panel[key] for key in ("entropy", "predictability")}
    assert [each | shared for each in panel["results"]] == alone
    assert "entropy" not in panel["results"][0]
    records = client.get(f"/v1/audit/{response.headers['x-audit-id']}").json()
    assert [(each["model"].partition("@")[0], each["result"]) for each in records] == [
        *zip(NAMES, alone, strict=True)
    ]


def test_one_disease_withholds_only_its_own_risk(client):
    failing = PATIENT | {"diagnoses": [each | {"code": "I50.9"} for each in PATIENT["diagnoses"]]}
    results = client.post("/v1/panel", json=failing).json()["results"]
    assert [each["status"] for each in results] == ["scored", "scored", "already_diagnosed"]


def test_a_file_has_a_row_for_each_patient_and_model(store, tmp_path):
    data, output = Path(__file__).parents[2] / "examples/tables", tmp_path / "scores.parquet"
    models = [part for name in NAMES for part in ("--model", name)]
    run("score", data, *models, "--as-of", "last", "--store", store, "--output", output)
    table, panel = pl.read_parquet(output), zcor.load(NAMES, store=store)
    assert_frame_equal(table, panel.score(data, as_of="last"))
    for place, name in enumerate(NAMES):
        own, rows = panel[name].score(data, as_of="last"), table[place :: len(NAMES)]
        assert_frame_equal(rows.select(own.columns), own)
        assert all(column.is_null().all() for column in rows.drop(own.columns))
    with pytest.raises(zcor.InputError, match="takes only one"):
        panel.write_scores(data, output, meds=1)


def test_each_model_is_a_service(client):
    offered = {each["id"]: each["title"] for each in client.get("/cds-services").json()["services"]}
    assert offered == {
        "dementia-risk": "Dementia risk screen",
        "ckd-risk": "Chronic kidney disease risk screen",
        "heart-failure-risk": "Heart failure risk screen",
    }
    for id, name in zip([*offered, "test-risk"], [*NAMES, "test"], strict=True):
        response = client.post(f"/cds-services/{id}", json=example.hook_call())
        (record,) = client.get(f"/v1/audit/{response.headers['x-audit-id']}").json()
        assert record["result"]["answer"]["model"]["name"] == name
    assert client.post("/cds-services/gout-risk", json=example.hook_call()).status_code == 404


def test_nothing_about_heart_failure_speaks_of_dementia(client, store):
    named = {"model": "heart-failure"}
    answer = client.post("/v1/score", params=named | {"explain": True}, json=PATIENT).json()
    answer["risk"][0]["flagged"] = True
    target = Scorer(Store(store).open("heart-failure")).model.target
    (card,) = cards(Settings(), target, answer, 3, "0" * 32)
    assert "Raised risk of heart failure" in card["summary"]
    assert "natriuretic" in card["suggestions"][0]["label"]
    texts = [
        json.dumps(card),
        client.post("/fhir/RiskAssessment/$predict", params=named, json=example.chart())
        .raise_for_status()
        .text,
        client.get("/cds-services", params=named).text,
        client.get("/").text,
        *(file.read_text() for file in (store / "heart-failure").glob("*/report.*")),
    ]
    assert [OF_DEMENTIA.findall(re.sub('base64,[^"]+', "", text)) for text in texts] == [[]] * 6
