"""The default recipe against a known truth. `benchmarks/known_hazards.py` has every scenario, unsampled."""

import json
from datetime import date

import polars as pl
import pytest

import zcor
from tests.known_hazards import CAUSES, LAST_DAY, draw
from tests.training.risk.judging import fit, judge, true_share_of_causes
from zcor.models.records.requests import from_records


@pytest.fixture(scope="module")
def people():
    return draw(30_000, seed=1, visits=3, on_entry=True, vascular=1 / 3)


@pytest.fixture(scope="module")
def known(people, tmp_path_factory):
    return fit(people, tmp_path_factory.mktemp("known"), max_rows=15_000)


def answer(scorer, age, codes=("I10",), since=2017):
    diagnoses = [{"date": date(year, 6, 1), "code": code} for year in range(since, 2024) for code in codes]
    person = {"patient_id": "p", "sex": "F", "birth_date": date(2023 - age, 6, 1), "as_of": LAST_DAY}
    return scorer.score(from_records([{**person, "diagnoses": diagnoses}], 0), explain=True).answers()[0]


def test_the_last_days_figures_are_true(known, people, tmp_path):
    found = judge(known, people, tmp_path)
    assert found.predicted_over_true == pytest.approx([1, 1], abs=0.1)
    assert found.specificity == pytest.approx([0.95, 0.95], abs=0.015)
    assert min(found.coverage) >= 0.85
    assert max(found.high_over_low) < 3


def test_without_observation_or_death_dates(tmp_path):
    people = draw(30_000, seed=1, visits=1, dates=False)
    found = judge(fit(people, tmp_path, max_rows=10_000), people, tmp_path)
    assert all(0.8 <= ratio <= 1.15 for ratio in found.predicted_over_true)


def test_explanations_name_causes_and_age(known, people, tmp_path):
    assert true_share_of_causes(known, people, tmp_path) >= 0.9
    why = answer(known, 88, ["I63.9", "M17.11", "J06.9"])["explanation"]
    assert [each["code"] for each in why["codes"]] == ["I63.9"]
    assert sorted(why["reasons"]) == ["Age 88", "Cerebral infarction, unspecified (I63.9)"]
    assert why["age"]["probability_without"] == pytest.approx(
        answer(known, why["age"]["compared_with"], ["I63.9", "M17.11", "J06.9"])["risk"][0]["probability"],
        rel=0.05,
    )
    assert "age" not in answer(known, 60, CAUSES)["explanation"]


def test_nobody_is_scored_beyond_the_ages_learnt_from(known):
    assert (known.model.study.min_age, known.model.study.max_age) == (55, 91)
    statuses = [answer(known, age)["status"] for age in (54, 55, 91, 92)]
    assert statuses == ["outside_population", "scored", "scored", "outside_population"]
    assert "up to 91" in answer(known, 95)["notices"][0]["message"]


def test_a_record_longer_than_any_learnt_from_adds_no_risk(known):
    assert answer(known, 80, CAUSES, since=1995)["risk"] == answer(known, 80, CAUSES, since=2015)["risk"]


def test_the_summary_says_when_incidence_halves_and_a_period_can_be_chosen(tmp_path, caplog):
    people = draw(15_000, seed=2, visits=2, late_incidence=0.5)
    data = people.write(tmp_path / "data")
    model = zcor.train(data, store=tmp_path, horizons=[1], max_rows=8_000)
    page = model.report.save(tmp_path / "report").read_text()
    for text in (caplog.text, page[: page.index("Model card</h2>")]):
        assert "Incidence fell" in text
        assert "about right" not in text
    in_time = json.loads((tmp_path / "report" / "report.json").read_text())["in_time"]
    assert in_time["incidence_change"]["value"] == pytest.approx(0.5, abs=0.12)
    assert in_time["latest_period"]["unseen"]

    late = model.evaluate(data, since="2021-07-01", until="2023-06-30").results
    assert [each["year"] for each in late["horizons"][0]["by_calendar_year"]] == [2021, 2022]
    assert not late["in_time"]["latest_period"]["unseen"]


def test_nothing_after_until_is_learnt_from(tmp_path):
    people, until = draw(4_000, seed=3, visits=2), date(2021, 6, 30)
    late = pl.col("date") > until
    other = people.diagnoses.with_columns(code=pl.when(late).then(pl.lit("G30.9")).otherwise("code"))
    altered = type(people)(people.patients, other, people.truth)
    one, two = (
        fit(each, tmp_path / str(place), horizons=[1], max_rows=2_000, until=until).artifact.manifest.files
        for place, each in enumerate((people, altered))
    )
    assert one == two
