from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.planted_cause import share_found
from tests.training.risk.judging import fit_on
from zcor.models.icd.categories import CATEGORIES
from zcor.models.icd.codes import ROW_MASK, dotted
from zcor.models.icd.normalise import normalise
from zcor.models.readers.dataset import ReadOptions, open_dataset
from zcor.models.records.requests import from_records
from zcor.models.risk import explanation as module
from zcor.models.risk import rescoring
from zcor.models.risk.explanation import explain
from zcor.models.risk.scorer import Scorer

AS_OF = date(2021, 1, 1)
CODES = ["401.9", "I10", "E11.9", "E11.65", "R41.3", "780.93", "F32.9", "W19.XXXA", "R26.9", "Z00.00", "I50"]


@pytest.fixture(scope="module")
def credulous(scorer):
    """Names every effect, as a model of format 1 does."""
    credulous = Scorer(scorer.artifact)
    credulous.model.drivers = None
    return credulous


def record(*diagnoses, **fields):
    rows = [{"date": AS_OF - timedelta(days_ago), "code": code} for days_ago, code in diagnoses]
    person = {"patient_id": "p", "sex": "F", "birth_date": date(1940, 5, 1), "as_of": AS_OF}
    return {**person, "diagnoses": rows, **fields}


def explained(scorer, histories):
    return explain(scorer.model, histories, scorer.score(histories).risks)


def explain_one(scorer, patient):
    return explained(scorer, from_records([patient], 0))[0]


def first_risk(scorer, patient):
    return scorer.score(from_records([patient], 0)).answers()[0]["risk"][0]


@given(st.lists(st.tuples(st.integers(-90, 2500), st.sampled_from(CODES)), max_size=25))
def test_each_effect_is_the_score_of_the_reduced_history(credulous, diagnoses):
    scorer, patient = credulous, record((2600, "272.4"), (30, "J06.9"), (40, "I63.9"), *diagnoses)
    found, whole = explain_one(scorer, patient), first_risk(scorer, patient)
    labelled = []
    for row in patient["diagnoses"]:
        code = normalise(row["code"], None, 0)
        if row["date"] <= AS_OF:
            labelled.append((row, CATEGORIES[scorer.model.categories[code & ROW_MASK]], dotted(code)))

    assert {entry["category"] for entry in found["categories"]} <= {category for _, category, _ in labelled}
    assert {entry["code"] for entry in found["codes"]} <= {code for *_, code in labelled}
    assert found["categories"]
    observed = {"observation_start": AS_OF - timedelta(2600), "observation_end": AS_OF}
    for entries, field in ((found["categories"], "category"), (found["codes"], "code")):
        for entry in entries:
            kept = [row for row, *labels in labelled if entry[field] not in labels]
            reduced = first_risk(scorer, {**patient, **observed, "diagnoses": kept})
            assert entry["probability_without"] == reduced["probability"]
            assert entry["score_without"] == reduced["score"]
            assert entry["effect"] == whole["probability"] - reduced["probability"]
            removed = {(row["date"], row["code"]) for row, *labels in labelled if entry[field] in labels}
            assert entry["count"] == len(removed)
        strengths = [(entry["effect"] > 0, abs(entry["effect"])) for entry in entries]
        assert strengths == sorted(strengths, reverse=True)


def test_a_batch_is_explained_as_its_patients_are_alone(scorer, simulated_folder, monkeypatch):
    with open_dataset(str(simulated_folder), ReadOptions("last")) as dataset:
        histories = dataset.shards[0].load().take(np.arange(120))
    alone = [explained(scorer, histories.take(np.array([place])))[0] for place in range(len(histories))]
    assert None in alone
    assert sum(each is not None for each in alone) > 10
    assert explained(scorer, histories) == alone
    monkeypatch.setattr(rescoring, "BATCH_ROWS", 500)
    assert explained(scorer, histories) == alone


@pytest.mark.parametrize("patient", [record((400, "G30.9")), record(), record(birth_date=date(2030, 1, 1))])
def test_a_withheld_risk_has_no_explanation(scorer, patient):
    assert explain_one(scorer, patient) is None


def test_an_observed_patient_without_diagnoses_has_no_drivers(scorer):
    found = explain_one(scorer, record(observation_start=date(2015, 1, 1), observation_end=AS_OF))
    assert found["categories"] == found["codes"] == []


def test_junk_does_not_withhold_a_reduced_history(credulous):
    scorer = credulous
    visits = [(days_ago, "I10") for days_ago in range(10, 600, 50)]
    with_junk = explain_one(scorer, record(*visits, (20, "E11.9"), (20, "XX000")))
    assert with_junk == explain_one(scorer, record(*visits, (20, "E11.9")))
    assert with_junk["codes"][0]["description"]


def test_only_the_commonest_codes_of_a_huge_history_are_rescored(credulous, monkeypatch):
    scorer = credulous
    monkeypatch.setattr(module, "SMALLEST_EFFECT", 0)
    rare = [(300, f"S72.{number:03}A") for number in range(module.MAX_CODES + 49)]
    found = explain_one(scorer, record(*rare, (20, "T14.90XA"), (40, "T14.90XA")))
    assert (len(found["codes"]), found["codes_not_rescored"]) == (module.MAX_CODES, 50)
    assert "T14.90XA" in {entry["code"] for entry in found["codes"]}


def test_at_horizon_0_effects_are_on_the_score(simulated_folder, tmp_path):
    scorer = fit_on(simulated_folder, tmp_path, horizons=(0,), max_rows=1_500)
    patient = record((900, "I10"), (40, "I10"), (30, "R41.3"))
    scorer.model.drivers = None
    strongest = explain_one(scorer, patient)["codes"][0]
    assert "probability_without" not in strongest
    assert strongest["effect"] == first_risk(scorer, patient)["score"] - strongest["score_without"] != 0


def test_a_planted_cause_is_the_top_driver(tmp_path):
    found, flagged = share_found(6_000, tmp_path, max_rows=5_000)
    assert flagged >= 20
    assert found >= 0.9
