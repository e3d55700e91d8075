import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

from tests.models.pfsa import naive
from zcor.models.errors import InputError
from zcor.models.pfsa.automaton import Automaton
from zcor.models.pfsa.bank import Bank, bank_likelihoods


@njit
def likelihoods(bank, weeks, masks, length):
    out = np.empty((2, len(bank.first_states) // 2))
    bank_likelihoods(bank, weeks, masks, len(weeks), length, out)
    return out


def check(automata, mask_by_week, length):
    weeks = sorted(mask_by_week)
    masks = np.array([mask_by_week[week] for week in weeks], np.int64)
    found = likelihoods(Bank.of(automata, length), np.array(weeks, np.int32), masks, length)
    for place, automaton in enumerate(automata):
        cohort, category = divmod(place, len(automata) // 2)
        series = np.zeros(length, int)
        series[weeks] = np.where(masks >> category & 1, 1, 2)
        assert found[cohort, category] == pytest.approx(naive.log_likelihood(automaton, series), abs=1e-9)


@given(st.data(), st.integers(1, 120))
def test_bank_equals_algorithm_2_on_the_written_out_series(data, length):
    automata = [data.draw(naive.automata(3, max_states=5)) for _ in range(4)]
    check(automata, data.draw(st.dictionaries(st.integers(0, length - 1), st.integers(0, 3))), length)


@pytest.mark.parametrize(
    "mask_by_week", [{}, {15: 1, 32: 1 << 44, 519: 3}, dict.fromkeys(range(520), 1 << 40)]
)
def test_ten_unlikely_years_in_45_categories(mask_by_week):
    parity = Automaton([[0, 1, 0], [1, 0, 1]], [[1e-6, 1e-6, 1 - 2e-6], [1e-5, 1e-7, 1 - 101e-7]])
    independent = Automaton([[0, 0, 0]], [[1e-6, 1e-9, 1 - 1.001e-6]])
    check([parity, independent] * 45, mask_by_week, 520)


def test_automata_of_another_alphabet_are_refused():
    with pytest.raises(InputError, match="3 symbols"):
        Bank.of([Automaton([[0, 0]], [[0.5, 0.5]])] * 2, 104)
