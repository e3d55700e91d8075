"""GenESeSS (Algorithm 1): an automaton's states, transitions and probabilities, inferred from sequences."""

from zcor.training.genesess.inference import infer
from zcor.training.genesess.probabilities import refit

__all__ = ["infer", "refit"]
