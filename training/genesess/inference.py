"""The three steps for a range of ε, and the choice among their automata on held-out sequences."""

import numpy as np

from zcor.models.compiled import Floats
from zcor.models.errors import LimitError
from zcor.models.pfsa.automaton import Automaton
from zcor.models.pfsa.likelihood import surprisals
from zcor.models.pfsa.sequences import Sequences, Words
from zcor.training.genesess.derivatives import Derivatives
from zcor.training.genesess.probabilities import estimate, smoothed
from zcor.training.genesess.structure import find_structure

# A category may have a code in one week of a thousand, so differences that small must be able to count.
EPSILONS = (1.0, 0.3, 0.1, 0.04, 0.015, 0.005, 0.001)
MAX_STATES = 12
MAX_ALPHABET = 32  # Comparing states takes time in the cube of this.
HELD_OUT_SHARE = 0.25
LONGEST_PIECE = 1024  # Longer sequences are cut, so that part of even a single one can be held out.


def infer(sequences: Sequences, alphabet_size: int, seed: int, max_states: int = MAX_STATES) -> Automaton:
    """The automaton that GenESeSS finds for independent sequences. The seed picks those to hold out."""
    if alphabet_size > MAX_ALPHABET:
        raise LimitError(f"GenESeSS takes at most {MAX_ALPHABET} symbols, not {alphabet_size}.")
    offsets, symbols = pieces = _pieces(sequences.checked(alphabet_size))
    is_held_out = np.random.default_rng(seed).permutation(len(offsets) - 1) < HELD_OUT_SHARE * len(offsets)
    fitting, held_out = np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)
    words = Words.of(pieces, alphabet_size)
    fitting_words, held_out_words = words.select(fitting), words.select(held_out)

    derivatives = Derivatives(offsets[fitting], offsets[fitting + 1], symbols, alphabet_size)
    candidates: dict[bytes, Automaton] = {}
    for epsilon in EPSILONS:
        transitions, counts = find_structure(derivatives, epsilon, max_states)
        if transitions.tobytes() not in candidates:
            first_guess = Automaton(transitions, smoothed(counts))
            candidates[transitions.tobytes()] = estimate(first_guess, fitting_words, rounds=1)

    by_size = sorted(candidates.values(), key=lambda automaton: automaton.states)
    bits = np.array([surprisals(automaton.word_tables, held_out_words)[0] for automaton in by_size])
    return estimate(by_size[_first_as_good_as_best(bits)], words)


def _pieces(sequences: Sequences) -> Sequences:
    offsets = sequences.offsets
    long = np.flatnonzero(np.diff(offsets) > LONGEST_PIECE)
    cuts = [np.arange(offsets[i] + LONGEST_PIECE, offsets[i + 1], LONGEST_PIECE) for i in long]
    return Sequences(np.sort(np.concatenate([offsets, *cuts])), sequences.symbols)


def _first_as_good_as_best(bits: Floats) -> int:
    """The first row within one standard error of the best, comparing sequence by sequence."""
    if bits.shape[1] < 2:
        return 0
    excess = bits - bits[bits.sum(axis=1).argmin()]
    return int(np.argmax(excess.mean(axis=1) <= excess.std(axis=1, ddof=1) / np.sqrt(bits.shape[1])))
