from math import log2

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.models.predictability import naive
from zcor.models.predictability.fano import fano_bound


@given(st.floats(1e-9, 1 - 1e-9), st.integers(2, 100_000))
def test_equals_the_twin(share, alphabet):
    entropy = share * log2(alphabet)
    assert fano_bound(entropy, alphabet) == pytest.approx(naive.fano_bound(entropy, alphabet), abs=1e-9)


@pytest.mark.parametrize(
    ("entropy", "alphabet", "bound"), [(1.0, 1, 1), (0.0, 9, 1), (3.0, 8, 1 / 8), (5.0, 8, 1 / 8)]
)
def test_edges(entropy, alphabet, bound):
    assert fano_bound(entropy, alphabet) == bound
