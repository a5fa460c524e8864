"""How likely it is that independent draws leave a part of the space so empty. Probabilities are logarithms."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr, gammaln, log_ndtr

from swathe.surrogates.features import Floats

FALSE_ALARM = np.log(2e-4)  # For each kind of test.
STRAYS = 3  # So few runs, where twenty times as many are due, do not fill a gap.


def chance_of_correlation(pair: Floats, rows: int, draws: int) -> float:
    """That the first rows' rank correlation differs so much from the others', by Fisher's z. It needs few runs."""
    run, declared = (
        np.corrcoef(pd.DataFrame(part).rank(axis=1))[0, 1].clip(-0.9999, 0.9999) for part in np.hsplit(pair, [rows])
    )
    return float(np.log(2) + log_ndtr(-abs(np.arctanh(run) - np.arctanh(declared)) * np.sqrt(draws / 1.06)))


def overdispersion(counts: Floats, fractions: Floats) -> float:
    """Pearson's chi-squared for each degree of freedom, and at least 1."""
    counts, fractions = counts[fractions > 0], fractions[fractions > 0]
    expected = fractions / fractions.sum() * counts.sum()
    return max(1.0, float(((counts - expected) ** 2 / expected).sum()) / max(1, len(counts) - 1))


def ways(total: Any, chosen: Any) -> Any:
    return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)


def none_in(fraction: Any, draws: float) -> Any:
    return draws * np.log1p(-np.minimum(fraction, 1 - 1e-4))


def at_most(count: float, draws: int, fraction: float) -> float:
    chance = bdtr(min(count, draws), draws, min(fraction, 1 - 1e-4))
    return float(np.log(chance) if chance > 0 else none_in(fraction, draws - count))
