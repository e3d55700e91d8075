import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from zcor.training.evidence.fairness import Scored, age_groups, by_group
from zcor.training.evidence.page import fairness as page
from zcor.training.evidence.sample import Sample, resample
from zcor.training.reports.document import render
from zcor.training.reports.numbers import plain, to_json


def screen(seed, size=4000, names="ABC", younger=0, unseen=0.0, incidence=1.0):
    """Two rows a patient. Group A can be `younger`, have signs that go `unseen`, or another `incidence`."""
    random = np.random.default_rng(seed)
    group = random.choice(list(names), size)
    first = group == "A"
    age = random.uniform(60, 90, size) - younger * first
    signs = random.normal(size=size)
    risk = expit(-2.6 + 0.1 * (age - 75) + 1.2 * signs)
    case = random.random(size) < risk * np.where(first, incidence, 1)
    patient = np.arange(size).repeat(2)
    seen = risk[patient] * random.uniform(0.9, 1.1, 2 * size)
    flagged = (seen > 0.3) & ~(first & (random.random(size) < unseen))[patient]
    weight = random.uniform(1, 3, size)[patient]
    sample = Sample(patient, case[patient], weight, resample(size, seed))
    return Scored(sample, seen, seen, flagged, age[patient] + np.tile([0, 0.5], size)), group[
        patient
    ].tolist()


def judge(scored, labels, name="clinic"):
    return {each["group"]: each for each in plain(by_group(scored, {name: labels}))[name]}


def gaps(found):
    return {name: each["gaps"] for name, each in found.items() if each["gaps"]}


def test_figures_are_scikit_learns():
    scored, labels = screen(0)
    for name, found in judge(scored, labels).items():
        sample, score, probability, flagged, *_ = scored.take(np.array(labels) == name)
        case, weight = sample.case, sample.weight
        expected = {
            "flagged": np.average(flagged, weights=weight),
            "sensitivity": recall_score(case, flagged, sample_weight=weight),
            "ppv": precision_score(case, flagged, sample_weight=weight),
            "auc": roc_auc_score(case, score, sample_weight=weight),
            "observed_over_expected": weight @ case / (weight @ probability),
        }
        for figure, value in expected.items():
            assert found[figure]["value"] == pytest.approx(value, rel=1e-4)
            assert found[figure]["low"] < value < found[figure]["high"]


def test_a_planted_gap_in_sensitivity_is_found_in_that_group_alone():
    found = [gaps(judge(*screen(seed, unseen=0.6))) for seed in range(10)]
    assert found.count({"A": ["sensitivity"]}) >= 9


@pytest.mark.parametrize(("incidence", "gap"), [(0.5, "too_high"), (2, "too_low")])
def test_miscalibration_is_laid_on_the_group_that_has_it(incidence, gap):
    found = judge(*screen(0, 10_000, incidence=incidence))
    assert gap in found["A"]["gaps"] and list(gaps(found)) == ["A"]


@pytest.mark.parametrize("names", ["AB", "ABCDEFGHIJKLMNOPQRST"])
def test_noise_is_not_a_gap_however_many_groups_there_are(names):
    assert sum(bool(gaps(judge(*screen(seed, names=names)))) for seed in range(20)) <= 1


def test_a_younger_group_is_not_called_ill_served_unless_it_is():
    fair = judge(*screen(0, 20_000, younger=12))
    assert fair["A"]["sensitivity"]["high"] < fair["B"]["sensitivity"]["low"]
    assert fair["A"]["verdict"] == "age" and not gaps(fair)
    assert gaps(judge(*screen(0, 20_000, younger=12, unseen=0.6))) == {"A": ["sensitivity"]}


def test_age_groups_come_youngest_first_and_differ_by_age():
    scored, _ = screen(0, 10_000)
    found = judge(scored, age_groups(scored.age), "age")
    assert list(found) == ["<65", "65–74", "75–84", "85+"]
    assert [each["verdict"] for each in found.values()] == ["age", "age", "no_gap", "no_gap"]


def test_few_patients_are_neither_named_nor_counted():
    scored, labels = screen(0, unseen=0.95)
    labels[:20], labels[20:32], labels[32:60] = ["rare"] * 20, ["rarer"] * 12, [None] * 28
    found = judge(scored, labels)
    assert list(found) == ["A", "B", "C", "(not recorded)", "(smaller groups)"]
    assert "rare" not in to_json(found)
    assert found["(smaller groups)"]["verdict"] == "too_few" and found["(smaller groups)"]["auc"] is None
    # Under 11 of A's cases are flagged. The gap is told, without the figures that would count them.
    assert found["A"]["gaps"] == ["sensitivity"]
    assert found["A"]["sensitivity"] is found["A"]["against_others"]["sensitivity"] is None


def test_a_group_with_no_flag_has_an_interval_all_the_same():
    found = judge(*screen(0, unseen=1))["A"]
    assert found["sensitivity"]["value"] == 0 < found["sensitivity"]["high"] < 0.05 and found["ppv"] is None


@pytest.mark.parametrize("cases", [True, False])
def test_one_group_or_no_case_gives_no_verdict(cases):
    scored, labels = screen(0, names="A")
    rows = np.flatnonzero(cases | ~scored.sample.case)
    assert judge(scored.take(rows), labels[: len(rows)])["A"]["verdict"] == "too_few"


def test_the_page_names_the_gap_and_keeps_a_groups_name_as_text():
    scored, labels = screen(0, unseen=0.6)
    found = plain(by_group(scored, {"clinic": [label.replace("A", "<b>A") for label in labels]}))
    html = render("", "", [page.section({"within 1 year": found})], simulated=True)
    assert "Gap for clinic &lt;b&gt;A, within 1 year: the flag finds" in html and "<b>" not in html
