"""Rows of level numbers, and sets of levels as bitsets."""

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from swathe.kernels.bits import count_bits, lowest_bit
from swathe.kernels.jit import inline
from swathe.kernels.streams import draw

FREE = -1
NO, YES, UNKNOWN = 0, 1, 2  # Whether some levels can be part of a valid row.
Ints = NDArray[np.int64]
Words = NDArray[np.uint64]
Row = NDArray[np.int16]
Rows = NDArray[np.int16]


def to_words(flags: NDArray[np.bool_]) -> Words:
    """The last axis as a bitset."""
    padded = np.zeros((*flags.shape[:-1], -(-flags.shape[-1] // 64) * 64), bool)
    padded[..., : flags.shape[-1]] = flags
    return np.packbits(padded, axis=-1, bitorder="little").view("<u8").astype(uint64).ravel()


@inline
def has(bits: Words, first_word: int, level: int) -> bool:
    return bool(bits[first_word + (level >> 6)] >> uint64(level & 63) & uint64(1))


@inline
def bit(level: int) -> uint64:
    return uint64(1) << uint64(level & 63)


@inline
def next_level(bits: Words, first_word: int, words: int, start: int) -> int:
    """The lowest level in the set that is at least `start`, or -1."""
    skipped = bit(start) - uint64(1)
    for word in range(start >> 6, words):
        rest = bits[first_word + word] & ~skipped
        if rest:
            level: int = 64 * word + lowest_bit(rest)
            return level
        skipped = uint64(0)
    return -1


@inline
def count_levels(bits: Words, first_word: int, words: int) -> int:
    total = 0
    for word in range(first_word, first_word + words):
        total += count_bits(bits[word])
    return total


@inline
def random_level(bits: Words, first_word: int, words: int, random: Words) -> int:
    level: int = next_level(bits, first_word, words, 0)
    for _ in range(draw(random, count_levels(bits, first_word, words))):
        level = next_level(bits, first_word, words, level + 1)
    return level
