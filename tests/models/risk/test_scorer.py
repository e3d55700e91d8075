import json
import random
from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.models.readers.reading import as_batch
from zcor.models.errors import ArtifactError
from zcor.models.icd.target_files import load_target
from zcor.models.records.histories import to_day
from zcor.models.records.kinds import KINDS
from zcor.models.risk.eligibility import Eligibility, Reason
from zcor.models.risk.scorer import Scorer
from zcor.models.risk.storage import ENSEMBLES, to_artifact
from zcor.models.risk.study import Study
from zcor.models.store.store import Store

DIAGNOSES = [
    {"date": day, "code": code}
    for day, codes in {
        "2017-03-01": ["401.9"],
        "2019-06-07": ["401.9", "272.4"],
        "2020-02-11": ["E11.9", "I10", "R41.3"],
        "2020-02-18": ["F32.9"],
        "2020-12-30": ["R26.81", "N39.0"],
    }.items()
    for code in codes
]
PATIENT = {
    "patient_id": "p",
    "sex": "F",
    "birth_date": "1940-03-01",
    "as_of": "2021-01-01",
    "diagnoses": DIAGNOSES,
    **{kind: [] for kind in KINDS},
}


def histories(*records):
    return as_batch(records, 0)


def answer(scorer, *more, **changes):
    record = {**PATIENT, **changes}
    record["diagnoses"] = record["diagnoses"] + [{"date": day, "code": code} for day, code in more]
    return scorer.score(histories(record)).answers()[0]


def test_a_scored_answer_is_whole(scorer):
    found = answer(scorer)
    assert (found["status"], found["notices"], found["model"]["demo"]) == ("scored", [], True)
    assert len(found["sequence_likelihood_defects"]) == 45
    assert [risk["horizon_years"] for risk in found["risk"]] == [1, 5]
    for risk in found["risk"]:
        low, high = risk["probability_interval"]
        assert 0 < low < risk["probability"] < high < 1
        assert 0 < risk["reference_probability"] < 1
        assert 0 <= risk["percentile"] <= 100
        assert risk["flagged"] == (risk["threshold_ratio"] > 1)


JUNK = [("2020-05-01", f"XX00{i}") for i in range(3)]


@pytest.mark.parametrize(
    ("more", "changes", "status", "words"),
    [
        ([], {"death_date": "2021-01-01"}, "deceased", "died"),
        ([("2020-01-01", "G30.9")], {"death_date": "2020-12-31"}, "deceased", "died"),
        ([("2021-01-01", "G30.9")], {}, "already_diagnosed", "G30.9"),
        ([("2001-01-01", "3310")], {}, "already_diagnosed", "331.0"),
        ([("2020-01-01", "331")], {}, "already_diagnosed", "331"),
        ([("2020-01-01", "F01.50")], {}, "already_diagnosed", "F01.50"),
        ([("2020-01-01", "f03.a0")], {"birth_date": "1990-01-01"}, "already_diagnosed", "F03.A0"),
        ([(None, "G30.9")], {}, "already_diagnosed", "without a date"),
        ([], {"birth_date": "1971-01-02"}, "outside_population", "aged 50"),
        ([("2020-01-01", "F10.27")], {}, "already_diagnosed", "F10.27"),
        ([], {"prescriptions": [{"date": "2020-01-01", "drug": "ARICEPT"}]}, "already_diagnosed", "ARICEPT"),
        ([], {"sex": "U"}, "outside_population", "sex F or M"),
        ([], {"observation_start": "2020-07-05"}, "insufficient_history", "26 weeks"),
        ([], {"diagnoses": DIAGNOSES[-2:]}, "insufficient_history", "26 weeks"),
        ([], {"diagnoses": []}, "insufficient_history", "26 weeks"),
        ([], {"observation_end": "2020-10-02"}, "insufficient_history", "90 days"),
        (JUNK, {}, "insufficient_history", "20%"),
        (JUNK, {"diagnoses": []}, "insufficient_history", "20%"),
        ([], {"diagnoses": DIAGNOSES[:1]}, "insufficient_history", "no diagnosis"),
        ([], {"diagnoses": [], "observation_start": "2015-01-01"}, "insufficient_history", "no diagnosis"),
    ],
)
def test_a_risk_is_withheld_with_its_reason(scorer, more, changes, status, words):
    found = answer(scorer, *more, **changes)
    assert (found["status"], found["risk"], found["sequence_likelihood_defects"]) == (status, [], {})
    assert words in found["notices"][0]["message"]
    assert list(found["entropy"]) == list(found["predictability"]) == ["cat1", "cat2", "cat3", "cat4"]


@pytest.mark.parametrize(
    ("more", "changes"),
    [
        ([], {"death_date": "2021-01-02"}),
        ([("2021-01-02", "G30.9")], {}),
        ([("2020-01-01", "331.3")], {}),
        ([], {"birth_date": "1971-01-01"}),
        ([], {"observation_start": "2020-07-04"}),
        ([], {"observation_end": "2020-10-03"}),
        (JUNK[:2], {}),
        ([], {"diagnoses": [], "observation_start": "2015-01-01", "observation_end": "2021-01-01"}),
        ([], {"prescriptions": [{"date": "2021-01-02", "drug": "ARICEPT 10MG"}]}),
    ],
)
def test_just_inside_each_rule_is_scored(scorer, more, changes):
    assert answer(scorer, *more, **changes)["status"] == "scored"


@pytest.mark.parametrize(("day", "reason"), [("2021-01-01", Reason.TARGET_DRUG), ("2021-01-02", Reason.NONE)])
def test_a_drug_counts_where_the_target_has_drugs(day, reason):
    prescriptions = [{"date": "2019-01-01", "drug": "metformin"}, {"date": day, "drug": "ARICEPT 10MG"}]
    batch = histories({**PATIENT, "prescriptions": prescriptions})
    eligibility = Eligibility(Study(target=load_target("adrd", drugs=True)))
    assert eligibility.check(batch, np.arange(1), batch.patients.as_of).reason[0] == reason


@given(st.dates(date(1900, 1, 1), date(1970, 6, 1)).filter(lambda day: (day.month, day.day) != (2, 29)))
def test_age_turns_on_the_birthday(scorer, born):
    birthday = born.replace(year=born.year + 50)
    batch = histories({**PATIENT, "birth_date": str(born)})
    days = np.array([to_day(birthday - timedelta(1)), to_day(birthday)], np.int32)
    eve, day = scorer.model.eligibility.check(batch, np.zeros(2, np.int64), days).reason
    assert eve == Reason.TOO_YOUNG != day


def test_left_out_rows_are_counted(scorer):
    found = answer(scorer, JUNK[0], JUNK[0], (None, "I10"), (None, "E11.9"))
    assert [notice["code"] for notice in found["notices"]] == ["unrecognised_codes", "undated_diagnoses"]
    assert ["1 diagnosis" in found["notices"][0]["message"], "2 d" in found["notices"][1]["message"]] == [
        1,
        1,
    ]
    assert found["risk"] == answer(scorer)["risk"]


@given(st.integers(0, 99))
def test_order_repeats_dots_case_and_the_future_change_nothing(scorer, seed):
    rows = [{**row, "code": row["code"].replace(".", "").lower()} for row in DIAGNOSES] + DIAGNOSES[
        seed % 7 :
    ]
    rows += [{"date": "2021-01-02", "code": code} for code in ("G30.9", "I10", "XX000")]
    random.Random(seed).shuffle(rows)
    assert answer(scorer, diagnoses=rows) == answer(scorer)


def test_a_patient_scores_the_same_alone_and_among_many(scorer):
    others = [{**PATIENT, "sex": "FM"[i % 2], "diagnoses": DIAGNOSES[i % 5 :]} for i in range(600)]
    answers = scorer.score(histories(*others, {"patient_id": "bad"}, PATIENT)).answers()
    assert answers[-1] == answer(scorer)
    assert (answers[-2]["status"], answers[-2]["patient_id"]) == ("invalid", "bad")


def test_a_model_whose_parts_do_not_fit_is_refused(scorer, tmp_path):
    details, files = to_artifact(scorer.model)
    networks = json.loads(files[ENSEMBLES])
    networks[0]["layers"][0]["weights"].pop()
    files[ENSEMBLES] = json.dumps(networks).encode()
    with pytest.raises(ArtifactError, match="do not fit"):
        Scorer(Store(tmp_path).save("odd", "risk", demo=True, details=details, files=files))


def test_a_model_of_other_icd_tables_is_refused(scorer, tmp_path):
    details, files = to_artifact(scorer.model)
    with pytest.raises(ArtifactError, match="other ICD tables"):
        Scorer(
            Store(tmp_path).save("odd", "risk", demo=True, details=details | {"code_table": "0"}, files=files)
        )


@pytest.mark.parametrize(
    ("end", "reason"), [("2020-12-04", Reason.EMPTY_WINDOW), ("2020-12-05", Reason.NONE)]
)
def test_an_empty_window_is_health_only_if_observation_reaches_it(end, reason):
    batch = histories({**PATIENT, "diagnoses": [], "observation_start": "2015-01-01", "observation_end": end})
    eligibility = Eligibility(Study(target=load_target("adrd"), window_weeks=4))
    assert eligibility.check(batch, np.arange(1), batch.patients.as_of).reason.tolist() == [reason]
