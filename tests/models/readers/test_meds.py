from datetime import datetime

import polars as pl
import pytest

import zcor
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
    assert found.columns == COLUMNS


COLUMNS = ["subject_id", "prediction_time", "predicted_boolean_value", "predicted_boolean_probability"]


@pytest.fixture
def dataset(tmp_path):
    events = {
        "GENDER//F": None,
        "MEDS_BIRTH": datetime(1940, 1, 2),
        "ICD10CM/I10": datetime(2018, 1, 5),
        "LOCAL//17": datetime(2019, 1, 5, 9),
        "ICD10CM/E78.5": datetime(2019, 1, 5, 15),
        "LAB//K": datetime(2019, 2, 5),
        "DIAGNOSIS//LOCAL//4": datetime(2020, 1, 5),
        "SNOMED/38341003": datetime(2020, 2, 5),
    }
    metadata = {
        "codes": {
            "code": ["LOCAL//17", "DIAGNOSIS//LOCAL//4"],
            "description": [None, "Vascular dementia"],
            "parent_codes": [["SNOMED/44054006", "ICD10CM/E11.9"], None],
        },
        "subject_splits": {"subject_id": [1, 2], "split": ["train", "held_out"]},
    }
    for folder in ("data", "metadata"):
        (tmp_path / folder).mkdir()
    for subject in (1, 2):
        frame = pl.DataFrame({"subject_id": subject, "time": list(events.values()), "code": list(events)})
        frame.write_parquet(tmp_path / f"data/{subject}.parquet")
    for name, columns in metadata.items():
        pl.DataFrame(columns).write_parquet(tmp_path / f"metadata/{name}.parquet")
    return tmp_path


def test_other_vocabularies_and_the_code_list(dataset):
    patient, _ = read(dataset)
    assert [code for _, code in patient["diagnoses"]] == ["I10", "E11.9", "E78.5"]
    assert patient["left_out"] == [("2020-01-05", "junk"), ("2020-02-05", "junk")]
    assert sorted(load(dataset).unread.values()) == ["?38341003", "?LOCAL//4; Vascular dementia"]


def test_held_out_subjects_are_not_trained_on(dataset):
    with zcor.read(dataset) as data, data.open(training=True) as training:
        assert (len(data), training.shards[0].load().ids) == (2, ["1"])


def test_labels_give_the_prediction_times(dataset, trained_store):
    times = [datetime(2019, 1, 5, 12), datetime(2019, 6, 1), datetime(2021, 1, 1)]
    labels = pl.DataFrame({"subject_id": [2, 2, 1], "prediction_time": times, "boolean_value": True})
    labels.write_parquet(file := dataset / "labels.parquet")
    assert [len(each["diagnoses"]) for each in read(dataset, labels=file)] == [2, 3, 3]

    model, output = zcor.load("test", store=trained_store), dataset / "predictions.parquet"
    for _ in range(2):  # Earlier predictions may be replaced.
        model.write_scores(zcor.read(dataset, labels=file), output, meds=1)
    found = pl.read_parquet(output)
    assert found.drop(COLUMNS[2:]).equals(labels[:2])
    assert pl.read_parquet_metadata(output)["demo"] == "true"
