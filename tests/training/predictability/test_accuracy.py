import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.models.predictability.naive import tokens_of
from tests.models.predictability.test_mixture import HISTORY, ORDER, SIZE, TRAINING, WIDER, read
from zcor.models.predictability.mixture import forecast
from zcor.models.predictability.ngrams import BOUNDARY, FIRST_SYMBOL
from zcor.training.predictability.accuracy import MISSED, fit_weights, ranks
from zcor.training.predictability.counting import fit


def place(preferences, truth):
    return preferences.index(truth) if truth in preferences else MISSED


@given(st.lists(HISTORY, min_size=1, max_size=3), st.integers(1, 7))
def test_ranks_equal_sorting(histories, stride):
    model, nodes = fit(tokens_of(TRAINING), SIZE, ORDER)
    weights, reading = fit_weights(model, tokens_of(TRAINING), nodes), read(model, histories)
    positions = np.flatnonzero(reading.tokens != BOUNDARY)[::stride].copy()
    for position, found in zip(positions, ranks(model, weights, reading, positions).tolist(), strict=True):
        rows = np.zeros((ORDER + 1, WIDER))
        forecast(model, weights, reading, int(position), rows)
        orders = [
            [t for t in np.argsort(-row, kind="stable") if t >= FIRST_SYMBOL and row[t]] for row in rows
        ]
        latest_first = reading.tokens[position - reading.past[position] : position].tolist()[::-1]
        orders.append(sorted(dict.fromkeys(latest_first), key=latest_first.count, reverse=True))
        assert found == [place(order, reading.tokens[position]) for order in orders]


def test_weights_go_to_the_patients_own_history_only_where_patients_differ():
    rng = np.random.default_rng(0)
    alike = rng.integers(40, size=(400, 50))
    different = np.take_along_axis(rng.integers(40, size=(400, 3)), alike % 3, axis=1)
    own = []
    for histories in (FIRST_SYMBOL + alike, FIRST_SYMBOL + different):
        model, _ = fit(tokens_of(histories[:300]), 42, ORDER)
        reading = read(model, histories[300:])
        weights = fit_weights(model, reading.tokens, reading.nodes)
        np.testing.assert_allclose(weights.sum(axis=1), 1)
        assert not weights[0, ORDER:].any()
        own.append(weights[3, ORDER:].sum())
    assert own[0] < 0.1 < 0.9 < own[1]
