import numpy as np
import pytest

from tests.models.predictability.naive import histories_of, icd9_codes
from tests.training.predictability.sources import dataset_of, markov_patients
from zcor.models.errors import ArtifactError, CohortError
from zcor.models.icd.hierarchy import CATEGORY, CODE, LEVELS, label
from zcor.models.predictability.next_diagnoses import LevelModel, NextDiagnoses
from zcor.models.predictability.ngrams import FIRST_SYMBOL, SEEN
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.models.store.store import Store
from zcor.training.predictability import train_next_diagnoses

CYCLE = [np.roll([0.02, 0.92, 0.02, 0.02, 0.02], k) for k in range(5)]
CODES = icd9_codes(5)
RARE = "042"


@pytest.fixture(scope="module")
def artifact(tmp_path_factory):
    patients = markov_patients(CYCLE, 300, 30)
    for patient in patients[: MIN_PATIENTS - 1]:
        patient += [(100 + day, RARE) for day in range(20)]
    return train_next_diagnoses(dataset_of(patients, 100), Store(tmp_path_factory.mktemp("store")), "next")


def answer(artifact, codes, top=5):
    return NextDiagnoses(artifact).answer(histories_of([enumerate(codes)]), CATEGORY, top)


def test_predicts_what_follows_in_the_population(artifact):
    found = answer(artifact, CODES[:3], top=100)
    assert found["predictions"][0]["code"] == CODES[3]
    assert found["predictions"][0]["probability"] == pytest.approx(0.92, abs=0.05)
    assert sum(each["probability"] for each in found["predictions"]) + found[
        "unknown_probability"
    ] == pytest.approx(1)
    assert found["cross_entropy"] < answer(artifact, CODES[:3][::-1])["cross_entropy"] - 2
    assert artifact.manifest.details["metrics"]["cat3"]["mixed"]["top_1"] > 0.8


def test_a_code_unknown_to_the_model_has_a_finite_cost_and_can_recur(artifact):
    found = answer(artifact, ["V70.0"] * 6, top=100)
    assert "V70" in [each["code"] for each in found["predictions"]]
    assert np.isfinite(found["cross_entropy"])


def test_an_empty_history_gets_the_usual_first_diagnoses(artifact):
    found = answer(artifact, [])
    assert sorted(each["code"] for each in found["predictions"]) == CODES
    assert (found["length"], found["cross_entropy"]) == (0, None)


def test_holds_nothing_seen_in_few_patients(artifact):
    for level, model in enumerate(NextDiagnoses(artifact).levels):
        assert not any(label(level, key).startswith(("0", "1")) for key in model.vocabulary.tolist())
        seen = model.ngrams.counts[:, SEEN]
        assert ((seen == 0) | (seen >= MIN_PATIENTS)).all()
        assert seen[FIRST_SYMBOL] == 0, "the unknown symbol stands for those few patients alone"


@pytest.mark.parametrize("name", ["symbol", "counts", "first_child", "start", "weights", "vocabulary"])
def test_arrays_that_do_not_fit_are_refused(artifact, name):
    arrays = artifact.arrays(f"{LEVELS[CODE]}.npz")
    for damaged in (arrays[name][:-1], arrays[name][:0]):
        with pytest.raises(ArtifactError, match="do not fit"):
            LevelModel.from_arrays(arrays | {name: damaged})


def test_too_few_patients_are_refused(tmp_path):
    with pytest.raises(CohortError, match="needs 20 patients with diagnoses, and there are 19"):
        train_next_diagnoses(dataset_of(markov_patients(CYCLE, 19, 5)), Store(tmp_path), "next")


def test_patients_with_no_code_in_common_give_a_model_of_own_history_alone(tmp_path):
    patients = [[(day, code) for day in range(5)] for code in icd9_codes(25)]
    artifact = train_next_diagnoses(dataset_of(patients), Store(tmp_path), "next")
    assert [each["code"] for each in answer(artifact, ["401.9"] * 2)["predictions"]] == ["401"]
    assert artifact.manifest.details["metrics"]["cat3"]["mixed"]["top_1"] is None
