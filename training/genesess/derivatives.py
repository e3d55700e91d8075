"""Step one: what follows each short context, and the context that best pins down a state."""

import math
from functools import cache

import numpy as np

from zcor.models.compiled import Floats, Ints, kernel
from zcor.models.pfsa.sequences import Bytes

Context = tuple[int, ...]

MAX_CELLS = 70_000  # Of the deepest table: contexts of 15 binary or 9 ternary symbols.
MIN_OCCURRENCES = 20  # A derivative estimated from fewer is neither a hull vertex nor a state.
STANDARD_ERRORS = 3.0  # A difference smaller than this is taken for sampling noise.
DIRECTIONS = 32


class Derivative:
    """The distribution of the symbol after one context."""

    def __init__(self, counts: list[int]) -> None:
        self.counts = counts
        self.occurrences = sum(counts)
        self.shares = [(count + 0.5) / (self.occurrences + 0.5 * len(counts)) for count in counts]
        self.logs = [math.log(share) for share in self.shares]

    def resembles(self, other: "Derivative", epsilon: float) -> bool:
        """Line 12, except that a difference within the sampling error does not count either."""
        if min(self.occurrences, other.occurrences) < MIN_OCCURRENCES:
            return True
        noise = STANDARD_ERRORS**2 * (1 / self.occurrences + 1 / other.occurrences)
        for ours, theirs in zip(self.shares, other.shares, strict=True):
            mean = (ours + theirs) / 2
            if abs(ours - theirs) >= epsilon and (ours - theirs) ** 2 >= noise * mean * (1 - mean):
                return False
        return True


class Derivatives:
    """Counts of the symbol after every context of up to `depth` symbols. No context spans two sequences."""

    def __init__(self, starts: Ints, ends: Ints, symbols: Bytes, alphabet_size: int) -> None:
        self.alphabet_size = alphabet_size
        self.depth = max(1, int(math.log(MAX_CELLS, max(alphabet_size, 2))) - 1)
        # Contexts are ordered by length, then as numbers whose last digit is the latest symbol.
        self._first_rows = np.cumsum([0, *(alphabet_size**length for length in range(self.depth + 1))])
        self._counts = np.zeros((self._first_rows[-1], alphabet_size), np.int64)
        _count_longest(starts, ends, symbols, alphabet_size, self._first_rows, self._counts.reshape(-1))
        levels = np.split(self._counts, self._first_rows[1:-1])
        for length in reversed(range(self.depth)):
            levels[length] += levels[length + 1].reshape(alphabet_size, -1, alphabet_size).sum(axis=0)
        self._known: dict[Context, Derivative] = {}
        self._vertices: dict[int, Context] = {}

    def after(self, context: Context) -> Derivative:
        """What follows the last `depth` symbols of the context."""
        context = context[-self.depth :]
        if context not in self._known:
            row = 0
            for symbol in context:
                row = row * self.alphabet_size + symbol + 1
            self._known[context] = Derivative(self._counts[row].tolist())
        return self._known[context]

    def synchronising_context(self, epsilon: float) -> Context:
        """Lines 1 to 4: the most frequent context whose derivative is a vertex of the heap's convex hull."""
        longest = min(math.ceil(math.log(1 / epsilon, max(self.alphabet_size, 2))), self.depth)
        if longest not in self._vertices:
            heap = self._counts[: self._first_rows[longest + 1]]
            self._vertices[longest] = self._context(_most_frequent_vertex(heap))
        return self._vertices[longest]

    def _context(self, row: int) -> Context:
        context: Context = ()
        while row:
            row, symbol = divmod(row - 1, self.alphabet_size)
            context = (symbol, *context)
        return context


def _most_frequent_vertex(heap: Ints) -> int:
    """A vertex is the point that reaches furthest in some direction.

    Noise alone would push rare contexts outwards, so each reach is shortened by its sampling error, and a
    point counts only if it leads in a fair share of the directions, as a real corner does.
    """
    occurrences = heap.sum(axis=1)
    rows = np.flatnonzero(occurrences >= MIN_OCCURRENCES)
    if not len(rows):
        return 0
    points = (heap[rows] + 1) / (occurrences[rows, None] + heap.shape[1])
    directions = _directions(heap.shape[1])
    reach = points @ directions
    variance = abs(points @ directions**2 - reach**2) / occurrences[rows, None]
    leads = np.bincount((reach - STANDARD_ERRORS * np.sqrt(variance)).argmax(axis=0))
    vertices = rows[np.flatnonzero(4 * leads >= leads.max())]
    return int(vertices[occurrences[vertices].argmax()])


@cache
def _directions(alphabet_size: int) -> Floats:
    half = np.random.default_rng(0).standard_normal((alphabet_size, DIRECTIONS // 2))
    return np.hstack([half, -half])


@kernel
def _count_longest(
    starts: Ints, ends: Ints, symbols: Bytes, alphabet_size: int, first_rows: Ints, counts: Ints
) -> None:
    """Count each symbol under the longest context that its own sequence gives it."""
    depth = len(first_rows) - 2
    deepest = first_rows[depth] * alphabet_size
    oldest_digit = (first_rows[depth + 1] - first_rows[depth]) * alphabet_size
    for sequence in range(len(starts)):
        start, end = starts[sequence], ends[sequence]
        full = start + depth + 1 if start + depth < end else end
        cell = 0
        for position in range(start, full):
            cell = cell * alphabet_size + symbols[position]
            counts[first_rows[position - start] * alphabet_size + cell] += 1
        for position in range(full, end):
            change = symbols[np.uint64(position)] - symbols[np.uint64(position - depth - 1)] * oldest_digit
            cell = cell * alphabet_size + change
            counts[np.uint64(deepest + cell)] += 1
