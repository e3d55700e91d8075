"""Automata"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import Result, cpu_seconds, peer_python, report, run_peer
from zcor.models.pfsa.automaton import Automaton
from zcor.models.pfsa.sequences import Sequences
from zcor.training.genesess import infer

LENGTH = 104
USUAL = 10_000
TIE_BITS = 1e-4  # Two estimates of the same automaton differ by less than this.


def ternary(transitions: list[list[int]]) -> Automaton:
    """These transitions with seeded random probabilities."""
    return Automaton(
        transitions, np.random.default_rng(len(transitions)).dirichlet([3] * 3, len(transitions))
    )


LIKELIHOOD_SOURCES = {
    "1 state": ternary([[0, 0, 0]]),
    "2 states": ternary([[0, 1, 1], [0, 1, 0]]),
    "2 states that never synchronise": ternary([[0, 1, 0], [1, 0, 1]]),
    "7 states": ternary([[(q + 1) % 7, 2 * q % 7, q // 2] for q in range(7)]),
}
INFERENCE_SOURCES = {
    "first-order chain": ternary([[0, 1, 2]] * 3),
    "second-order chain": ternary([[(3 * q + symbol) % 9 for symbol in range(3)] for q in range(9)]),
    "parity": Automaton([[0, 1], [1, 0]], [[0.85, 0.15], [0.25, 0.75]]),
}


def zedsuite(task: str, sequences: Sequences, automaton: Automaton | None = None) -> dict:
    python = peer_python("zedsuite", ["zedsuite==0.0.7"], "3.9")
    with TemporaryDirectory() as folder:
        sequences_path, automaton_path = Path(folder, "sequences.npy"), Path(folder, "automaton.txt")
        np.save(sequences_path, sequences.symbols.reshape(-1, LENGTH))
        if automaton:
            automaton_path.write_text(_zedsuite_text(automaton))
        return run_peer(python, "zedsuite_automata.py", task, sequences_path, automaton_path)


def _zedsuite_text(automaton: Automaton) -> str:
    lines = []
    for name, matrix in (("PITILDE", automaton.probabilities), ("CONNX", automaton.transitions)):
        rows = [" ".join(map(str, row)) + " " for row in matrix.tolist()]
        lines += [f"%{name}: size({automaton.states})", f"#{name}", *rows]
    return "\n".join(lines) + "\n\n"


def likelihood(name: str, count: int) -> Result:
    automaton = LIKELIHOOD_SOURCES[name]
    sequences = automaton.sample(count, LENGTH, seed=0)
    peer = zedsuite("likelihood", sequences, automaton)
    np.testing.assert_allclose(automaton.log_likelihood(sequences), peer["answer"], atol=1e-3)
    ours = cpu_seconds(lambda: automaton.log_likelihood(sequences))
    return Result(f"Likelihood, {name}", f"{count:,} × {LENGTH}", ours, peer["seconds"], "zedsuite", goal=20)


def inference(name: str, count: int) -> Iterator[Result]:
    source = INFERENCE_SOURCES[name]
    sequences, size = source.sample(count, LENGTH, seed=0), f"{count:,} × {LENGTH}"
    peer = zedsuite("infer", sequences)
    ours = cpu_seconds(lambda: infer(sequences, source.alphabet_size, seed=0), repeats=3)
    yield Result(f"GenESeSS, {name}", size, ours, peer["seconds"], "zedsuite", goal=10)

    transitions, rounded = map(np.array, peer["answer"])
    theirs = Automaton(transitions, rounded / rounded.sum(axis=1, keepdims=True))
    held_out = source.sample(USUAL, LENGTH, seed=1)
    our_bits = infer(sequences, source.alphabet_size, seed=0).log_likelihood(held_out).mean()
    their_bits = theirs.log_likelihood(held_out).mean()
    yield Result(
        f"GenESeSS, {name}: held-out bits for 10,000 symbols",
        size,
        our_bits * 1e4,
        their_bits * 1e4,
        "zedsuite",
        limit=(their_bits + TIE_BITS) * 1e4,
        unit="bits",
    )


def measure(quick: bool) -> Iterator[Result]:
    for name in LIKELIHOOD_SOURCES:
        yield likelihood(name, USUAL)
    for name in INFERENCE_SOURCES:
        yield from inference(name, USUAL)
    for count in () if quick else (USUAL // 10, USUAL * 10):
        yield likelihood("7 states", count)
        yield from inference("first-order chain", count)


if __name__ == "__main__":
    report(measure)
