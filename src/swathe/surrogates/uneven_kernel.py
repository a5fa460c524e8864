"""The covariance of a response that is rougher, or noisier, in some parts of the space than in others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from swathe.surrogates.features import Floats
from swathe.surrogates.functions import CACHED_CELLS, Basis, KernelSum, in_blocks

LEVEL_VARIANCE = 4.0  # The prior's, of the constant that all settings share.
NAMED_GAP = 1.0  # The squared distance between two named levels. A range is 2 long.
MAX_SWING = 3.5  # Of the logarithm of a local deviation, about its usual value.


def squared_gaps(basis: Basis, places: Floats, others: Floats) -> Floats:
    return NAMED_GAP * (places != others) if basis.levels else np.square(places - others)


@dataclass(frozen=True)
class Bumps:
    """Smooth functions of the inputs, of which the local deviations are made."""

    centres: Floats
    width: float

    def __call__(self, inputs: Floats) -> Floats:
        heights = np.exp(cdist(inputs, self.centres, "sqeuclidean") / (-2 * self.width**2))
        return np.column_stack([heights, inputs.clip(-1, 1), np.ones(len(inputs))])


@dataclass(frozen=True)
class UnevenKernel:
    """The sum of a constant, a smooth part and a rough part.

    The smooth part is a product over the parameters of 1 - w + w exp(-gap^2 / 2 l^2), less its constant. Small shares w
    make it additive, and large ones a Gaussian kernel. The rough part is a Matern 5/2 kernel whose deviation varies
    from place to place, as does that of the noise.
    """

    bases: Sequence[Basis]
    smooth_scales: Floats
    shares: Floats
    smooth_variance: float
    rough_scales: Floats
    usual: Floats  # The logarithms of the deviations of the rough part and of the noise.
    bumps: Bumps
    swings: Floats  # By bump, what it adds to those two.

    def deviations(self, inputs: Floats) -> Floats:
        """A row for the rough part, and one for the noise."""
        return np.exp(self.usual + MAX_SWING * np.tanh(self.bumps(inputs) @ self.swings / MAX_SWING)).T

    def variances(self, inputs: Floats) -> Floats:
        return LEVEL_VARIANCE + self.smooth_variance + self.deviations(inputs)[0] ** 2

    def __call__(self, inputs: Floats, others: Floats) -> Floats:
        new, old = ([basis.places(part) for basis in self.bases] for part in (inputs, others))
        deviations, constant = [self.deviations(part)[0] for part in (inputs, others)], np.prod(1 - self.shares)

        def block(rows: np.ndarray) -> Floats:
            smooth = np.full((len(rows), len(others)), weight := self.smooth_variance / (1 - constant))
            squares = np.zeros(smooth.shape)
            for n, basis in enumerate(self.bases):
                gaps = squared_gaps(basis, new[n][rows, None], old[n])
                squares += gaps * self.rough_scales[n] ** -2
                gaps *= -0.5 / self.smooth_scales[n] ** 2
                gaps += np.log(self.shares[n])
                smooth *= np.add(np.exp(gaps, out=gaps), 1 - self.shares[n], out=gaps)
            smooth += KernelSum.matern(squares) * deviations[0][rows, None] * deviations[1]
            return smooth + (LEVEL_VARIANCE - weight * constant)

        return in_blocks(block, np.arange(len(inputs)), 1 + CACHED_CELLS // len(others))


@dataclass(frozen=True)
class UnevenSum:
    kernel: UnevenKernel
    centres: Floats
    weights: Floats

    def __call__(self, inputs: Floats) -> Floats:
        return in_blocks(lambda block: self.kernel(block, self.centres) @ self.weights, inputs, 512)[:, None]
