"""Which parameters, and which combinations of them, the data leave open."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.linalg import eigh
from scipy.special import ndtri

from swathe.space.region import Space
from swathe.surrogates.features import Floats, is_named
from swathe.surrogates.results import Row

UNMOVED = 0.12  # The distance between the prior and the posterior of a parameter that the data have not touched.
OPEN, LINKED = 0.25, 0.8  # The fraction of its prior variance that an open direction keeps, and a telling correlation.
BINS = 10


def undetermined(space: Space, quantiles: Floats, prior: Floats) -> Iterator[Row]:
    """Both arrays have draws of the parameters' quantiles. `kept` is a fraction of the prior's deviation."""
    samples = [pd.DataFrame(space.at_quantiles(part)) for part in (quantiles, prior)]
    for column, name in enumerate(space.names):
        if samples[1][name].nunique() > 1 and _distance(samples[0][name], samples[1][name]) < UNMOVED:
            yield {"parameters": name, "how": "untouched", "kept": quantiles[:, column].std() / prior[:, column].std()}
    ordered = [
        n for n, p in enumerate(space.parameters.values()) if not is_named(p) and samples[1].iloc[:, n].nunique() > 1
    ]
    if len(ordered) > 1:
        after, before = (np.cov(ndtri(part[:, ordered].clip(1e-9, 1 - 1e-9)).T) for part in (quantiles, prior))
        yield from _trade_offs([space.names[n] for n in ordered], after, before)


def _distance(after: pd.Series, before: pd.Series) -> float:
    """In total variation."""
    if before.nunique() > 2 * BINS and pd.api.types.is_numeric_dtype(before):
        edges = before.quantile(np.arange(1, BINS) / BINS)
        after, before = (pd.Series(np.searchsorted(edges, part)) for part in (after, before))
    return float(
        after.value_counts(normalize=True).sub(before.value_counts(normalize=True), fill_value=0).abs().sum() / 2
    )


def _trade_offs(names: list[str], after: Floats, before: Floats) -> Iterator[Row]:
    """Groups of parameters that are each known well given the others, and poorly alone."""
    explained = 1 - 1 / (np.linalg.inv(after).diagonal() * after.diagonal())
    by_prior = 1 - 1 / (np.linalg.inv(before).diagonal() * before.diagonal())
    waiting = set(np.flatnonzero((1 - explained) < (1 - LINKED**2) * (1 - by_prior)).tolist())
    precision = np.linalg.inv(after)
    partial = precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    while waiting:
        group = [min(waiting)]
        for member in group:
            group += [n for n in sorted(waiting) if n not in group and abs(partial[member, n]) > 0.5]
        waiting -= set(group)
        variance_ratios = eigh(after[np.ix_(group, group)], before[np.ix_(group, group)])[0]
        if len(group) > 1 and variance_ratios[-1] > OPEN:
            how = "together" if len(group) == 2 and partial[group[0], group[1]] < 0 else "against each other"
            members = ", ".join(names[n] for n in sorted(group))
            yield {
                "parameters": members,
                "how": how if len(group) == 2 else "jointly",
                "kept": np.sqrt(variance_ratios[-1]),
            }
