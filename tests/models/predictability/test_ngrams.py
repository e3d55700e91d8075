import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.lm import Vocabulary, WittenBellInterpolated

from tests.models.predictability.naive import ngram_probability, padded_ngrams, tokens_of
from zcor.models.predictability.ngrams import BOUNDARY, FIRST_SYMBOL, UNKNOWN
from zcor.training.predictability.counting import fit

SIZE = 7
HISTORIES = st.lists(st.lists(st.integers(FIRST_SYMBOL, SIZE - 1), max_size=12), min_size=1, max_size=5)


def probabilities(model, histories):
    tokens = tokens_of(histories)
    return model.probabilities(tokens, model.locate(tokens))


@given(HISTORIES, HISTORIES, st.sampled_from([0, 0.25, 1]))
def test_equals_the_twin(training, held_out, delta):
    model, _ = fit(tokens_of(training), SIZE, 5, delta)
    expected = [
        [ngram_probability(training, gram[-order:], SIZE, delta) for order in range(1, 6)]
        for history in held_out
        for gram in padded_ngrams(history, 5)
    ]
    np.testing.assert_allclose(probabilities(model, held_out), expected, rtol=1e-12)


@pytest.mark.parametrize("order", [2, 3, 4, 5])
def test_witten_bell_equals_nltk_given_the_same_unigram(order):
    rng = np.random.default_rng(order)
    training, held_out = (FIRST_SYMBOL + rng.zipf(1.6, (2, 40, 25)) % 30).tolist()
    model, _ = fit(tokens_of(training), FIRST_SYMBOL + 30, order)
    unigram = probabilities(model, [range(model.size)])[:, 0]

    def ngrams(histories, n):
        return [tuple(map(str, gram)) for history in histories for gram in padded_ngrams(history, n)]

    peer = WittenBellInterpolated(order, vocabulary=Vocabulary(map(str, range(model.size))))
    peer.fit(ngrams(training, n) for n in range(1, order + 1))
    peer.estimator.unigram_score = lambda word: unigram[int(word)]
    expected = [peer.score(gram[-1], gram[:-1]) for gram in ngrams(held_out, order)]
    np.testing.assert_allclose(probabilities(model, held_out)[:, -1], expected, rtol=1e-12)


@given(HISTORIES, st.lists(st.integers(UNKNOWN, SIZE - 1), max_size=6), st.sampled_from([0, 0.5]))
def test_every_distribution_sums_to_one_and_has_no_zero(training, past, delta):
    model, _ = fit(tokens_of(training), SIZE, 5, delta)
    following = np.array(
        [probabilities(model, [[*past, token]])[len(past)] for token in range(BOUNDARY, SIZE)]
    )
    np.testing.assert_allclose(following.sum(axis=0), 1, rtol=1e-12)
    assert following.min() > 0


def test_a_code_outside_the_alphabet_costs_what_unknown_does():
    model, _ = fit(tokens_of([[2, 3, 2]]), SIZE, 3)
    np.testing.assert_array_equal(probabilities(model, [[2, 99, 3]]), probabilities(model, [[2, UNKNOWN, 3]]))
