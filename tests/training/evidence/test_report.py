"""The report that training stores, checked against figures worked out here."""

import base64
import copy
import json
import re

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score

from tests.training.risk.judging import split_cohorts
from zcor.models.icd.codes import dotted
from zcor.models.icd.targets import Target
from zcor.models.progress import silent
from zcor.models.readers.dataset import open_dataset
from zcor.models.risk.eligibility import first_days
from zcor.training.evidence.assessment import Card, assess
from zcor.training.evidence.drivers import drivers
from zcor.training.evidence.page.summary import verdict
from zcor.training.evidence.page.timing import differs, flag_sentences
from zcor.training.evidence.predictions import answerable, predict_cohorts, score_rows
from zcor.training.risk.settings import TrainingSettings


@pytest.fixture(scope="module")
def settings(scorer):
    return TrainingSettings.model_validate(scorer.artifact.manifest.details["settings"])


@pytest.fixture(scope="module")
def cohorts(scorer, simulated_folder, settings):
    with open_dataset(str(simulated_folder)) as dataset:
        development, test = split_cohorts(dataset, settings)
    return development, {design: answerable(scorer.model, cohort) for design, cohort in test.items()}


@pytest.fixture(scope="module")
def report(scorer):
    return json.loads(scorer.artifact.read("report.json"), parse_constant=pytest.fail)


@pytest.fixture(scope="module")
def page(scorer):
    return scorer.artifact.read("report.html").decode()


def objects(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else []:
        yield from objects(item)


def test_the_figures_are_those_of_the_weighted_held_out_rows(scorer, cohorts, report, page):
    test = cohorts[1]["screening"]
    risks = score_rows(scorer.model, test)
    for h, found in enumerate(report["horizons"]):
        case, weight, score = test.rows.outcome[:, h], test.rows.weight[:, h], risks.score[:, h]
        ours, auc = found["discrimination"]["model"], roc_auc_score(case, score, sample_weight=weight)
        precision = average_precision_score(case, score, sample_weight=weight)
        older_men = (test.sex == 1) & (test.age >= 65)
        group = next(
            g for g in found["subgroups"] if (g["min_age"], g["known_risk"], g["sex"]) == (65, "all", "M")
        )
        expected = [
            (ours["auc"]["value"], auc),
            (scorer.artifact.manifest.details["metrics"][str(found["horizon_years"])]["auc"], auc),
            (ours["average_precision"]["value"], precision),
            (group["figures"]["auc"]["value"], roc_auc_score(case, score, sample_weight=weight * older_men)),
            (found["at_threshold"]["ppv"], np.average(case, weights=weight * risks.flagged[:, h])),
            (
                found["calibration"]["observed_over_expected"]["value"],
                weight @ case / (weight @ risks.probability[:, h]),
            ),
        ]
        np.testing.assert_allclose(*zip(*expected, strict=True), atol=1e-4)
        assert f"{auc:.3f}" in page


def test_years_to_diagnosis_split_the_cases(scorer, cohorts, report):
    test = cohorts[1]["screening"]
    case, days = test.rows.outcome[:, 1], test.rows.days_to_diagnosis
    weight = test.rows.weight[:, 1] * (~case | (days > 365) & (days <= 730))
    auc = roc_auc_score(case, score_rows(scorer.model, test).score[:, 1], sample_weight=weight)
    second = report["horizons"][1]["by_year_of_diagnosis"][1]
    assert second["by_sex"]["all"]["auc"]["value"] == pytest.approx(auc, abs=1e-4)


def test_a_steady_population_agrees_in_time(report):
    in_time = report["in_time"]
    ratios = [
        in_time["latest_period"]["observed_over_expected"],
        *(each["ratio"] for each in in_time["last_day"]),
    ]
    assert len(ratios) == 3
    assert not any(map(differs, [*ratios, in_time["incidence_change"]]))
    assert in_time["latest_period"]["from"] == "2022-07"


@pytest.mark.parametrize(
    ("earlier", "warned"), [({"value": 0.045}, False), ({"value": 0.01}, True), (None, True)]
)
def test_a_threshold_that_earlier_dates_do_not_show_is_pointed_out(earlier, warned):
    horizons = [{"horizon_years": 1, "not_evaluated": None, "flagged": earlier}]
    text = " ".join(flag_sentences({"flagged_on_last_day": {"1": {"value": 0.05}}}, horizons))
    assert "flags about 5.0%" in text and ("not those to expect in use" in text) == warned


def test_no_auc_goes_without_that_of_age_and_sex(report):
    for found in report["horizons"]:
        assert list(found["discrimination"]) == ["model", "age_sex", "lasso", "boosted"]
    groups = [each for each in objects(report) if "auc" in each and "curve" not in each]
    assert len(groups) > 30
    assert all("age_sex_auc" in each for each in groups)


def test_nothing_points_to_a_patient_or_a_place(report, page, cohorts, simulated_folder):
    pictures = [base64.b64decode(each).decode() for each in re.findall(r"base64,([^\"]+)", page)]
    text = re.sub(r"base64,[^\"]+", "", page) + json.dumps(report)
    assert len(pictures) >= 8
    assert "://" not in text
    for secret in (simulated_folder.parent.name, cohorts[1]["screening"].histories.ids[0][:5]):
        assert not any(secret in each for each in (text, *pictures))
    assert not re.search(r"<td>([1-9]|10)</td>", page)
    assert "Simulated data." in page


def test_a_spectrum_names_only_codes_of_eleven_true_positives(scorer, cohorts, report):
    test = cohorts[1]["screening"]
    flagged, case = score_rows(scorer.model, test).flagged[:, 0], test.rows.outcome[:, 0]
    shown = [(sex, each) for sex, codes in report["drivers"]["spectra"].items() for each in codes]
    assert shown

    def has(code, row):
        _, days, codes = test.histories.diagnoses.take(test.rows.patient[[row]])
        return code in map(dotted, codes[days <= test.rows.index_date[row]].tolist())

    for sex, entry in shown[:2]:
        log_odds = []
        for side in (True, False):
            rows = np.flatnonzero((flagged == side) & (case == side) & (test.sex == "FM".index(sex)))
            having = np.array([has(entry["code"], row) for row in rows])
            assert len(set(test.rows.patient[rows[having]])) >= 11
            share = np.average(having, weights=test.rows.weight[rows, 0])
            log_odds.append(np.log(share / (1 - share)))
        assert entry["log_odds_ratio"]["value"] == pytest.approx(log_odds[0] - log_odds[1], abs=1e-3)


def test_importance_finds_the_one_category_that_a_model_reads(scorer, cohorts):
    class ReadsHypertension:
        study, horizons, categories = scorer.model.study, scorer.model.horizons, scorer.model.categories

        def log_odds(self, histories, patient, as_of, *_):
            since = first_days(
                histories.diagnoses, Target(name="x", icd9=["401"], icd10=["I10"]).outcome_bounds()
            )
            return np.tile(np.where(since[patient] <= as_of, 0.0, -np.log(9))[:, None], 2), None

    model, test = ReadsHypertension(), {"paper": cohorts[1]["paper"].at(1)}
    (predicted,) = predict_cohorts(scorer.model, test, None, 0, silent)
    score = expit(model.log_odds(predicted.cohort.histories, *predicted.cohort.rows[:2])[0][:, 0])
    predicted.scores["model"] = score
    first, *others = drivers(model, predicted, 0)["importance"]["F"]
    weight = predicted.sample.weight * (predicted.cohort.sex == 0)
    assert first["category"] == "hypertension"
    assert first["change"] == pytest.approx(weight @ (score - 0.1) / (weight @ score), abs=0.05)
    assert max(each["change"] for each in others) < 1e-9


@pytest.mark.parametrize("cases", [0, 10, 13])
def test_few_cases_are_said_to_be_few(scorer, cohorts, settings, cases):
    def few(cohort):
        ill = np.unique(cohort.rows.patient[cohort.rows.outcome.any(axis=1)])
        kept = np.unique(cohort.rows.patient[cohort.rows.outcome[:, 0]])[:cases]
        return cohort.at(1).take(~np.isin(cohort.rows.patient, np.setdiff1d(ill, kept)))

    development, test = cohorts
    development = {design: each.at(1) for design, each in development.items()}
    card = Card("few", settings.model_dump(mode="json"), scorer.artifact.manifest.details["data"], demo=True)
    assessment = assess(
        scorer.model, {design: few(each) for design, each in test.items()}, development, lambda: None, card
    )
    assert ("auc" in assessment.metrics["1"]) == (cases > 10)
    assert "too few cases" in assessment.files["report.html"].decode()


@pytest.mark.parametrize(
    ("figure", "estimate", "words"),
    [
        ("observed_over_expected", (1.02, 0.9, 1.1), "about right"),
        ("observed_over_expected", (1.02, 0.6, 1.6), "too few cases"),
        ("observed_over_expected", (1.2, 0.95, 1.4), "too few cases"),
        ("observed_over_expected", (0.5, 0.4, 0.6), "too high"),
        ("observed_over_expected", (1.5, 1.3, 1.7), "too low"),
        ("latest_period", (0.55, 0.4, 0.7), "not the latest"),
        ("latest_period", (0.7, 0.4, 1.1), "the latest has too few cases"),
        ("last_day", (1.4, 1.2, 1.6), "not the latest"),
        ("incidence_change", (0.5, 0.4, 0.6), "incidence is changing"),
        ("auc", (0.536, 0.446, 0.622), "not clearly better than chance"),
        ("slope", (0.6, 0.5, 0.7), "too extreme"),
        ("lead", (0.05, 0.01, 0.09), "patients better than age and sex"),
        ("lead", (0.05, -0.01, 0.09), "not clearly better or worse than age and sex"),
        ("lead", (-0.05, -0.09, -0.01), "patients worse than age and sex"),
    ],
)
def test_the_summary_says_what_the_figures_support(report, figure, estimate, words):
    found = copy.deepcopy(report["horizons"][0])
    figures = {name: found["calibration"][name] for name in ("observed_over_expected", "slope")}
    figures |= {name: {} for name in ("latest_period", "last_day", "incidence_change")}
    in_time = {
        "latest_period": {"observed_over_expected": figures["latest_period"]},
        "last_day": [{"horizon_years": 1, "ratio": figures["last_day"]}],
        "incidence_change": figures["incidence_change"],
    }
    for each in figures.values():
        each.update(value=1, low=0.95, high=1.05)
    figures["lead"] = found["discrimination"]["age_sex"]["model_ahead_by"]
    figures["auc"] = found["discrimination"]["model"]["auc"]
    figures[figure].update(zip(("value", "low", "high"), estimate, strict=True))
    assert words in verdict(found, in_time)
