import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from zcor.models.records.numbering import ABSENT, Numbering

HASHES = st.lists(st.integers(-5, 5).map(lambda n: n * 1024) | st.integers(-(2**63), 2**63 - 1))


@given(st.lists(HASHES), HASHES)
def test_equals_a_dictionary(batches, sought):
    numbering, naive = Numbering(), {}
    for batch in batches:
        firsts = [row for row, value in enumerate(batch) if value not in naive and batch.index(value) == row]
        numbers, new_rows = numbering.add(np.array(batch, np.int64))
        assert numbers.tolist() == [naive.setdefault(value, len(naive)) for value in batch]
        assert new_rows.tolist() == firsts
    assert numbering.find(np.array(sought, np.int64)).tolist() == [naive.get(v, ABSENT) for v in sought]


def test_numbers_survive_growth():
    hashes = np.random.default_rng(0).integers(-(2**63), 2**63 - 1, 20_000)
    numbering = Numbering()
    numbering.add(hashes[:300])
    numbers, new_rows = numbering.add(hashes)
    assert numbers.tolist() == list(range(20_000))
    assert new_rows.tolist() == list(range(300, 20_000))
