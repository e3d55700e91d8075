import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.models.predictability.naive import padded_ngrams, tokens_of
from tests.models.predictability.test_ngrams import HISTORIES, SIZE, probabilities
from zcor.models.predictability.ngrams import ABSENT, FIRST_SYMBOL, SEEN
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.predictability.counting import common, fit, prune, tally


@given(HISTORIES, HISTORIES, st.sampled_from([0, 1]))
def test_taking_histories_out_equals_never_fitting_them(kept, removed, delta):
    tokens, cut = tokens_of(kept + removed), len(tokens_of(kept))
    model, nodes = fit(tokens, SIZE, 4, delta)
    np.testing.assert_array_equal(nodes, model.locate(tokens))
    tally(model, tokens[cut:], nodes[cut:], -1)
    without, _ = fit(tokens[:cut], SIZE, 4, delta)
    np.testing.assert_allclose(probabilities(model, removed), probabilities(without, removed), rtol=1e-12)


@given(st.integers(0, 2**32), st.integers(MIN_PATIENTS, 60))
def test_pruning_keeps_just_the_common_ngrams_and_sums_to_one(seed, patients):
    histories = (FIRST_SYMBOL + np.random.default_rng(seed).zipf(2, (patients, 10)) % 5).tolist()
    tokens = tokens_of(histories)
    model, nodes = fit(tokens, SIZE, 4)
    pruned = prune(model, common(tokens, nodes, len(model.symbol)))

    found = pruned.locate(tokens)
    for order in range(1, 5):
        grams = [padded_ngrams(history, order) for history in histories]
        owners = [set(each) for each in grams]
        enough = [sum(gram in own for own in owners) >= MIN_PATIENTS for each in grams for gram in each]
        kept = found[:, order - 1] != ABSENT
        assert (kept & (pruned.counts[found[:, order - 1], SEEN] > 0)).tolist() == enough
        assert order == 1 or kept.tolist() == enough
    for k in range(6):
        following = [probabilities(pruned, [[*histories[0][:k], token]])[k] for token in range(SIZE)]
        np.testing.assert_allclose(np.sum(following, axis=0), 1, rtol=1e-12)
