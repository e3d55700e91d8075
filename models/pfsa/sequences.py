"""Many sequences of symbols in two flat arrays, and the same sequences cut into words."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zcor.models.compiled import Ints, kernel
from zcor.models.errors import InputError

Bytes = NDArray[np.uint8]

MAX_ALPHABET = 255  # A symbol is a byte, and one value is kept for the blank that pads a word.


class Sequences(NamedTuple):
    """Sequence i is `symbols[offsets[i]:offsets[i + 1]]`."""

    offsets: Ints
    symbols: Bytes

    @classmethod
    def of(cls, sequences: Iterable[ArrayLike]) -> "Sequences":
        rows = [np.asarray(sequence, np.int64) for sequence in sequences]
        symbols = np.concatenate([np.empty(0, np.int64), *rows])
        offsets = np.cumsum([0, *map(len, rows)])
        return cls(offsets, symbols).checked(MAX_ALPHABET)

    def checked(self, alphabet_size: int) -> "Sequences":
        """These sequences in the form that kernels, which check no bounds, may rely on."""
        offsets, symbols = self
        if not 1 <= alphabet_size <= MAX_ALPHABET:
            raise InputError(f"An alphabet has 1 to {MAX_ALPHABET} symbols, not {alphabet_size}.")
        if not len(offsets) or offsets[0] < 0 or offsets[-1] > len(symbols) or (np.diff(offsets) < 0).any():
            raise InputError("The offsets of sequences must ascend and lie within the symbols.")
        if len(symbols) and not 0 <= symbols.min() <= symbols.max() < alphabet_size:
            raise InputError(f"Every symbol must lie between 0 and {alphabet_size - 1}.")
        return Sequences(np.require(offsets, np.int64, ["C", "W"]), np.require(symbols, np.uint8, ["C", "W"]))


class Words(NamedTuple):
    """Sequences read several symbols at a time: sequence i is `words[starts[i]:ends[i]]`."""

    starts: Ints
    ends: Ints
    words: Bytes  # Rows of `vocabulary(alphabet_size)`.

    @classmethod
    def of(cls, sequences: Sequences, alphabet_size: int) -> "Words":
        width = vocabulary(alphabet_size).shape[1]
        offsets = np.zeros_like(sequences.offsets)
        np.cumsum((np.diff(sequences.offsets) + width - 1) // width, out=offsets[1:])
        words = np.empty(offsets[-1], np.uint8)
        _pack(sequences.offsets, sequences.symbols, alphabet_size, width, words)
        return cls(offsets[:-1], offsets[1:], words)

    def select(self, chosen: Ints) -> "Words":
        return Words(self.starts[chosen], self.ends[chosen], self.words)


@cache
def vocabulary(alphabet_size: int) -> Ints:
    """The spelling of every word that fits a byte. The symbol `alphabet_size` is a blank."""
    base = alphabet_size + 1
    width = max(width for width in range(1, 9) if base**width <= 256)
    return np.indices((base,) * width).reshape(width, -1).T


@kernel
def _pack(offsets: Ints, symbols: Bytes, blank: int, width: int, words: Bytes) -> None:
    written = 0
    for sequence in range(len(offsets) - 1):
        start, end = offsets[sequence], offsets[sequence + 1]
        while start < end:
            word = 0
            for position in range(start, start + width):
                word = word * (blank + 1) + (symbols[np.uint64(position)] if position < end else blank)
            words[np.uint64(written)] = word
            written += 1
            start += width
