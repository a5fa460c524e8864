"""Even points for averaging a surrogate. They serve as well as Sobol's, whose generator takes long to import."""

import numpy as np

from swathe.space.sampling import Quantiles

SIZES = (1021, 2039, 4093, 8191, 16381)  # Primes.
INTERACTION = 0.05  # How much less each further dimension of a projection counts.


def lattice(most: int, dimensions: int, blocks: int) -> Quantiles:
    """A rank-1 lattice built component by component, shifted and folded (Dick, Kuo and Sloan, 2013).

    Each of so many consecutive blocks of its points is even by itself too.
    """
    size, random = max(size for size in SIZES if size <= max(most, SIZES[0])), np.random.default_rng(0)
    steps, block = np.arange(size), size / blocks
    kernel = 1 + INTERACTION * 2 * np.pi**2 * ((steps / size) ** 2 - steps / size + 1 / 6)
    candidates = 1 + random.choice(size // 2, 96 + dimensions // 2, replace=dimensions > size // 2)
    factors = kernel[np.outer(candidates, steps) % size]
    # By the lag between two points, their part in the worst-case error of the whole, and in that of a block.
    weights, generators = 1 / size + (1 - steps / block).clip(0) / size, []
    for _ in range(dimensions):
        generators.append(candidates[best := (factors @ weights).argmin()])
        weights *= factors[best]
    # The quarter step puts a point in the middle of each slice of a dimension, which matters in long tails.
    places = (np.outer(steps, generators) + random.integers(size, size=dimensions)) % size + 0.25
    return 1 - np.abs(2 * places / size - 1)
