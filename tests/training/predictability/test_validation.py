from math import log, log2

import numpy as np
import pytest

from tests.models.predictability import naive
from tests.training.predictability.sources import corpus_of, independent_patients, markov_patients
from zcor.models.icd.hierarchy import CODE, LEVELS
from zcor.models.predictability.ngrams import BOUNDARY
from zcor.models.readers.dataset import open_dataset
from zcor.training.predictability.corpus import Drawn, Sampler
from zcor.training.predictability.folds import estimate, p_value_above_zero
from zcor.training.predictability.settings import StudySettings
from zcor.training.predictability.study import cross_validate
from zcor.training.predictability.validation import Validation


def test_estimates_converge_to_a_markov_sources_entropy_rate():
    row = np.array([0.1, 0.6, 0.2, 0.05, 0.05])
    rate, transitions = -(row * np.log2(row)).sum(), [np.roll(row, k) for k in range(5)]
    few, many = (
        cross_validate(corpus_of(markov_patients(transitions, n, 500)), CODE, StudySettings())
        for n in (20, 300)
    )
    errors = [
        [found["predictors"][f"{n}-gram"]["cross_entropy"]["mean"] - rate for n in (2, 5)]
        for found in (few, many)
    ]
    assert abs(errors[1][0]) < 0.015
    assert 0 < errors[1][1] < errors[0][1] / 4

    mixed, (unigram, bigram, *_) = many["predictors"]["mixed"], many["ngrams"]
    assert mixed["cross_entropy"]["mean"] == pytest.approx(rate, abs=0.015)
    assert mixed["top_1"]["low"] < 0.6 < mixed["top_1"]["high"] < naive.fano_bound(rate, 5)
    assert unigram["real"]["cross_entropy"]["mean"] == pytest.approx(log2(5), abs=0.03)
    assert bigram["real"]["perplexity"]["mean"] == pytest.approx(2**rate, rel=0.03)
    for control in ("shuffled_within", "shuffled_across"):
        assert bigram[control]["p_value"] < 1e-6
        assert (unigram[control]["excess"], unigram[control]["p_value"]) == (0, 1)


@pytest.mark.parametrize("per_visit", [1, 4])
def test_independent_codes_show_no_order(per_visit):
    found = cross_validate(corpus_of(independent_patients(600, 8, per_visit)), CODE, StudySettings())
    assert min(ngram["shuffled_within"]["p_value"] for ngram in found["ngrams"]) > 0.02


@pytest.mark.parametrize("settings", [StudySettings(), StudySettings(smoothing="additive", delta=0.5)])
def test_folds_equal_models_fitted_on_the_other_patients_alone(settings):
    corpus = corpus_of(independent_patients(20, 4, 2, alphabet=5))
    found = cross_validate(corpus, CODE, settings)["ngrams"][1]
    tokens, delta = Validation(corpus, CODE, settings).tokens, 0.5 * (settings.smoothing == "additive")
    histories = tokens[tokens != BOUNDARY].reshape(20, 8).tolist()
    for left_out, percent in ((1, 90), (2, 80), (3, 70)):
        bits = []
        for fold in range(10):
            turned = histories[2 * fold :] + histories[: 2 * fold]
            grams = [gram for history in turned[:2] for gram in naive.padded_ngrams(history, 2)]
            bits.append(
                -np.log2([naive.ngram_probability(turned[2 * left_out :], g, 7, delta) for g in grams]).mean()
            )
        quartiles = found["real"]["quartiles_by_training_percent"][percent]
        np.testing.assert_allclose(quartiles, np.percentile(bits, (25, 50, 75)))

    distinct = len({gram for history in histories for gram in naive.padded_ngrams(history, 2)})
    assert found["bias"]["distinct"] == distinct
    assert found["bias"]["bits"] == pytest.approx((distinct - 1) / (2 * 180) / log(2))


def test_sparse_orders_are_marked_and_less_stable():
    unigram, *_, fifth = cross_validate(corpus_of(independent_patients(200, 20, 1)), CODE, StudySettings())[
        "ngrams"
    ]
    assert (unigram["bias"]["trusted"], fifth["bias"]["trusted"]) == (True, False)
    assert 0 < unigram["change_across_folds"][95] < 0.05 < fifth["change_across_folds"][95]


def test_intervals_and_tests_allow_for_shared_training_data():
    values = 2 + np.tile([-1.0, 1.0], 5)
    error = (10 / 9 * (1 / 10 + 1 / 9)) ** 0.5
    assert estimate(values)["high"] == pytest.approx(2 + 2.262157 * error)
    assert p_value_above_zero(values - 2 + 1.833113 * error) == pytest.approx(0.05, abs=1e-6)


def test_the_mixed_model_wins_on_real_histories(reference_data):
    sampler = Sampler(10**6)
    with open_dataset(reference_data / "uchicago" / "50subjects.dat") as dataset:
        sampler.add(Drawn.of(dataset.shards[0].load(), 0))
    corpus = sampler.finish()
    for level in range(len(LEVELS)):
        others = cross_validate(corpus, level, StudySettings())["predictors"]
        mixed = others.pop("mixed")
        assert mixed["top_5"]["mean"] > max(other["top_5"]["mean"] for other in others.values())
        del others["commonest"]
        assert mixed["cross_entropy"]["mean"] < min(
            other["cross_entropy"]["mean"] for other in others.values()
        )
