from collections import Counter
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from zcor.models.icd.hierarchy import CATEGORY, symbols
from zcor.models.records.histories import to_day
from zcor.models.records.requests import from_records
from zcor.training.cohorts.cohort import Cohort, Rows
from zcor.training.cohorts.splits import split_patients
from zcor.training.evidence import counts
from zcor.training.evidence.baselines import baseline_risks, cross_validated_risks

INDEX_DATE = date(2014, 1, 1)


def cohort_of(records, patient, index_date, case, weight):
    rows = Rows.labelled(patient, index_date.astype(np.int32), index_date * 0, case[:, None], weight[:, None])
    return Cohort("screening", (1,), from_records(records, to_day(date(2030, 1, 1))), rows)


def record(number, age, diagnoses):
    return {
        "patient_id": f"p{number}",
        "sex": "FM"[number % 2],
        "birth_date": INDEX_DATE - timedelta(round(365.25 * age)),
        "diagnoses": [{"date": INDEX_DATE + timedelta(day), "code": code} for day, code in diagnoses],
    }


def clinic(seed, diabetes="250.00", patients=1500):
    """Risk is highest at both ends of the age range and after diabetes. Cases get a code after screening."""
    random = np.random.default_rng(seed)
    age, diabetic = random.uniform(50, 90, patients), random.random(patients) < 0.3
    truth = expit(-3 + ((age - 70) / 12) ** 2 + 2 * diabetic)
    case = random.random(patients) < truth
    records = [
        record(
            i,
            age[i],
            [(-9, "401.9"), *[(-3000, diabetes)] * int(diabetic[i]), *[(1, "780.93")] * int(case[i])],
        )
        for i in range(patients)
    ]
    days = np.full(patients, to_day(INDEX_DATE))
    return cohort_of(records, np.arange(patients), days, case, np.ones(patients)), truth


def flipped(cohort, rows):
    return replace(cohort, rows=cohort.rows._replace(outcome=cohort.rows.outcome ^ rows[:, None]))


@given(
    st.lists(
        st.lists(st.tuples(st.integers(-3, 3), st.sampled_from(["250.00", "E11.9", "I10"]))),
        min_size=1,
        max_size=3,
    ),
    st.lists(st.tuples(st.integers(0, 2), st.integers(-3, 3)), max_size=6),
)
def test_counts_equal_a_plain_tally(histories, asked):
    patient = np.array([who % len(histories) for who, _ in asked], np.int64)
    days = np.array([to_day(INDEX_DATE) + day for _, day in asked], np.int64)
    records = [record(i, 60, history) for i, history in enumerate(histories)]
    cohort = cohort_of(records, patient, days, days > 0, np.ones(len(days)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counts, "EVENTS_AT_ONCE", 7)
        matrix, columns = counts.count_codes(cohort, [CATEGORY])
    for row, who, day in zip(matrix.toarray(), patient, days, strict=True):
        _, dates, codes = cohort.histories.diagnoses.take(np.array([who]))
        assert +Counter(dict(zip(columns, row, strict=True))) == Counter(
            symbols(codes[dates <= day], CATEGORY)
        )
    having = [len(set(patient[column > 0])) for column in matrix.toarray().T]
    assert counts.patients_by_column(matrix, patient).tolist() == having


def test_baselines_reach_the_truth_across_code_systems_and_no_further():
    (development, _), (judged, truth) = clinic(0), clinic(1, diabetes="E11.9")
    case = judged.rows.outcome[:, 0]
    aucs = {name: roc_auc_score(case, risk) for name, risk in baseline_risks(development, judged, 0).items()}
    best = roc_auc_score(case, truth)
    assert 0.65 < aucs["age_sex"] < best - 0.05
    assert aucs["lasso"] == pytest.approx(best, abs=0.02)
    assert aucs["boosted"] == pytest.approx(best, abs=0.02)


def test_the_lasso_searches_on_until_a_code_enters():
    (development, _), (judged, _) = clinic(0, patients=600), clinic(1)
    weak = development.take(np.flatnonzero(np.arange(600) % 5 == 0))
    for cohort in (weak, flipped(development, np.arange(600) % 2 == 0)):
        risks = baseline_risks(cohort, judged, 0)
        diabetic = np.diff(judged.histories.diagnoses.offsets) - judged.rows.outcome[:, 0] == 2
        departure = logit(risks["lasso"][:, 0])
        design = np.column_stack([np.ones(len(judged)), logit(risks["age_sex"][:, 0]), judged.sex, diabetic])
        assert abs(np.linalg.lstsq(design, departure)[0][-1]) > 1e-6


def test_weights_undo_the_sampling_of_controls():
    (everyone, _), (judged, truth) = clinic(0, patients=4000), clinic(1)
    case = everyone.rows.outcome[:, 0]
    weighted = replace(everyone, rows=everyone.rows._replace(weight=np.where(case, 1.0, 3.0)[:, None]))
    for risk in baseline_risks(weighted.take(case | (np.arange(4000) % 3 == 0)), judged, 0).values():
        assert risk.mean() == pytest.approx(truth.mean(), abs=0.03)


def test_the_judged_outcomes_change_no_prediction():
    (development, _), (judged, _) = clinic(0), clinic(1)
    other = flipped(judged, np.ones(len(judged), bool))
    np.testing.assert_equal(baseline_risks(development, judged, 0), baseline_risks(development, other, 0))


def test_cross_validation_keeps_a_folds_outcomes_from_its_predictions():
    cohort, _ = clinic(0, patients=600)
    fold = split_patients(cohort.histories.ids, 0).fold == 0
    before, after = cross_validated_risks(cohort, 0), cross_validated_risks(flipped(cohort, fold), 0)
    for name, risk in before.items():
        assert np.array_equal(risk[fold], after[name][fold])
        assert not np.allclose(risk[~fold], after[name][~fold], atol=0.01)


@pytest.mark.parametrize("rows", [1, 2, 12, 60])
def test_a_handful_of_patients_still_gives_probabilities(rows):
    cohort, _ = clinic(0, patients=100)
    for risk in baseline_risks(cohort.take(np.arange(rows)), cohort, 0).values():
        assert ((risk > 0) & (risk < 1)).all()
