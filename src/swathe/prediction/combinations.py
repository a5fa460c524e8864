"""Combination frequency differences (Kuhn et al., as used by Olsen et al., 2023), which need no learner."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd

from swathe.prediction.options import digits_to_tell_apart
from swathe.prediction.targets import Target
from swathe.space.parameters import Values, as_text
from swathe.space.region import Space
from swathe.surrogates.features import Floats, is_named, with_last_shares
from swathe.surrogates.intervals import Z_95
from swathe.surrogates.results import Row
from swathe.surrogates.samples import Counts, Samples

BINS, MAX_NAMED_LEVELS = 5, 12
PARAMETERS_AT = {1: None, 2: 20, 3: 8}  # By t, how many of the most telling parameters are combined.
KEPT = 100  # For each outcome, class and t.
MIN_SUPPORT = 5


def binned(name: str, values: Values, named: bool) -> tuple[Counts, list[str]]:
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


def frequency_differences(space: Space, training: Samples, target: Target) -> Iterator[Row]:
    """A combination's share among a class's settings, less its share among the others, with a 95% interval.

    Combinations are ranked by the end of the interval nearest zero, so one seen in few settings cannot lead.
    """
    usable, labels = target.truth(training)
    usable[usable], labels = (known := labels < len(target.classes)), labels[known]
    target = replace(target, counts=tuple(np.bincount(labels, minlength=len(target.classes))))
    if np.count_nonzero(target.counts) < 2:
        return
    columns, axes = space.with_remainders(training.columns), with_last_shares(space)
    bins = [binned(name, columns[name][usable], is_named(p)) for name, p in axes.parameters.items()]
    strength = [np.nanmax(np.abs(_differences(_counts([one], labels, target), target)[0])) for one in bins]
    telling = np.argsort(strength, kind="stable")[::-1]
    for t, most in PARAMETERS_AT.items():
        if groups := [[bins[n] for n in group] for group in combinations(sorted(telling[:most]), t)]:
            counts = np.concatenate([_counts(group, labels, target) for group in groups])
            texts = [parts for group in groups for parts in product(*(texts for _, texts in group))]
            yield from _strongest(target, counts, texts)


def _counts(group: Sequence[tuple[Counts, list[str]]], labels: Counts, target: Target) -> Counts:
    """By combination and class."""
    shape = (*(len(texts) for _, texts in group), len(target.classes))
    cells = np.ravel_multi_index([*(codes for codes, _ in group), labels], shape)
    return np.bincount(cells, minlength=np.prod(shape)).reshape(-1, shape[-1])


def _differences(counts: Counts, target: Target) -> tuple[Floats, Floats]:
    """With the half-width of Agresti and Caffo's (2000) interval."""
    sizes = np.array(target.counts)
    sides = [(counts, sizes), (counts.sum(axis=1, keepdims=True) - counts, sizes.sum() - sizes)]
    variance = sum((hits + 1) * (size - hits + 1) / (size + 2.0) ** 3 for hits, size in sides)
    with np.errstate(invalid="ignore"):
        return sides[0][0] / sides[0][1] - sides[1][0] / sides[1][1], Z_95 * np.sqrt(variance)


def _strongest(target: Target, counts: Counts, texts: list[tuple[str, ...]]) -> Iterator[Row]:
    (differences, margins), support = _differences(counts, target), counts.sum(axis=1)
    for label in [1] if target.is_threshold else np.flatnonzero(target.counts):
        difference, margin = differences[:, label], margins[:, label]
        order = np.argsort(margin - np.abs(difference), kind="stable")
        for n in order[support[order] >= MIN_SUPPORT][:KEPT]:
            row: Row = {"outcome": target.name, "class": as_text(target.classes[label]), "t": len(texts[n])}
            row |= {"combination": " and ".join(texts[n]), "support": support[n], "in_class": counts[n, label]}
            low, high = max(-1, difference[n] - margin[n]), min(1, difference[n] + margin[n])
            yield row | {"difference": difference[n], "low": low, "high": high}
