"""Combination frequency differences (Kuhn et al., as used by Olsen et al., 2023), which need no learner."""

from collections.abc import Sequence
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swathe.prediction.measures import Z_95
from swathe.prediction.options import digits_to_tell_apart
from swathe.prediction.targets import Target
from swathe.space.parameters import Values, as_text
from swathe.space.region import Space
from swathe.surrogates.features import is_named
from swathe.surrogates.samples import Samples

BINS, MAX_NAMED_LEVELS = 5, 12
PARAMETERS_AT = {1: None, 2: 20, 3: 8}  # By t, how many of the most telling parameters are combined.
KEPT = 100  # For each outcome, class and t.
MIN_SUPPORT = 5
COLUMNS = ["outcome", "class", "t", "combination", "difference", "low", "high", "support", "in_class"]


def binned(name: str, values: Values, named: bool) -> tuple[NDArray[np.int64], list[str]]:
    """Each row's bin, and the bins in words. Many levels share bins of about equally many rows."""
    if named:
        codes, levels = pd.factorize(values)
        common = np.argsort(-np.bincount(codes), kind="stable")
        texts = [f"{name} = {as_text(levels[code])}" for code in common[:MAX_NAMED_LEVELS]] + [f"{name} = any other"]
        return np.argsort(common)[codes].clip(max=MAX_NAMED_LEVELS), texts[: len(levels)]
    tops = np.unique(values)
    if len(tops) > BINS + 1:
        tops = np.unique(np.quantile(values, np.arange(1, BINS + 1) / BINS, method="lower"))
    codes = np.searchsorted(tops, values)
    ends = [(values[codes == code].min().item(), top) for code, top in enumerate(tops.tolist())]
    digits = max(4, 1 + digits_to_tell_apart([ends[0][0], *tops.tolist()], 1))
    texts = [
        f"{name} = {as_text(low)}" if low == top else f"{name} in {low:.{digits}g}..{top:.{digits}g}"
        for low, top in ends
    ]
    return codes, texts


def frequency_differences(space: Space, training: Samples, targets: Sequence[Target]) -> pd.DataFrame:
    """A combination's share among a class's settings, less its share among the others, with a 95% interval.

    Combinations are ranked by the end of the interval nearest zero, so one seen in few settings cannot lead.
    """
    bins = [binned(name, training.columns[name], is_named(p)) for name, p in space.parameters.items()]
    tables = []
    for target in targets:
        usable, labels = target.truth(training)
        own = [(codes[usable], texts) for codes, texts in bins]
        singles = [_counts([one], labels, len(target.classes)) for one in own]
        strength = [np.nanmax(np.abs(_differences(counts)[0])) for counts in singles]
        telling = np.argsort(strength, kind="stable")[::-1]
        for t, most in PARAMETERS_AT.items():
            if groups := [[own[n] for n in group] for group in combinations(sorted(telling[:most]), t)]:
                counts = np.concatenate([_counts(group, labels, len(target.classes)) for group in groups])
                texts = [parts for group in groups for parts in product(*(texts for _, texts in group))]
                tables += _strongest(target, t, counts, texts)
    return pd.DataFrame(tables, columns=COLUMNS)


def _counts(
    group: Sequence[tuple[NDArray[np.int64], list[str]]], labels: NDArray[Any], classes: int
) -> NDArray[np.int64]:
    """By combination and class."""
    shape = (*(len(texts) for _, texts in group), classes)
    cells = np.ravel_multi_index([*(codes for codes, _ in group), labels], shape)
    return np.bincount(cells, minlength=np.prod(shape)).reshape(-1, classes)


def _differences(
    counts: NDArray[np.int64], sizes: NDArray[np.int64] | None = None
) -> tuple[NDArray[Any], NDArray[Any]]:
    """With the half-width of Agresti and Caffo's (2000) interval."""
    sizes = counts.sum(axis=0) if sizes is None else sizes
    sides = [(counts, sizes), (counts.sum(axis=1, keepdims=True) - counts, sizes.sum() - sizes)]
    variance = sum((hits + 1) * (size - hits + 1) / (size + 2.0) ** 3 for hits, size in sides)
    with np.errstate(invalid="ignore"):
        return sides[0][0] / sides[0][1] - sides[1][0] / sides[1][1], Z_95 * np.sqrt(variance)


def _strongest(
    target: Target, t: int, counts: NDArray[np.int64], texts: list[tuple[str, ...]]
) -> list[tuple[Any, ...]]:
    differences, margins = _differences(counts, np.array(target.counts))
    support, rows = counts.sum(axis=1), []
    for label in [1] if target.is_threshold else np.flatnonzero(target.counts):
        difference, margin = differences[:, label], margins[:, label]
        order = np.argsort(margin - np.abs(difference), kind="stable")
        for n in order[support[order] >= MIN_SUPPORT][:KEPT]:
            ends = np.clip([difference[n] - margin[n], difference[n] + margin[n]], -1, 1)
            name = as_text(target.classes[label])
            rows.append(
                (target.name, name, t, " and ".join(texts[n]), difference[n], *ends, support[n], counts[n, label])
            )
    return rows
