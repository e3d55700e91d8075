import numpy as np
import polars as pl
import pytest

from tests.models.predictability.naive import histories_of
from tests.models.test_parallel import cluster  # noqa: F401
from tests.training.predictability.sources import dataset_of, independent_patients
from zcor.models.errors import InputError
from zcor.models.predictability.profile import profiles
from zcor.training.predictability.report import report
from zcor.training.predictability.settings import StudySettings
from zcor.training.predictability.study import run_study


def test_a_sampled_study_on_a_cluster_still_measures_every_patient(cluster):  # noqa: F811
    patients = independent_patients(120, 10, 2)
    tables = []
    study = run_study(dataset_of(patients, 50), StudySettings(max_codes=1000), tables.append, cluster[0])
    assert study.results["sample"] == {"patients": 50, "diagnoses": 1000, "complete": False}
    assert "a random sample of 50 patients" in report(study.results)

    expected = profiles(histories_of(patients)).columns()["predictability_cat3_correlated"]
    table = pl.concat(tables)
    assert table["patient_id"].to_list() == [f"p{i}" for i in range(120)]
    np.testing.assert_allclose(table["predictability_cat3_correlated"], expected, atol=1e-6)
    distribution = study.results["levels"]["cat3"]["predictability"]["correlated"]
    assert distribution["mean"] == pytest.approx(expected.mean(), rel=1e-5)
    assert sum(distribution["counts"]) == 120


def test_the_least_data_still_gives_a_report():
    results = run_study(dataset_of([[(0, "401.9")]] * 11), StudySettings()).results
    assert "</html>" in report(results)
    assert results["levels"]["cat4"]["predictors"]["mixed"]["top_1"]["mean"] == 1
    assert results["levels"]["cat4"]["entropy"]["correlated"]["mean"] is None


@pytest.mark.parametrize("setting", [{"delta": 0}, {"delta": float("nan")}, {"max_codes": 0}])
def test_impossible_settings_are_refused(setting):
    with pytest.raises(InputError, match="must be between"):
        StudySettings(**setting)
