import json

import polars as pl
import pytest

from tests.app.commands.running import invoke
from zcor.models.errors import InputError
from zcor.models.store.store import Store
from zcor.training.simulator import simulate


def test_writes_the_study_and_saves_a_model(tmp_path):
    simulate(400, 0, tmp_path / "data")
    options = ["--paper-filters", "--smoothing", "additive", "--delta", 0.1, "--name", "next"]
    drawn = pl.read_parquet(next((tmp_path / "data").glob("diagnoses*")))["patient_id"][0]
    options += ["--patient", drawn]
    result = invoke(
        "predictability", tmp_path / "data", "--output", tmp_path / "out", "--store", tmp_path, *options
    )
    assert result.exit_code == 0

    results = json.loads((tmp_path / "out" / "report.json").read_text())
    table, page = (
        pl.read_csv(tmp_path / "out" / "patients.csv"),
        (tmp_path / "out" / "report.html").read_text(),
    )
    included = table.filter(status="included")
    assert len(table) == results["flow"]["patients"]["read"] == 400
    assert 0 < len(included) == results["sample"]["patients"] < 400
    assert included["entropy_cat1_length"].min() >= 20
    assert results["simulated"] and table["simulated"].all()
    assert "additive (δ = 0.1)" in page and page.count("data:image/svg+xml") == 6
    assert not any(f">{patient}<" in page for patient in table["patient_id"])

    own = (tmp_path / "out" / "patient.html").read_text()
    assert f"Diagnoses of {drawn}" in own and own.count("data:image/svg+xml") == 2

    manifest = Store(tmp_path).resolve("next-diagnoses", None).manifest
    assert (manifest.name, manifest.demo, manifest.details["data"]["patients"]) == (
        "next",
        True,
        len(included),
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--delta", 0.5], 'needs smoothing="additive"'), (["--name", "a/b"], "model's name")],
)
def test_bad_options_are_refused_before_the_data_is_read(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        invoke(
            "predictability", tmp_path / "absent", "--output", tmp_path / "out", "--store", tmp_path, *options
        )
