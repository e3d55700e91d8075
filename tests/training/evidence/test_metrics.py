import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import mannwhitneyu
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from zcor.training.evidence.calibration import calibration, net_benefit, risk_groups
from zcor.training.evidence.discrimination import Ranking, at_specificity, curve, mann_whitney_p, point
from zcor.training.evidence.sample import Estimate, Sample, resample

ROWS = st.lists(
    st.tuples(st.integers(0, 9), st.booleans(), st.floats(0.1, 20), st.integers(0, 6)),
    min_size=2,
    max_size=40,
)


def population(rows=4000, seed=0, weighted=True):
    """A sample with one row a patient, and the true probabilities."""
    random = np.random.default_rng(seed)
    probability = expit(random.normal(-2, 1.2, rows))
    weight = random.uniform(0.2, 5, rows) if weighted else np.ones(rows)
    return Sample(
        np.arange(rows), random.random(rows) < probability, weight, resample(rows, seed)
    ), probability


def repeated(sample, times):
    return sample.take(np.tile(np.arange(len(sample.case)), times))


def width(estimate):
    return estimate.high - estimate.low


@given(ROWS, st.integers(0, 3))
@settings(derandomize=True, deadline=None, max_examples=60)
def test_auc_and_average_precision_equal_scikit_learns_in_every_draw(rows, draw):
    patient, case, weight, score = map(np.array, zip(*rows, strict=True))
    sample = Sample(patient, case, weight, resample(10, 0))
    drawn = weight * sample.copies[patient, draw]
    assume(drawn[case].any() and drawn[~case].any())
    ranking = Ranking(sample, score)
    for ours, theirs in (
        (ranking.auc(), metrics.roc_auc_score),
        (ranking.average_precision(), metrics.average_precision_score),
    ):
        assert ours[draw] == pytest.approx(theirs(case, score, sample_weight=drawn), abs=1e-5)


def test_a_large_sample_is_exact_and_its_resamples_nearly_so():
    sample, score = population(20_000)
    draws = Ranking(sample, score).auc()
    for draw, tolerance in ((0, 1e-7), (1, 1e-4), (2, 1e-4)):
        theirs = metrics.roc_auc_score(
            sample.case, score, sample_weight=sample.weight * sample.copies[:, draw]
        )
        assert draws[draw] == pytest.approx(theirs, abs=tolerance)


def test_repeating_a_patients_rows_adds_no_certainty():
    sample, score = population(300)
    again, scores = repeated(sample, 5), np.tile(score, 5)
    assert Estimate.of(Ranking(again, scores).auc()) == pytest.approx(
        Estimate.of(Ranking(sample, score).auc())
    )
    assert mann_whitney_p(again, scores) == pytest.approx(mann_whitney_p(sample, score))


def test_intervals_cover_the_truth_about_as_often_as_they_claim():
    everyone, truth = population(40_000, 999)
    auc = metrics.roc_auc_score(everyone.case, truth)
    covered = []
    for seed in range(60):
        sample, probability = population(800, seed)
        fit = calibration(sample, probability)
        estimates = Estimate.of(Ranking(sample, probability).auc()), fit.slope, fit.intercept
        covered.append([e.low <= true <= e.high for e, true in zip(estimates, (auc, 1, 0), strict=True)])
    assert np.mean(covered, axis=0).min() > 0.85
    assert np.mean(covered) < 0.99


def test_mann_whitney_equals_scipys_with_ties():
    sample, probability = population(120, weighted=False)
    score = probability.round(1)
    theirs = mannwhitneyu(score[sample.case], score[~sample.case], method="asymptotic", use_continuity=False)
    assert mann_whitney_p(sample, score) == pytest.approx(theirs.pvalue)
    assert mann_whitney_p(sample, score * 0) == 1


def test_the_point_at_a_specificity_is_on_scikit_learns_curve():
    sample, score = population()
    found = at_specificity(sample, score, 0.95)
    rates, heights, cuts = metrics.roc_curve(
        sample.case, score, sample_weight=sample.weight, drop_intermediate=False
    )
    last = np.flatnonzero(rates <= 0.05)[-1]
    judged = {"y_true": sample.case, "y_pred": score >= cuts[last], "sample_weight": sample.weight}
    assert (found.sensitivity, found.specificity) == pytest.approx((heights[last], 1 - rates[last]))
    assert found.ppv == pytest.approx(metrics.precision_score(**judged))
    assert found.npv == pytest.approx(metrics.precision_score(**judged, pos_label=0))
    assert found.accuracy == pytest.approx(metrics.accuracy_score(**judged))


def test_a_point_that_would_count_a_few_patients_is_withheld():
    sample, _ = population()
    flagged = ~sample.case & (sample.patient % 2 == 0)
    flagged[np.flatnonzero(sample.case)[:10]] = True
    assert point(sample, flagged) is None
    assert point(repeated(sample, 3), np.tile(flagged, 3)) is None
    flagged[np.flatnonzero(sample.case)[10]] = True
    assert point(sample, flagged) is not None


@pytest.mark.parametrize("rows", [200, 500, 3000])
def test_every_step_of_a_curve_holds_eleven_cases_and_eleven_others(rows):
    sample, score = population(rows, weighted=False)
    points = curve(repeated(sample, 4), np.tile(score, 4))
    assert points
    assert np.diff([0, *(p.sensitivity for p in points), 1]).min() * sample.case.sum() > 10.5
    assert np.diff([0, *(1 - p.specificity for p in points), 1]).min() * (~sample.case).sum() > 10.5


def test_bands_surround_the_curve():
    sample, score = population()
    points = curve(sample, score)
    for each, sensitivity, ppv in zip(points, *Ranking(sample, score).bands(points), strict=True):
        assert sensitivity.low <= each.sensitivity <= sensitivity.high
        assert ppv.low <= each.ppv <= ppv.high
        assert 0 < width(sensitivity) < 0.2


def test_calibration_equals_scikit_learns():
    sample, truth = population()
    probability = expit(2 * logit(truth) + 1)
    ours = calibration(sample, probability)
    theirs = LogisticRegression(C=np.inf, tol=1e-10).fit(
        logit(probability)[:, None], sample.case, sample.weight
    )
    assert ours.slope.value == pytest.approx(theirs.coef_[0, 0], abs=1e-4)
    shifted = expit(logit(probability) + ours.intercept.value)
    assert sample.mean(shifted) == pytest.approx(sample.mean(sample.case), abs=1e-5)
    brier = metrics.brier_score_loss(sample.case, probability, sample_weight=sample.weight)
    assert ours.brier.value == pytest.approx(brier, abs=1e-5)
    assert calibration(sample, truth / 2).observed_over_expected.value == pytest.approx(2, abs=0.15)


def test_one_probability_for_everybody_has_no_slope():
    sample, truth = population()
    assert np.isnan(calibration(sample, np.full_like(truth, 0.1)).slope.value)
    assert len(risk_groups(sample, np.full_like(truth, 0.1))) == 1


def test_true_probabilities_lie_on_the_diagonal():
    groups = risk_groups(*population(20_000))
    assert len(groups) == 10
    assert all(abs(group.predicted - group.observed.value) < width(group.observed) for group in groups)


def test_net_benefit_by_hand():
    sample = Sample(np.arange(4), np.array([1, 1, 0, 0], bool), np.array([1.0, 2, 3, 4]), resample(4, 0))
    assert net_benefit(sample, np.array([1, 0, 1, 0], bool), 0.2) == pytest.approx((1 - 3 / 4) / 10)
