from datetime import datetime

import polars as pl
import pytest

from tests.models.readers.reading import EXAMPLES, load, read
from zcor.models.errors import InputError
from zcor.models.readers.meds import predictions


def test_a_site_s_own_codes_need_patterns(tmp_path):
    events = {
        "MIMIC_IV_Gender/M": None,
        "MEDS_BIRTH//hospital": datetime(1940, 1, 2),
        "DX|I10": datetime(2019, 6, 17),
        "MEDICATION//Donepezil//Administered": datetime(2019, 6, 18),
        "MEDS_DEATH": datetime(2020, 1, 1, 8),
    }
    (tmp_path / "data").mkdir()
    frame = pl.DataFrame({"subject_id": 7, "time": list(events.values()), "code": list(events)})
    frame.write_parquet(tmp_path / "data" / "0.parquet")
    with pytest.raises(InputError, match=r"give patterns under \[meds\]"):
        read(tmp_path)

    (tmp_path / "map.toml").write_text("[meds]\nicd10 = '^DX\\|(.+)'")
    (patient,) = read(tmp_path, column_map=tmp_path / "map.toml")
    assert (patient["id"], patient["sex"], patient["birth"], patient["death"]) == (
        "7",
        "M",
        "1940-01-02",
        "2020-01-01",
    )
    assert patient["diagnoses"] == [("2019-06-17", "I10")]
    assert patient["drugs"] == [("2019-06-18", "Donepezil//Administered")]


def test_predictions_are_the_scored_patients_at_the_end_of_their_day(scorer):
    scores = scorer.score(load(EXAMPLES / "tables")).table()
    with pytest.raises(InputError, match="whole numbers"):
        predictions(scores, 5)
    found = predictions(scores.with_columns(pl.col("patient_id").str.strip_chars_start("0")), 5)
    assert found["subject_id"].to_list() == [1947, 2210]
    assert found["prediction_time"][0] == datetime(2021, 1, 1, 23, 59, 59, 999_999)
    assert found["predicted_boolean_probability"].to_list() == pytest.approx(
        scores["probability_5y"][:2].to_list()
    )
    assert found["demo"].all()
