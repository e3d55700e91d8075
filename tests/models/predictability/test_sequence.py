from collections import Counter
from itertools import groupby

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.models.predictability.naive import histories_of, icd9_codes
from zcor.models.icd.codes import KEY_MASK
from zcor.models.predictability.sequence import sequences

CODES = icd9_codes(200)
VISITS = st.dictionaries(
    st.integers(0, 99), st.sets(st.sampled_from(CODES), min_size=1, max_size=60), max_size=6
)


def splitmix(value, salt):
    x = (value + (salt + 1) * 0x9E3779B97F4A7C15) % 2**64
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return x ^ x >> 31


@given(VISITS, st.integers(0, 99))
def test_the_real_order_is_by_date_then_hash(visits, as_of):
    histories = histories_of([[(day, code) for day, codes in visits.items() for code in codes]], as_of)
    rows = zip(histories.diagnoses.days.tolist(), histories.diagnoses.codes.tolist(), strict=True)
    ranked = sorted(
        (day, splitmix(code & KEY_MASK, day - min(visits)), code) for day, code in rows if day <= as_of
    )
    lengths, codes = sequences(histories)
    assert (lengths.tolist(), codes.tolist()) == ([len(ranked)], [code for *_, code in ranked])


def test_shuffles_keep_visits_whole_and_reach_every_order_evenly():
    histories = histories_of([zip((0, 0, 0, 5, 9, 9), CODES, strict=False)])
    day_of = dict(zip(histories.diagnoses.codes.tolist(), histories.diagnoses.days.tolist(), strict=True))
    orders = Counter()
    for shuffle in range(1, 3001):
        _, codes = sequences(histories, shuffle)
        np.testing.assert_array_equal(np.sort(codes), histories.diagnoses.codes)
        orders[tuple(day for day, _ in groupby(map(day_of.get, codes.tolist())))] += 1
    assert len(orders) == 6
    assert all(abs(count - 500) < 80 for count in orders.values())
