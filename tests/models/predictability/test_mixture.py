import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from tests.models.predictability.naive import own_shares, tokens_of
from zcor.models.predictability.mixture import OWN_COMPONENTS, STAGES, Reading, components, forecast, mixed
from zcor.models.predictability.ngrams import FIRST_SYMBOL, UNKNOWN
from zcor.training.predictability.counting import fit

SIZE, WIDER, ORDER = 6, 9, 3
HISTORY = st.lists(st.integers(FIRST_SYMBOL, WIDER - 1), max_size=80)
TRAINING = np.random.default_rng(0).integers(FIRST_SYMBOL, SIZE, (8, 5)).tolist()


def read(model, histories):
    tokens = tokens_of(histories)
    return Reading.of(tokens, model.locate(tokens))


@given(st.lists(HISTORY, min_size=1, max_size=3))
@example([np.random.default_rng(1).integers(FIRST_SYMBOL, WIDER, 1100).tolist()])
def test_own_components_equal_the_twin(histories):
    model, _ = fit(tokens_of(TRAINING), SIZE, ORDER)
    expected = [own_shares(each[:k], token) for each in histories for k, token in enumerate([*each, 0])]
    np.testing.assert_allclose(components(model, read(model, histories))[:, ORDER:], expected)


@given(HISTORY, st.sampled_from([0, 0.5]))
def test_the_forecast_sums_to_one_and_is_what_each_code_would_be_charged(past, delta):
    model, _ = fit(tokens_of(TRAINING), SIZE, ORDER, delta)
    weights = np.random.default_rng(0).random((len(STAGES), ORDER + OWN_COMPONENTS))
    weights[0, ORDER:] = 0
    weights /= weights.sum(axis=1, keepdims=True)
    out = np.zeros((ORDER + 1, WIDER))
    forecast(model, weights, read(model, [past]), len(past), out)
    np.testing.assert_allclose(out.sum(axis=1), 1, rtol=1e-12)
    for token in range(FIRST_SYMBOL, WIDER):
        reading = read(model, [[*past, token]])
        charged = mixed(components(model, reading), weights, reading)[len(past)]
        assert charged > 0
        np.testing.assert_allclose(charged, out[-1, token if token < SIZE or token in past else UNKNOWN])
