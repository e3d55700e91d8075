"""Outcomes by a confirming code or a table of onsets, the list to exclude, and several targets at once."""

from dataclasses import replace

import numpy as np
import pytest

from tests.training.cohorts.test_designs import ALZHEIMERS, START, STUDY, VASCULAR, VISIT, population
from zcor.models.errors import InputError
from zcor.models.icd.target_files import load_target
from zcor.models.readers.dataset import Dataset
from zcor.models.readers.patient_lists import read_onsets, read_patient_ids
from zcor.models.records.histories import Events
from zcor.models.risk.eligibility import NEVER
from zcor.training.cohorts.draw import Plan, draw_plans
from zcor.training.cohorts.review import NO_REVIEW, Review
from zcor.training.cohorts.sampling import Request
from zcor.training.risk.settings import read_settings, settings_by_target

DAY = START + 2000
SETS = [[Request("screening", "all", (1, 5), 10**6), Request("paper", "all", (0, 1), 10**6)]]


def people(*records):
    """Each is followed for twelve years, and has these codes so many days after `DAY`."""
    rows = [
        [(START, VISIT), *((DAY + days, code) for days, code in each), (START + 4383, VISIT)]
        for each in records
    ]
    days, codes = np.array([row for each in rows for row in each]).T
    events = Events(np.cumsum([0, *map(len, rows)]), days.astype(np.int32), np.ascontiguousarray(codes))
    return Dataset.of([replace(population(*np.full((3, len(rows)), 99.0)), diagnoses=events)])


def drawn(dataset, study=STUDY, review=NO_REVIEW):
    return draw_plans(dataset, [Plan(study, SETS, review)], 0)[0][0]


def onsets(cohort):
    rows = cohort.rows.take(cohort.rows.days_to_diagnosis != NEVER)
    ids = np.array(cohort.histories.ids)[rows.patient].tolist()
    return dict(zip(ids, (rows.index_date + rows.days_to_diagnosis - DAY).tolist(), strict=True))


def test_a_case_needs_a_second_code_late_enough():
    ad = ALZHEIMERS
    cases = [
        [(0, ad)],
        [(0, ad), (29, ad)],
        [(0, ad), (10, ad), (30, ad)],
        [(0, ad), (5, VASCULAR), (90, ad)],
    ]
    dataset = people(*cases, [(0, VASCULAR), (5, ad), (90, ad)], *[[]] * 60)
    assert onsets(drawn(dataset)["screening"]) == dict.fromkeys(["p0", "p1", "p2", "p3"], 0)
    cohorts = drawn(dataset, read_settings(target="adrd", confirm_days=30).study)
    assert onsets(cohorts["screening"]) == {"p2": 30, "p3": 90}
    rows = cohorts["screening"].rows
    assert rows.index_date[rows.patient < 5].max() < DAY
    paper = cohorts["paper"].at(0).known()
    assert set(paper.rows.index_date[paper.rows.outcome[:, 0]]) == {DAY - 1}
    assert not {"p0", "p1"} & set(paper.histories.ids)


def test_a_table_of_onsets_replaces_the_codes():
    dataset = people([(0, ALZHEIMERS)], [(400, ALZHEIMERS)], [], [], [])
    review = Review({"p1": DAY, "p2": DAY + 7, "p3": START - 50})
    cohort = drawn(dataset, review=review)["screening"]
    assert onsets(cohort) == {"p1": 0, "p2": 7}
    assert cohort.rows.days_to_diagnosis.min() > 0
    assert cohort.consort[1].removed["Already diagnosed"] == 1


def test_the_excluded_are_in_no_cohort_and_are_counted():
    dataset = people([(0, ALZHEIMERS)], [(0, ALZHEIMERS)], *[[]] * 60)
    cohorts = drawn(dataset, review=Review(excluded=frozenset({"p0", "p2", "elsewhere"})))
    for cohort in cohorts.values():
        assert "p1" in cohort.histories.ids
        assert not {"p0", "p2"} & set(cohort.histories.ids)
    assert cohorts["screening"].consort[1].removed["On the list to exclude"] == 2


@pytest.mark.parametrize("review", [Review({"P0": DAY}), Review(excluded=frozenset({"P0"}))])
def test_ids_that_match_nobody_are_refused(review):
    with pytest.raises(InputError, match="spell the ids as the data does"):
        drawn(people([]), review=review)


def test_a_list_whose_ids_lost_their_leading_zeros_is_refused_though_most_match():
    def check(review, ids):
        return review.checked(review.matches(ids))

    listed = ["1001", "1002", "907"]
    for review in (Review(dict.fromkeys(listed, DAY)), Review(excluded=frozenset(listed))):
        with pytest.raises(InputError, match="lost their leading zeros"):
            check(review, ["1001", "1002", "0907"])
        assert "All" in check(review, ["1001", "1002", "907", "0907"])[0]


def test_targets_drawn_together_get_the_cohorts_that_they_get_alone():
    dataset = people([(0, ALZHEIMERS)], [(9, VASCULAR)], [], [])
    studies = [STUDY, STUDY.model_copy(update={"target": load_target("dementia")})]
    together = draw_plans(dataset, [Plan(study, SETS) for study in studies], 0)
    assert [len(onsets(sets[0]["screening"])) for sets in together] == [1, 2]
    for study, (cohorts,) in zip(studies, together, strict=True):
        for design, alone in drawn(dataset, study).items():
            np.testing.assert_equal(cohorts[design].rows, alone.rows)


def test_lists_are_read_as_people_save_them(tmp_path):
    path = tmp_path / "list.csv"
    path.write_text(
        "Registry\n\nMRN;Onset;Target\n007;31/01/1971;CKD\n007;02/01/1971;ckd\n8;;ckd\n8;03/01/1971;copd\n"
    )
    assert read_onsets(path, ["copd", "ckd"]) == [{"8": 367}, {"007": 366}]
    read_onsets(path, ["ckd"], say=(said := []).append)
    assert said == ["list.csv: onsets of another target left out: 1, the first in row 7."]
    assert read_patient_ids(path) == {"007", "8"}


@pytest.mark.parametrize(
    ("text", "targets", "message"),
    [
        ("patient_id,onset\na,2020-01-01\n", ["ckd", "copd"], "needs a column `target`"),
        ("patient_id,onset,target\na,2020-01-01,kidney\n", ["ckd"], "gives no onset of ckd"),
        ("patient_id,onset\na,2020-01-01\nb,2020-01-02\nc,soon\n", ["ckd"], "row 4: the onset is not a date"),
        ("patient_id,onset\na,9999-12-31\n", ["ckd"], "row 2: the onset is"),
        ("patient_id,onset\n,2020-01-01\n", ["ckd"], "row 2: patient_id is missing"),
        ("patient_id,onset\n", ["ckd"], "lists no patient"),
    ],
)
def test_a_faulty_table_names_the_cause(tmp_path, text, targets, message):
    (tmp_path / "onsets.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_onsets(tmp_path / "onsets.csv", targets)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"target": ["ckd", "ckd"]}, "same name"),
        ({"target": []}, "at least one"),
        ({"confirm_days": -1}, "setting confirm_days"),
        ({"confirm_days": 30, "onset_table": True}, "cannot be given too"),
    ],
)
def test_settings_that_cannot_hold_are_refused(flags, message):
    with pytest.raises(InputError, match=message):
        settings_by_target(**flags)
