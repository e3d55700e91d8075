"""What a learner is asked to fit."""

from dataclasses import dataclass

import numpy as np

from zcor.models.compiled import Bools, Floats, Ints
from zcor.training.risk.examples import Examples


@dataclass(repr=False)
class Task:
    """A learner returns its layer, and its out-of-fold output for `rows`."""

    name: str
    inputs: list[str]
    examples: Examples
    rows: Ints
    """The rows of this stage's patients. The other arrays follow them."""
    case: Bools
    weight: Floats
    """Zero for a row that only needs an output."""
    offset: Floats
    """Log-odds that the layer adds to."""
    seed: int

    @property
    def fold(self) -> Ints:
        return self.examples.fold[self.rows]

    def matrix(self) -> Floats:
        matrix: Floats = self.examples.features[np.ix_(self.rows, self.examples.columns(self.inputs))]
        return matrix

    def loss(self, log_odds: Floats) -> float:
        return float(self.weight @ (np.logaddexp(0, log_odds) - self.case * log_odds))


def balanced(case: Bools, weight: Floats) -> Floats:
    """Weights with mean 1 among the cases and among the others, so that sampled cases count in full.

    This shifts every log-odds by one constant, which calibration takes out again.
    """
    weight = weight.copy()
    for side in (case, ~case):
        weight[side] *= np.count_nonzero(weight[side]) / max(weight[side].sum(), 1e-12)
    return weight
