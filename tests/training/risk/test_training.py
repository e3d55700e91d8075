from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from tests.training.risk.judging import split_cohorts
from zcor.models.errors import CohortError
from zcor.models.icd.normalise import normalise
from zcor.models.icd.targets import within
from zcor.models.readers.dataset import Dataset, ReadOptions, open_dataset
from zcor.models.records.histories import MALE, Histories
from zcor.models.risk.calibration import REFERENCE
from zcor.models.risk.features.extractor import GROUPS, PAPER_GROUPS
from zcor.models.risk.scorer import Scorer
from zcor.models.risk.storage import to_artifact
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.models.store.store import Store
from zcor.training.cohorts.splits import split_patients
from zcor.training.evidence.predictions import answerable
from zcor.training.risk.fitting import fit_model
from zcor.training.risk.settings import read_settings
from zcor.training.risk.train import train
from zcor.training.simulator import SimulatorSettings, simulate


def load(folder):
    with open_dataset(str(folder), ReadOptions("last")) as dataset:
        return Histories.concatenate([shard.load() for shard in dataset.shards])


def fit(histories, **settings):
    settings = read_settings(**{"horizons": (1,), "max_rows": 3_000, **settings})
    development, test = split_cohorts(Dataset.of([histories]), settings)
    return fit_model(development, settings), test


def judge(model, cohort):
    return model.risks(cohort.histories, cohort.rows.patient, cohort.rows.index_date)


def auc(model, cohort):
    cohort = answerable(model, cohort)
    score = judge(model, cohort).score[:, model.horizons.index(cohort.horizons[0])]
    return roc_auc_score(cohort.rows.outcome[:, 0], score, sample_weight=cohort.rows.weight[:, 0])


@pytest.fixture(scope="module")
def simulated(simulated_folder):
    return load(simulated_folder)


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fresh") / "patients"
    simulate(16_000, 2, folder)
    return load(folder)


@pytest.fixture(scope="module")
def without_signal(tmp_path_factory):
    folder = tmp_path_factory.mktemp("null") / "patients"
    simulate(16_000, 3, folder, SimulatorSettings(signal=False))
    return load(folder)


def test_the_default_recipe_beats_age_and_is_calibrated_on_fresh_patients(scorer, fresh):
    cohort = split_cohorts(Dataset.of([fresh]), read_settings(max_rows=30_000))[0]["screening"]
    cohort = answerable(scorer.model, cohort)
    case, weight = cohort.rows.outcome, cohort.rows.weight
    assert (
        auc(scorer.model, cohort) > roc_auc_score(case[:, 0], cohort.age, sample_weight=weight[:, 0]) + 0.03
    )

    risks = judge(scorer.model, cohort)
    tolerance = 4 / 250**0.5  # Four standard errors: the model saw about this many cases.
    for expected in (risks.probability, risks.figures[..., REFERENCE]):
        assert (weight * case).sum(axis=0) / (weight * expected).sum(axis=0) == pytest.approx(
            1, abs=tolerance
        )
        assert (expected[:, 0] <= expected[:, 1]).all()
    assert np.average(risks.flagged, weights=weight * ~case, axis=0) == pytest.approx(0.05, abs=0.025)
    today = cohort.rows.index_date == cohort.last_day
    assert risks.figures[today, :, -1].mean(axis=0) == pytest.approx(50, abs=4)


def test_the_papers_recipe(fresh):
    model, test = fit(fresh, recipe="paper", horizons=(0, 1), threshold="f1", max_rows=4_000)
    served = [(ensemble.sexes, ensemble.horizons) for ensemble in model.ensembles]
    assert served == [((0,), (0,)), ((1,), (0,)), ((0,), (1,)), ((1,), (1,))]
    for ensemble in model.ensembles:
        *members, final = ensemble.members
        assert len(ensemble.extractor.automata) == 90
        assert [member.inputs for member in members] == [list(GROUPS[group]) for group in PAPER_GROUPS]
        assert final.inputs == list(PAPER_GROUPS)
    assert auc(model, test["paper"].at(0)) > 0.7
    probability = judge(model, answerable(model, test["screening"])).probability
    assert np.isnan(probability[:, 0]).all()
    assert np.isfinite(probability[:, 1]).all()


@pytest.mark.parametrize(("recipe", "design"), [("default", "screening"), ("paper", "paper")])
def test_an_unrelated_outcome_cannot_be_predicted(without_signal, recipe, design):
    model, test = fit(without_signal, recipe=recipe)
    cases = test[design].count_patients(test[design].rows.outcome[:, 0])
    assert cases > 50
    assert auc(model, test[design]) == pytest.approx(0.5, abs=4 * (12 * cases) ** -0.5)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_the_test_patients_outcomes_change_no_fitted_parameter(fresh, recipe):
    held_out = np.repeat(split_patients(fresh.ids, 0).test, np.diff(fresh.diagnoses.offsets))
    codes = fresh.diagnoses.codes.copy()
    was_target = within(read_settings().study.target.blocking_bounds(), codes)
    codes[held_out & was_target] = normalise("I10", None, 0)
    codes[held_out & (np.arange(len(codes)) % 400 == 0)] = normalise("G30.9", None, 0)
    altered = replace(fresh, diagnoses=fresh.diagnoses._replace(codes=codes))

    (one, one_test), (other, other_test) = (fit(each, recipe=recipe) for each in (fresh, altered))
    assert one_test["screening"].consort != other_test["screening"].consort
    assert to_artifact(one) == to_artifact(other)


def test_no_term_of_few_patients_is_stored(scorer, simulated):
    development = simulated.take(np.flatnonzero(~split_patients(simulated.ids, 0).test))
    offsets, _, codes = development.diagnoses
    terms = scorer.model.vocabulary.of_row[codes % 2**20]
    patient = np.repeat(np.arange(len(development)), np.diff(offsets) * terms.shape[1])
    counts = pl.DataFrame({"term": terms.ravel(), "patient": patient}).unique()["term"].value_counts()
    assert len(counts) == len(scorer.model.vocabulary) + 1  # And -1, for the rare ones.
    assert counts["count"].min() >= MIN_PATIENTS


def test_one_sex_and_a_hundred_cases_with_horizon_zero(simulated, tmp_path):
    women = simulated.take(np.flatnonzero(simulated.patients.sex != MALE)[:1_400])
    drugs = women.others["prescriptions"]
    women = replace(women, others={"prescriptions": drugs._replace(names=["aspirin"] * len(drugs.names))})
    settings = read_settings(horizons=(0, 1), max_rows=3_000, drugs=True)
    artifact, summary = train(Dataset.of([women]), Store(tmp_path), "women", settings)
    assert "sex M" in summary[0]
    assert "No prescription" in summary[1]
    answers = Scorer(artifact).score(simulated.take(np.arange(300))).answers()
    scored = [i for i, answer in enumerate(answers) if answer["status"] == "scored"]
    assert scored
    assert MALE not in simulated.patients.sex[scored]
    assert ["probability" in risk for risk in answers[scored[0]]["risk"]] == [False, True]


@pytest.mark.parametrize(
    ("patients", "horizons", "message"),
    [
        (300, (1,), r"\d+ cases and \d+ controls, and it needs 30"),
        (300, (10,), r"only \d+ patients were followed"),
    ],
)
def test_too_little_data_is_refused_with_the_counts(simulated, tmp_path, patients, horizons, message):
    few = Dataset.of([simulated.take(np.arange(patients))])
    with pytest.raises(CohortError, match=message):
        train(few, Store(tmp_path), "few", read_settings(horizons=horizons))
    assert not Store(tmp_path).names()


@pytest.mark.parametrize("oldest", [70.3, 81])
def test_no_risk_is_given_past_the_oldest_age_in_the_data(simulated, oldest):
    settings = read_settings(horizons=(5,), max_rows=5_000)
    cohorts = split_cohorts(Dataset.of([simulated]), settings)[0]
    everyone = cohorts["screening"]
    model = fit_model({**cohorts, "screening": everyone.take(everyone.age < oldest)}, settings)
    probability, past = judge(model, everyone).probability[:, 0], everyone.age - oldest
    assert np.isnan(probability[past > 1]).all()
    assert 1 < np.nanmedian(probability[abs(past) < 2]) / np.median(probability[abs(past + 10) < 2]) < 20


def test_a_sex_without_controls_at_one_horizon_gets_no_risk(simulated):
    settings = read_settings(horizons=(0, 1), max_rows=1_500)
    cohorts = split_cohorts(Dataset.of([simulated]), settings)[0]
    model = fit_model({**cohorts, "paper": cohorts["paper"].take(cohorts["paper"].sex != MALE)}, settings)
    assert model.study.sexes == ("F",)


def test_too_few_of_either_sex_is_refused(simulated):
    settings = read_settings(horizons=(0,))
    paper = split_cohorts(Dataset.of([simulated]), settings)[0]["paper"]
    case = paper.rows.outcome[:, 0]
    rows = [np.flatnonzero((paper.sex == sex) & side)[:20] for sex in (0, 1) for side in (case, ~case)]
    with pytest.raises(CohortError, match="F: 40, M: 40"):
        fit_model({"paper": paper.take(np.sort(np.concatenate(rows)))}, settings)
