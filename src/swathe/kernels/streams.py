"""Counter-based random numbers for kernels: word i of a stream is SplitMix64's i-th output (Steele et al., 2014).

Any word can be had without the ones before it, so loops over words vectorise and give the same on every machine.
"""

import numpy as np
from numpy.typing import NDArray

from swathe.kernels.jit import inline

GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


@inline
def mix(z: np.uint64) -> np.uint64:
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inline
def word(stream: np.uint64, index: int) -> np.uint64:
    """The 64 random bits at `index` of a stream."""
    bits: np.uint64 = mix(stream + np.uint64(index) * GOLDEN_GAMMA)
    return bits


@inline
def substream(seed: int, purpose: int) -> np.uint64:
    """An unrelated stream for each seed and purpose."""
    stream: np.uint64 = word(mix(np.uint64(seed)), purpose + 1)
    return stream


@inline
def below(bits: np.uint64, count: int) -> int:
    """A uniform whole number in 0..count-1 from the upper half of a word."""
    return np.int64(((bits >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32))  # type: ignore[return-value]


@inline
def draw(state: NDArray[np.uint64], count: int) -> int:
    """The next uniform whole number in 0..count-1 from a stream that is read in sequence; `state` has one entry."""
    state[0] += GOLDEN_GAMMA
    number: int = below(mix(state[0]), count)
    return number
