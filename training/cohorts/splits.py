"""Splits by a seeded hash of the patient id, so that a patient's split depends on nothing else."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import Literal, NamedTuple

import numpy as np

from zcor.models.compiled import Bools, Floats, Ints

Part = Literal["development", "test", "all"]

TEST_SHARE = 0.25
THIRDS = 3
FOLDS = 4


class Split(NamedTuple):
    """Independent draws for each patient."""

    test: Bools
    third: Ints
    """The paper's three training splits."""
    fold: Ints
    """For cross-fitting."""
    phase: Floats
    """Uniform on [0, 1): where the patient's index dates fall."""
    draw: Floats
    """Uniform on [0, 1): which of them are sampled."""

    def within(self, part: Part) -> Bools:
        return {"development": ~self.test, "test": self.test, "all": np.ones_like(self.test)}[part]


def split_patients(ids: Sequence[str], seed: int) -> Split:
    size = 4 * len(Split._fields)
    digests = b"".join([blake2b(f"{seed}:{each}".encode(), digest_size=size).digest() for each in ids])
    test, third, fold, phase, draw = np.frombuffer(digests, "<u4").reshape(-1, len(Split._fields)).T / 2**32
    return Split(test < TEST_SHARE, (third * THIRDS).astype(int), (fold * FOLDS).astype(int), phase, draw)
