from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from zcor.models.icd.normalise import normalise
from zcor.models.icd.target_files import load_target
from zcor.models.icd.targets import within
from zcor.models.readers.dataset import Dataset, open_dataset
from zcor.models.records.histories import NO_DATE, Events, Histories, Patients
from zcor.models.risk.study import Study, horizon_days
from zcor.training.cohorts.draw import draw_cohorts
from zcor.training.cohorts.follow_up import observed_since
from zcor.training.cohorts.sampling import Request

STUDY = Study(target=load_target("adrd"), horizons=(1, 5))
VISIT, ALZHEIMERS, VASCULAR = (normalise(code, "icd10", 0) for code in ("I10", "G30.9", "F01.50"))
START, YEAR = 10_000, 365.25


def population(onset, death, dropout, diagnosis=ALZHEIMERS):
    """People seen at the start and end of twelve years' observation, unless it ends sooner."""
    size = len(onset)
    end = (START + YEAR * np.minimum(np.minimum(death, dropout), 12)).astype(np.int32)
    onset_day = (START + YEAR * np.minimum(onset, 13)).astype(np.int32)
    days = np.column_stack([np.full(size, START), np.minimum(onset_day, end)]).astype(np.int32)
    codes = np.column_stack([np.full(size, VISIT), np.where(onset_day <= end, diagnosis, VISIT)])
    died = np.where(death < np.minimum(dropout, 12), end, NO_DATE)
    columns = (np.arange(size) % 2, np.full(size, START - 25_000), np.full(size, START), end, died, end)
    nothing = Events(np.zeros(size + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int64))
    diagnoses = Events(np.arange(size + 1) * 2, days.ravel(), codes.ravel())
    patients = Patients(*(column.astype(np.int32) for column in columns))
    return Histories([f"p{i}" for i in range(size)], np.arange(size), patients, diagnoses, nothing, {})


def draw(shards, design="screening", part="all", max_rows=10**7):
    dataset = shards if isinstance(shards, Dataset) else Dataset.of(shards)
    return draw_cohorts(dataset, STUDY, 0, [Request(design, part, STUDY.horizons, max_rows)])[0]


def risk(cohort):
    return np.average(cohort.rows.outcome, weights=cohort.rows.weight, axis=0)


@pytest.mark.parametrize(("dropout_rate", "max_rows"), [(1e-9, 10**7), (0.15, 10**7), (0.15, 20_000)])
def test_weights_recover_the_true_risk_under_death_censoring_and_sampling(dropout_rate, max_rows):
    random = np.random.default_rng(0)
    times = (random.exponential(1 / rate, 60_000) for rate in (0.03, 0.08, dropout_rate))
    cohort = draw([population(*times)], max_rows=max_rows)
    truth = 0.03 / 0.11 * (1 - np.exp(-0.11 * np.array([1, 5])))
    assert risk(cohort) == pytest.approx(truth, rel=0.05)
    assert len(cohort) < 1.05 * max_rows


def test_the_outcome_period_starts_the_day_after_and_includes_its_last_day():
    never = np.full(3_000, 99.0)
    cohort = draw([population(np.linspace(1, 20, len(never)), never, never)])
    lead, known = cohort.rows.days_to_diagnosis, cohort.rows.weight[:, 0] > 0
    assert {1, 365, 366} <= set(lead[known].tolist())
    assert lead.min() == 1
    assert (cohort.rows.outcome[known, 0] == (lead[known] <= 365)).all()


def test_another_dementia_is_a_competing_event():
    never = np.full(500, 99.0)
    onset = np.where(np.arange(len(never)) % 2, 4, 99)
    people = population(onset, never, never, VASCULAR)
    screening = draw([people])
    affected = np.isin(screening.histories.positions[screening.rows.patient], np.flatnonzero(onset == 4))
    rows = screening.rows.take(affected)
    assert not screening.rows.outcome.any()
    assert (rows.weight == 1).all()
    assert (rows.index_date + rows.days_to_competing == START + 4 * YEAR).all()
    assert (rows.days_followed == rows.days_to_competing).all()


def test_silence_is_not_the_end_of_follow_up():
    """Everyone has one code at the start, and only cases have another."""
    onset, never = np.random.default_rng(0).exponential(1 / 0.03, 30_000), np.full(30_000, 99.0)
    people = population(onset, never, never)
    offsets, days, codes = people.diagnoses
    kept = (days == START) | (codes == ALZHEIMERS)
    silent = replace(
        people,
        diagnoses=Events(np.append(0, kept.cumsum())[offsets], days[kept], codes[kept]),
        patients=people.patients._replace(observation_end=np.full(len(never), NO_DATE, np.int32)),
    )
    assert risk(draw([silent])) == pytest.approx(1 - np.exp(-0.03 * np.array([1, 5])), rel=0.08)


def test_patients_with_only_a_vague_code_are_stated():
    never = np.full(300, 99.0)
    onset = np.linspace(1, 40, len(never))
    vague = population(onset, never, never, normalise("G31", "icd10", 0))
    assert "vague code" in " ".join(draw([vague]).assumptions)
    assert "vague code" not in " ".join(draw([population(onset, never, never, VASCULAR)]).assumptions)


def test_missing_ends_and_deaths_are_stated():
    never = np.full(300, 99.0)
    people = population(np.linspace(1, 40, len(never)), never, never)
    unknown = people.patients._replace(observation_end=np.full(len(never), NO_DATE, np.int32))
    assumptions = " ".join(draw([replace(people, patients=unknown)]).assumptions)
    assert "observation_end is missing for every patient" in assumptions
    assert "or died unnoticed" in assumptions
    assert "no deaths" in " ".join(draw([people]).assumptions)
    assert "observation_end" not in " ".join(draw([people]).assumptions)


@pytest.fixture(scope="module")
def simulated(simulated_folder):
    with open_dataset(str(simulated_folder)) as dataset:
        return Histories.concatenate([shard.load() for shard in dataset.shards])


@pytest.mark.parametrize("design", ["screening", "paper"])
def test_no_history_holds_a_target_code_on_its_index_date(simulated, design):
    cohort = draw([simulated], design, max_rows=6_000)
    offsets, days, codes = cohort.histories.diagnoses.take(cohort.rows.patient)
    known = days <= np.repeat(cohort.rows.index_date, np.diff(offsets))
    is_target = within(STUDY.target.blocking_bounds(), codes)
    assert is_target.sum() > 100
    assert not (is_target & known).any()


@pytest.mark.parametrize("design", ["screening", "paper"])
def test_splits_are_disjoint_and_consort_adds_up(simulated, design):
    development, test = (draw([simulated], design, part) for part in ("development", "test"))
    assert not set(development.histories.ids) & set(test.histories.ids)
    assert test.consort[1].patients == len(simulated) - development.consort[1].patients
    assert test.consort[1].patients == pytest.approx(len(simulated) / 4, rel=0.1)
    for flow in (*development.consort.values(), *test.consort.values()):
        assert flow.removed.total() + flow.cases + flow.controls == flow.patients
        assert min(flow.removed.values()) >= 0
    assert development.consort[1].cases == development.count_patients(development.rows.outcome[:, 0])


@pytest.mark.parametrize("design", ["screening", "paper"])
def test_sharding_changes_nothing(simulated, design):
    shards = [simulated.take(part) for part in np.array_split(np.arange(len(simulated)), 3)]
    whole, parts = (draw(each, design, max_rows=3_000) for each in ([simulated], shards))
    assert whole.histories.ids == parts.histories.ids
    for one, other in zip(whole.rows, parts.rows, strict=True):
        np.testing.assert_allclose(one, other)


def test_the_papers_design(simulated):
    for years in STUDY.horizons:
        cohort = draw([simulated], "paper").at(years)
        cohort = cohort.take(cohort.rows.weight[:, 0] > 0)
        patient, index_date, lead, *_, case, weight = cohort.rows
        case, weight = case[:, 0], weight[:, 0]
        assert len(set(patient.tolist())) == len(patient)
        assert set(lead[case].tolist()) == {horizon_days(years) + 1}

        controls = cohort.histories.take(patient[~case])
        assert not within(STUDY.target.blocking_bounds(), controls.diagnoses.codes).any()
        end = np.maximum(controls.patients.observation_end, controls.patients.death)
        assert (end >= index_date[~case] + horizon_days(years + 1)).all()

        for giveaway in (index_date, index_date - observed_since(cohort.histories)[patient]):
            assert roc_auc_score(case, giveaway, sample_weight=weight) == pytest.approx(0.5, abs=0.025)


def test_a_mistyped_year_adds_no_follow_up():
    never = np.full(3_000, 99.0)
    people = population(np.linspace(1, 40, len(never)), never, never)
    enrolled = people.patients._replace(observation_end=people.patients.observation_end + 1_000)
    people = replace(people, patients=enrolled)
    days = people.diagnoses.days.copy()
    days[-1] += 360
    mistyped = replace(people, diagnoses=people.diagnoses._replace(days=days))
    assert risk(draw([mistyped])) == pytest.approx(risk(draw([people])))
