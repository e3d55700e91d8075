import json
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from tests.app.commands.running import invoke
from zcor.models.errors import CohortError, InputError
from zcor.models.readers.dataset import open_dataset
from zcor.models.risk.storage import from_artifact, to_artifact
from zcor.models.store.store import Store
from zcor.training.cohorts.draw import draw_cohorts
from zcor.training.cohorts.sampling import Request
from zcor.training.evidence.predictions import answerable, score_rows
from zcor.training.simulator import simulate


def evaluate(data, store, output, *options):
    result = invoke("evaluate", data, "--store", store, "--output", output, *options)
    return result, json.loads((output / "report.json").read_text())


def ratios(report):
    return [found["calibration"]["observed_over_expected"]["value"] for found in report["horizons"]]


def brier(model, folder):
    with open_dataset(str(folder)) as dataset:
        (cohort,) = draw_cohorts(dataset, model.study, 0, [Request("screening", "all", (1, 5), 5_000)])
    cohort = answerable(model, cohort)
    errors = cohort.rows.outcome - score_rows(model, cohort).probability
    return np.average(errors[:, 0] ** 2, weights=cohort.rows.weight[:, 0])


@pytest.fixture
def store(trained_store, tmp_path):
    return Store(shutil.copytree(trained_store, tmp_path / "store"))


def test_held_out_patients_give_the_figures_of_training(simulated_folder, trained_store, scorer, tmp_path):
    result, report = evaluate(simulated_folder, trained_store, tmp_path, "--held-out")
    stored = json.loads(scorer.artifact.read("report.json"))
    for found, expected in zip(report["horizons"], stored["horizons"], strict=True):
        assert found["discrimination"]["model"] == expected["discrimination"]["model"]
    assert "This is the training data" in result.stderr
    assert "flatter" not in result.stderr
    assert "cross-validated on these patients" in (tmp_path / "report.html").read_text()


def test_recalibration_mends_the_probabilities_in_a_new_version(store, tmp_path):
    original = store.open("test")
    model = from_artifact(original)
    model = replace(model, calibration=model.calibration._replace(line=model.calibration.line + np.eye(5)[0]))
    broken = store.save(
        "test", "risk", demo=False, details=original.manifest.details, files=to_artifact(model)[1]
    )
    simulate(2_500, 2, tmp_path / "site")

    options = ("--model", broken.reference, "--recalibrate")
    result, before = evaluate(tmp_path / "site", store.root, tmp_path / "out", *options)
    new = store.open(result.stdout.strip())
    after = json.loads(new.read("report.json"))
    assert "dates overlap" in before["cautions"][0]
    assert "too high" in result.stderr
    assert max(ratios(before)) < 0.7
    assert ratios(after) == pytest.approx([1, 1], abs=0.1)
    in_sample = brier(from_artifact(new), tmp_path / "site")
    assert 1e-4 < abs(after["horizons"][0]["calibration"]["brier"]["value"] / in_sample - 1) < 0.05
    assert "cross-validated" in after["cautions"][-1]
    assert after["horizons"][0]["discrimination"] == before["horizons"][0]["discrimination"]
    assert not np.allclose(from_artifact(new).calibration.line, model.calibration.line)
    assert new.manifest.demo
    assert new.manifest.details["recalibration"]["of_version"] == broken.manifest.version
    assert store.active("test") == original.manifest.version


def test_a_few_patients_from_other_years_get_counts_and_an_error(store, tmp_path):
    simulate(60, 3, tmp_path / "site", file_format="csv")
    for table in (tmp_path / "site").iterdir():
        pl.read_csv(table, try_parse_dates=True).with_columns(pl.col(pl.Date).dt.offset_by("-40y")).write_csv(
            table
        )
    with pytest.raises(CohortError, match="too few patients or cases for any horizon"):
        evaluate(tmp_path / "site", store.root, tmp_path / "out", "--recalibrate")
    report = json.loads((tmp_path / "out" / "report.json").read_text())
    assert report["consort"][0]["patients"] == 60
    assert report["cautions"] == []
    assert len(store.versions("test")) == 1


def test_a_stored_report_is_not_overwritten(simulated_folder, store):
    with pytest.raises(InputError, match="stored model"):
        evaluate(simulated_folder, store.root, store.open("test").folder)


@pytest.mark.parametrize(("file", "message"), [("patients.parquet", "overwrite"), ("rows.xlsx", ".csv or")])
def test_predictions_that_cannot_be_written_are_refused_first(simulated_folder, tmp_path, file, message):
    with pytest.raises(InputError, match=message):
        evaluate(simulated_folder, tmp_path, tmp_path, "--predictions", simulated_folder / file)


def test_the_demo_cannot_leak_into_the_store(simulated_folder, tmp_path):
    with pytest.raises(InputError, match="demo=True"):
        evaluate(simulated_folder, tmp_path, tmp_path, "--demo", "--recalibrate")
