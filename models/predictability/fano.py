"""The upper bound on predictability that Fano's inequality gives (Eq. 22)."""

from math import log, sqrt

from zcor.models.compiled import kernel

LN2 = log(2)


@kernel
def fano_bound(entropy: float, alphabet: int) -> float:
    """The p in [1/N, 1] at which H(p) + (1 - p) log2(N - 1) equals `entropy`, in bits, for N symbols."""
    if alphabet == 1 or entropy < 1e-12:
        return 1.0
    chance = 1 / alphabet
    gap = log(alphabet) - entropy * LN2
    if gap < 1e-12:
        return chance
    # The equation says that KL(p || chance) is `gap`. That is convex in p, so Newton's method descends
    # to the root from any point above it, which two lower bounds on KL provide.
    p = min(chance + min(sqrt(gap / 2), gap + sqrt(gap * (gap + 2 * chance))), 1 - 1e-15)
    change = slope = 1.0
    while change > 2e-4 * min(p - chance, 1 - p) + 1e-15:
        hit, miss = log(p * alphabet), log((1 - p) / (1 - chance))
        slope = hit - miss
        change = (p * hit + (1 - p) * miss - gap) / slope
        p -= change
    return p - change * change / (2 * slope * p * (1 - p))  # The next step, from the curvature alone.
