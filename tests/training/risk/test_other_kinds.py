"""Events of other kinds, against a known truth: one cause shows only in a drug, and one only in a value."""

import math
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.known_hazards import LAST_DAY, draw
from tests.training.risk.judging import fit, judge, on_the_last_day, true_auc
from zcor.models.readers.dataset import open_dataset
from zcor.models.records.kinds import concept
from zcor.models.records.requests import from_records
from zcor.models.risk.features.events import Concepts
from zcor.training.cohorts.cohort import Cohort, Rows
from zcor.training.cohorts.draw import draw_cohorts
from zcor.training.cohorts.sampling import Request
from zcor.training.evidence.kinds import by_kind
from zcor.training.evidence.page.kinds import section
from zcor.training.evidence.predictions import predict
from zcor.training.reports.numbers import plain
from zcor.training.risk.other_kinds import find_concepts

PERSON = {
    "patient_id": "p",
    "sex": "F",
    "birth_date": date(1950, 1, 1),
    "as_of": LAST_DAY,
    "diagnoses": [{"date": date(year, 6, 1), "code": "E78.5"} for year in range(2018, 2024)],
}


@pytest.fixture(scope="module")
def people():
    return draw(30_000, seed=4, visits=3, unseen=3)


@pytest.fixture(scope="module")
def trained(people, tmp_path_factory):
    return fit(people, tmp_path_factory.mktemp("kinds"), max_rows=15_000)


def answer(scorer, **kinds):
    return scorer.score(from_records([PERSON | kinds], 0), explain=True).answers()[0]


def test_the_model_gains_most_of_what_they_hold_and_is_calibrated_without_them(trained, people, tmp_path):
    alone = replace(people, others={})
    for place, some in enumerate((people, alone)):
        assert judge(trained, some, tmp_path / str(place)).predicted_over_true == pytest.approx(
            [1, 1], abs=0.1
        )
    (whole, best), (least, _) = (
        true_auc(trained, some, tmp_path / str(place)) for place, some in enumerate((people, alone))
    )
    assert best - least > 0.03
    assert whole - least >= 0.7 * (best - least)  # From a third of the rows that the benchmark learns from.


def test_the_report_shows_what_each_kind_adds(trained, tmp_path):
    with open_dataset(draw(6_000, seed=6, visits=3, unseen=3).write(tmp_path)) as dataset:
        (cohort,) = draw_cohorts(dataset, trained.model.study, 0, [Request("screening", "all", (1,), 4_000)])
    (predicted,) = predict(trained.model, cohort, None, ("age_sex",), 0)
    found = plain(by_kind(trained.model, predicted))
    assert [each["adds"]["value"] > 0 for each in found["inputs"]] == [False, True, True, True]
    assert section(found).blocks[1].rows[-1][0] == "With prescriptions and measurements"


def test_a_missing_kind_is_not_an_empty_one(trained):
    unknown, none = answer(trained, measurements=[]), answer(trained, measurements=[], prescriptions=[])
    assert unknown["risk"][0]["probability"] > 1.1 * none["risk"][0]["probability"]
    assert [(each["code"], "prescriptions" in each["message"]) for each in unknown["notices"]] == [
        ("missing_events", True)
    ]
    assert none["notices"] == []


def test_explanations_name_the_drug_and_the_measurement(trained):
    day = date(2023, 3, 1)
    drugs = [{"date": day, "drug": name} for name in ("OXYBUTYNIN CHLORIDE 15 MG", "ibuprofen 200mg")]
    values = [{"date": day, "code": code, "value": 8.0, "unit": "%"} for code in ("4548-4", "718-7")]
    found = answer(trained, prescriptions=drugs, measurements=values)
    events = found["explanation"]["events"]
    assert [(each["kind"], each["name"].split()[0]) for each in events] == [
        ("prescriptions", "oxybutynin"),
        ("measurements", "4548-4"),
    ]
    without = answer(trained, prescriptions=drugs[1:], measurements=values)
    assert events[0]["probability_without"] == without["risk"][0]["probability"]
    assert "Prescription: oxybutynin" in found["explanation"]["reasons"]


def test_a_patient_scores_the_same_in_any_company(trained, people, tmp_path):
    histories = on_the_last_day(people, tmp_path).take(np.arange(30))
    alone = [
        trained.score(histories.take(np.array([place])), explain=True).answers()[0] for place in range(30)
    ]
    assert trained.score(histories, explain=True).answers() == alone


def test_a_drug_of_few_patients_is_not_stored(people, tmp_path):
    histories = on_the_last_day(people, tmp_path).take(np.arange(200))
    rows = Rows.labelled(np.arange(200), histories.patients.as_of, *np.ones((1, 200)), *np.ones((2, 200, 1)))
    named = histories.others["prescriptions"]
    owner = np.repeat(np.arange(200), np.diff(named.events.offsets))
    for patients, stored in ((10, False), (11, True)):
        codes = np.where(np.isin(owner, np.unique(owner)[:patients]), len(named.names), named.events.codes)
        rare = named._replace(events=named.events._replace(codes=codes), names=[*named.names, "riluzole"])
        cohort = Cohort("screening", (1,), replace(histories, others={"prescriptions": rare}), rows)
        assert ("riluzole" in find_concepts(cohort, "prescriptions").names) == stored


def test_noise_is_not_used(tmp_path):
    people = draw(6_000, seed=5, visits=2, unseen=1)
    assert not fit(people, tmp_path, horizons=[1], max_rows=4_000).model.other_kinds


@given(
    st.lists(
        st.tuples(st.integers(-900, 5), st.sampled_from("ABC"), st.floats(-9, 9, width=32)),
        unique_by=lambda row: row[:2],
    )
)
def test_terms_equal_their_naive_twin(rows):
    events = [{"date": LAST_DAY + timedelta(day), "code": code, "value": value} for day, code, value in rows]
    histories = from_records([PERSON | {"measurements": events}], 0)
    named = histories.others["measurements"]
    names = {
        code: next(
            (concept("measurements", name) for name in named.names if name.upper().startswith(code)), code
        )
        for code in "AB"
    }
    concepts = Concepts("measurements", list(names.values()), np.array([[1.0, 2.0], [np.nan, np.nan]]))
    offsets, terms, aspects = concepts.terms(
        named, np.zeros(2, np.int64), histories.patients.as_of.repeat(2), 800
    )

    expected = {}
    if values := [
        np.clip((value - 1) / 2, -4, 4)
        for day, code, value in sorted(rows)
        if code == "A" and -800 < day <= 0
    ]:
        *earlier, latest = values
        expected[0] = [1, max(latest, 0), max(-latest, 0), latest - np.mean(earlier) if earlier else 0]
    if days := sorted(day for day, code, _ in rows if code == "B" and -800 < day <= 0):
        expected[1] = [1, math.exp(days[-1] / 730), math.exp(days[0] / 730), math.log(len(days))]
    found = dict(zip(terms[offsets[1] :].tolist(), aspects[offsets[1] :].tolist(), strict=True))
    assert found == {term: pytest.approx(each, abs=1e-5) for term, each in expected.items()}
