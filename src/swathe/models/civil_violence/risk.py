"""The perceived risk P(C/A) of the paper's equation 7, as a table made with arithmetic alone.

Processors disagree on the last bits of exp, and a run must not.
"""

import numpy as np
from numpy.typing import NDArray

from swathe.kernels.jit import inline

K_PRIME = 62.6716
POINTS, TOP = 2**15, 1.25  # From this ratio on, P is 1 to within 1e-17.
RATIOS = np.arange(POINTS + 2) * (TOP / POINTS)


def _risks() -> NDArray[np.float64]:
    """The chance that a Poisson count is at least 16."""
    term, low, high = np.ones(len(RATIOS)), np.ones(len(RATIOS)), np.zeros(len(RATIOS))
    for count in range(1, 200):
        term = term * (K_PRIME * RATIOS / count)
        low, high = (low + term, high) if count < 16 else (low, high + term)
    return high / (low + high)


RISKS = _risks()


def ratio_at(risks: NDArray[np.float64]) -> NDArray[np.float64]:
    """The ratio of officers to actives at which P reaches each value: 0 for none above 0, and infinity above 1."""
    return np.where(risks > 1, np.inf, np.interp(risks, np.maximum.accumulate(RISKS), RATIOS))


@inline
def risk(risks: NDArray[np.float64], ratio: float) -> float:
    position = min(ratio, TOP) * (POINTS / TOP)
    below = np.uint64(position)
    return float(risks[below] + (position - below) * (risks[below + np.uint64(1)] - risks[below]))
