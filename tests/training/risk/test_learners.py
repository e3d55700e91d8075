from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from zcor.models.errors import InputError
from zcor.models.icd.codes import ROW_MASK
from zcor.models.icd.normalise import normalise
from zcor.models.records.histories import Patients
from zcor.models.risk.calibration import FIGURES, PERCENTILES, Calibration, interpret
from zcor.models.risk.ensemble import _weigh
from zcor.models.risk.features.terms import ASPECT_COUNT, Terms
from zcor.models.risk.hazards import incidence_log_odds
from zcor.training.cohorts.splits import FOLDS
from zcor.training.risk.calibration import _line
from zcor.training.risk.dictionary import PRIOR_COUNT, fit_p_scores
from zcor.training.risk.examples import Task
from zcor.training.risk.poisson import Effect, PersonYears, fit_hazard
from zcor.training.risk.regression import _loss, fit_regression
from zcor.training.risk.settings import read_settings
from zcor.training.risk.shortlist import FEWEST, shortlist
from zcor.training.risk.thresholds import Screened, thresholds

seeds = st.integers(0, 10_000)


@given(seeds)
def test_the_linear_kernels_equal_dense_algebra(seed):
    random = np.random.default_rng(seed)
    present = random.random((20, 6)) < 0.4
    values = random.random((*present.shape, ASPECT_COUNT), np.float32) * present[..., None]
    terms = np.append(0, present.sum(axis=1).cumsum()), present.nonzero()[1].astype(np.int32), values[present]
    dense = np.column_stack([np.ones(20), random.random((20, 2), np.float32)])
    design = np.hstack([dense, values.reshape(20, -1)])
    weights = random.normal(size=(design.shape[1], FOLDS))
    case, row_weight = random.random((20, 1)).round(), random.random((20, FOLDS))
    by_term = weights[3:].reshape(6, ASPECT_COUNT, FOLDS).swapaxes(1, 2).astype(np.float32, order="C")

    log_odds = dense @ weights[:3]
    loss, errors, gradient = _loss(by_term, *terms, case[:, 0], row_weight, log_odds)
    assert log_odds == pytest.approx(design @ weights, abs=1e-5)
    assert loss == pytest.approx((row_weight * (np.logaddexp(0, log_odds) - case * log_odds)).sum())
    assert errors == pytest.approx(row_weight * (expit(log_odds) - case))
    assert gradient.swapaxes(1, 2).reshape(-1, FOLDS) == pytest.approx(design[:, 3:].T @ errors, abs=1e-5)

    member = np.array([1, 2]), weights[[1, 2, 0], 0], weights[3:, 0].reshape(6, -1)
    assert _weigh(*member, *terms, dense.astype(np.float32)) == pytest.approx(log_odds[:, 0], abs=1e-5)


@pytest.mark.parametrize(("cases", "term_count"), [(0, 2), (1, 2), (20, 0)])
def test_a_regression_on_next_to_nothing_gives_a_low_risk(cases, term_count):
    size = 200
    terms = Terms(
        np.zeros(size + 1, np.int64), np.zeros(0, np.int32), np.zeros((0, ASPECT_COUNT), np.float32)
    )
    task = Task.classifying(np.arange(size) < cases, np.ones(size), np.arange(size) % FOLDS)
    member, output = fit_regression("linear", ["constant"], np.ones((size, 1)), terms, term_count, task)
    assert expit(member.weights.sum()) == pytest.approx(cases / size, abs=0.002)
    assert np.isfinite(output).all() and not member.term_weights.any()


def test_a_regression_finds_a_rare_strong_term_beside_a_feature():
    random, size = np.random.default_rng(0), 40_000
    present, age = random.random((size, 50)) < 0.02, random.normal(70, 10, (size, 1))
    values = np.tile(np.float32([1, 0, 0, 0]), (present.sum(), 1))
    terms = Terms(np.append(0, present.sum(axis=1).cumsum()), present.nonzero()[1].astype(np.int32), values)
    case = random.random(size) < expit(0.1 * age[:, 0] - 10 + 2 * present[:, 7])
    task = Task.classifying(case, np.ones(size), np.arange(size) % FOLDS)
    member, _ = fit_regression("linear", ["age"], age, terms, 50, task)
    assert member.weights == pytest.approx([0.1, -10], rel=0.05)
    assert member.term_weights[7, 0] == pytest.approx(2, abs=0.3)
    assert np.abs(np.delete(member.term_weights, 7, axis=0)).max() < 0.4  # Three standard errors.


def test_a_shortlist_has_the_features_that_matter_and_ignores_its_own_fold():
    random, size = np.random.default_rng(0), 8_000
    features, fold = random.normal(size=(size, 300)).astype(np.float32), np.arange(size) % FOLDS
    features[random.random(size) < 0.3, 1] = np.nan
    effects = (np.abs(features[:, 0]) > 1.3) + 1.0 * np.isnan(features[:, 1]) + (features[:, 2] > 0)
    case, usable = random.random(size) < expit(effects - 2), np.arange(300) != 2

    def lists(case):
        return shortlist(
            features, usable, Task(1.0 * case, np.ones(size), fold), np.full(size, -1.0), 30, 100
        )

    found, changed = lists(case), lists(case ^ (fold == 3))
    assert found[:, :2].all() and not found[:, 2].any() and (found.sum(axis=1) == FEWEST).all()
    assert (found[3] == changed[3]).all() and (found[0] != changed[0]).any()


@given(seeds)
def test_the_incidence_is_the_integral_of_the_hazards(seed):
    random = np.random.default_rng(seed)
    weights, features = random.normal(-1, 0.5, (2, 5, 3)), random.random((4, 3), np.float32)
    found = expit(
        incidence_log_odds(weights[None], np.array([2, 0]), features, np.zeros(4, int), np.array([2, 5]))
    )
    steps = 5_000
    target, competing = (
        np.exp(weights[..., :2] @ features[:, [2, 0]].T + weights[..., 2:]).repeat(steps, axis=1) / steps
    )
    free = np.exp((target + competing) / 2 - (target + competing).cumsum(axis=0))
    np.testing.assert_allclose(found.T, (free * target).cumsum(axis=0)[[2 * steps - 1, -1]], rtol=1e-5)


def test_a_hazard_is_recovered_from_censored_times():
    random, size = np.random.default_rng(0), 100_000
    exposed = random.random(size).round()
    onset, end = (np.ceil(365.25 * random.exponential(1 / rate, size)) for rate in (0.05 * 3**exposed, 0.3))
    rows = SimpleNamespace(days_followed=np.minimum(onset, end), represents=np.full(size, 7.0))
    time = PersonYears.of(rows, np.where(onset <= end, onset, 10**9), 3)
    weights = fit_hazard({"exposed": exposed}, [Effect("exposed", np.ones(3), 1.0)], time)
    np.testing.assert_allclose(np.exp(weights), [[3, 0.05]] * 3, rtol=0.05)


@given(seeds)
def test_interpretation_equals_its_naive_twin(seed):
    random = np.random.default_rng(seed)
    calibration = Calibration(*(random.random(array.shape) for array in Calibration.empty(3)))
    calibration.quantiles.sort()
    calibration.line[..., 4] = -np.sqrt(calibration.line[..., 2] * calibration.line[..., 3]) / 2
    log_odds, age = random.normal(size=(1, 3)), random.uniform(50, 120)
    as_of = np.array([round(age * 365.25)], np.int32)
    patients = Patients(*(np.array([value], np.int32) for value in (1, 0, 0, 0, 0, 0)))
    found = interpret(calibration, log_odds, patients, np.arange(1), as_of)[0].T

    x, (threshold, quantiles, line, reference) = log_odds[0], (array[1] for array in calibration)
    variance = [
        np.array([1, at]) @ each[[[2, 4], [4, 3]]] @ np.array([1, at])
        for at, each in zip(x, line, strict=True)
    ]
    centre, margin = line[:, 0] + line[:, 1] * x, 1.959964 * np.sqrt(variance)
    rising = np.maximum.accumulate
    expected = {
        "score": expit(x),
        "probability": rising(expit(centre)),
        "probability_low": rising(expit(centre - margin)),
        "probability_high": rising(expit(centre + margin)),
        "reference_probability": rising(
            [np.interp(as_of[0] / 365.25, range(111), each) for each in reference]
        ),
        "threshold_ratio": expit(x) / threshold[:, min(int((as_of[0] + 1) / 365.25), 110)],
        "percentile": [np.interp(expit(x[h]), quantiles[h], PERCENTILES) for h in range(3)],
    }
    np.testing.assert_allclose(found, [expected[name] for name in FIGURES])


def test_the_interval_covers_the_truth_though_patients_repeat():
    covered = []
    for seed in range(200):
        random = np.random.default_rng(seed)
        log_odds = random.normal(-2, 1, 1_000)
        case, patient = random.random(1_000) < expit(log_odds), np.arange(1_000).repeat(4)
        intercept, slope, *variance = _line(log_odds[patient], case[patient], np.ones(4_000), patient)
        covered.append(abs(intercept - slope + 1) < 1.96 * np.sqrt(np.dot(variance, [1, 1, -2])))
    assert np.mean(covered) == pytest.approx(0.95, abs=0.04)


def test_thresholds():
    score, weight = np.arange(10) / 10, np.ones(10)
    case = np.array([0, 0, 0, 0, 0, 0, 1, 0, 1, 1], float)
    screened = Screened(np.full(10, 70.0), score, case, weight)
    assert set(thresholds(screened, read_settings())) == {0.7}
    assert set(thresholds(screened, read_settings(specificity=0.7))) == {0.4}
    assert set(thresholds(screened, read_settings(threshold="f1"))) == {0.5}
    assert set(thresholds(screened, read_settings(threshold="share", share=0.25))) == {0.7}


def test_a_thin_age_band_borrows_the_nearest_patients():
    age = np.repeat([70.5, 80.5, 90.5], [200, 200, 3])
    screened = Screened(age, age / 100, np.zeros(len(age)), np.ones(len(age)))
    found = thresholds(screened, read_settings(within_ages=[60, 75, 85]))
    assert found[[50, 74, 75, 84, 85, 110]].tolist() == [0.705, 0.705, 0.805, 0.805, 0.805, 0.805]


def test_p_scores_are_smoothed_ratios_of_shares(scorer):
    vocabulary = scorer.model.vocabulary
    common, rare, other = (normalise(code, "icd9", 0) for code in ("401.9", "272.4", "724.2"))
    codes = np.array([common] * 30 + [other] * 10 + [common] * 40 + [other] * 115 + [rare] * 5)
    rows = np.arange(len(codes))
    windows = SimpleNamespace(codes=codes, first=rows, stop=rows + 1)
    p_scores = fit_p_scores(windows, rows, rows < 40, np.ones(len(rows)), vocabulary)

    category, *hierarchy = vocabulary.of_row[common & ROW_MASK]
    assert p_scores[category] == pytest.approx(2)
    expected = 1.0
    for term in hierarchy:
        expected = (30 + PRIOR_COUNT * expected) / (40 * 40 / 160 + PRIOR_COUNT)
        assert p_scores[term] == pytest.approx(expected)
    assert np.isnan(p_scores[vocabulary.of_row[rare & ROW_MASK]]).all()


def test_flags_override_the_config_file(tmp_path):
    (tmp_path / "gout.toml").write_text('name = "gout"\nicd10 = ["M10"]')
    config = tmp_path / "study.toml"
    config.write_text('target = "gout.toml"\nmin_age = 40\nhorizons = [2]\n[lightgbm]\nnum_leaves = 4')
    settings = read_settings(config, horizons=["5", "1"], seed=None)
    assert (settings.study.target.name, settings.study.min_age, settings.study.horizons) == (
        "gout",
        40,
        (1, 5),
    )
    assert settings.lightgbm.num_leaves == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("horizon = [1]", "horizon: no such setting"),
        ("horizons = [11]", "horizons: .* 10"),
        ("drugs = 'no'", "true or false"),
        ("[lightgbm]\nleaves = 3", "lightgbm.leaves"),
        ("until = '2020'", "2020 is not a date"),
        ("horizons = [1", "TOML"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, message):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_settings(tmp_path / "study.toml")
