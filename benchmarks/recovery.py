"""How closely GenESeSS recovers known automata, as the table of docs/automata.md."""

import numpy as np

from zcor.models.errors import InputError
from zcor.models.pfsa.automaton import Automaton
from zcor.training.genesess import infer

LENGTH = 104
COUNTS = (1_000, 10_000)
TRIALS = 50
CLOSE_BITS = 0.005

NAMED = {
    "Even process": Automaton([[0, 1], [0, 0]], [[0.5, 0.5], [0, 1]]),
    "Parity, which never synchronises": Automaton([[0, 1], [1, 0]], [[0.85, 0.15], [0.25, 0.75]]),
}


def random_automaton(states: range, seed: int) -> Automaton:
    random = np.random.default_rng(seed)
    count, symbols = random.choice(states), random.integers(2, 4)
    while True:
        try:
            return Automaton(
                random.integers(0, count, (count, symbols)), random.dirichlet([2] * symbols, count)
            )
        except InputError:  # Not strongly connected.
            continue


def summary(sources: list[Automaton], count: int) -> str:
    divergences = np.array(
        [
            source.divergence(infer(source.sample(count, LENGTH, seed), source.alphabet_size, seed))
            for seed, source in enumerate(sources)
        ]
    )
    return f"{(divergences < CLOSE_BITS).sum()} of {len(sources)} (worst {divergences.max():.4f})"


def main() -> None:
    families = {name: [source] * TRIALS for name, source in NAMED.items()} | {
        f"Random, {states[0]} to {states[-1]} states": [random_automaton(states, i) for i in range(TRIALS)]
        for states in (range(2, 5), range(5, 9))
    }
    print(f"| Source | {' | '.join(f'{count:,} sequences' for count in COUNTS)} |\n|---|---|---|")
    for name, sources in families.items():
        print(f"| {name} | {' | '.join(summary(sources, count) for count in COUNTS)} |")


if __name__ == "__main__":
    main()
