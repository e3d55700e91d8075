from dataclasses import replace
from math import log2

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.models.predictability import naive
from tests.models.predictability.naive import histories_of, icd9_codes
from tests.training.predictability.sources import independent_patients
from zcor.models.icd.hierarchy import LEVELS, symbols
from zcor.models.predictability.profile import CORRELATED_BOUND, SHUFFLED_BOUND, profiles

CODES = st.sampled_from(
    ["401.9", "401.1", "I10", "250.00", "E11.9", "272.4", "V76.12", "I50", "414.01", "M54.5"]
)
ROWS = st.lists(st.tuples(st.integers(0, 30), CODES), max_size=80)


def gains(patients):
    values = profiles(histories_of(patients)).values
    return values[:, :, CORRELATED_BOUND] - values[:, :, SHUFFLED_BOUND]


@given(st.lists(CODES, min_size=2, max_size=90))
def test_equals_the_twins(codes):
    histories = histories_of([enumerate(codes)])
    entropy, predictability = profiles(histories).answer(0)
    for place, level in enumerate(LEVELS):
        sequence = symbols(histories.diagnoses.codes, place).tolist()
        distinct = len(set(sequence))
        expected = {
            "random": log2(distinct),
            "uncorrelated": naive.uncorrelated_entropy(sequence),
            "correlated": naive.correlated_entropy(sequence),
        }
        assert entropy[level] == pytest.approx({"length": len(codes), "distinct": distinct, **expected})
        for name, value in expected.items():
            assert predictability[level][name] == pytest.approx(naive.fano_bound(value, distinct))


@given(ROWS, ROWS, st.integers(0, 30), st.integers(0, 5000))
def test_only_the_patients_own_past_matters(rows, other, as_of, shift):
    alone = histories_of([[(day + shift, code) for day, code in rows if day <= as_of]], as_of + shift)
    among_others = histories_of([other, rows, other], as_of)
    np.testing.assert_array_equal(profiles(among_others).values[1], profiles(alone).values[0])


def test_short_histories_have_undefined_measures():
    measured = profiles(histories_of([[], [(0, "401.9")]]))
    entropy, predictability = measured.answer(0)
    assert list(entropy["cat4"].values()) == [0, 0, None, None, None]
    assert set(predictability["cat4"].values()) == {None}
    entropy, predictability = measured.answer(1)
    assert entropy["cat1"] == {"length": 1, "distinct": 1, "random": 0, "uncorrelated": 0, "correlated": None}
    assert predictability["cat1"] == {"random": 1, "uncorrelated": 1, "correlated": None, "shuffled": None}


def test_an_invalid_patient_has_no_measures():
    histories = replace(histories_of([enumerate(icd9_codes(5)), [(0, "401")]]), invalid={0: "no birth date"})
    assert profiles(histories).columns()["entropy_cat4_length"].tolist() == [0, 1]


def test_columns_hold_what_answers_hold():
    measured = profiles(histories_of([enumerate(["401.9", "250.00", "401.1", "250.00", "401.9"])]))
    expected = {
        f"{kind}_{level}_{name}": value
        for kind, levels in zip(("entropy", "predictability"), measured.answer(0), strict=True)
        for level, measures in levels.items()
        for name, value in measures.items()
    }
    assert {name: column[0] for name, column in measured.columns().items()} == expected


@pytest.mark.parametrize(("alphabet", "per_visit"), [(8, 1), (8, 4), (6, 5), (40, 3), (40, 20)])
def test_independent_codes_show_no_gain_over_shuffled(alphabet, per_visit):
    gain = gains(independent_patients(400, 20, per_visit, alphabet))[:, 3]
    assert abs(gain.mean()) < 4 * gain.std() / np.sqrt(len(gain))


def test_a_cycle_shows_a_gain_over_shuffled():
    assert gains([enumerate(icd9_codes(10) * 10)])[0, 3] > 0.3
