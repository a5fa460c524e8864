"""Combinations of the parameters' values, in which a difference may hide while the rest of the space has none."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations, product
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swathe.surrogates.features import Floats
from swathe.verification.outputs.words import shown

Flags = NDArray[np.bool_]
FEW_LEVELS, MAX_NAMED_LEVELS, MAX_STRENGTH = 10, 50, 4
SEARCHED_CELLS = 20_000_000  # Combinations times settings, in one step of the search.
MAX_ALIASES = 3


class Condition(NamedTuple):
    parameter: str
    text: str
    holds: Flags  # By setting.
    is_level: bool


class Region(NamedTuple):
    text: str  # Empty for the whole space.
    holds: Flags
    aliases: list[str]  # Other combinations that the same settings hold.


def conditions_of(settings: pd.DataFrame, parts: int) -> list[Condition]:
    """Each level, and for a number each side of its cuts into so many parts. `settings` are distinct."""
    conditions = []
    for name, column in settings.items():
        is_number, levels = pd.api.types.is_float_dtype(column), column.value_counts().index[:MAX_NAMED_LEVELS]
        if len(levels) > 1 and (not is_number or len(levels) <= FEW_LEVELS):
            conditions += [
                Condition(name, f"{name} = {shown(v)}", (column == v).to_numpy(), True) for v in sorted(levels)
            ]
        if is_number and len(levels) > 3:
            cuts = np.unique(np.quantile(column, np.arange(1, parts) / parts, method="lower"))
            for cut in sorted(levels)[1:-2] if len(levels) <= FEW_LEVELS else cuts[cuts < column.max()]:
                above = (column > cut).to_numpy()
                conditions.append(Condition(name, f"{name} <= {shown(cut)}", ~above, False))
                conditions.append(Condition(name, f"{name} > {shown(cut)}", above, False))
    return conditions


def with_exceptions(conditions: list[Condition]) -> list[Condition]:
    """Adds all levels but one, for each parameter that has more than two."""
    counts = Counter(each.parameter for each in conditions if each.is_level)
    return conditions + [
        Condition(name, f"{name} is not {text.removeprefix(f'{name} = ')}", ~holds, False)
        for name, text, holds, is_level in conditions
        if is_level and counts[name] > 2
    ]


def cells_of(conditions: list[Condition], strength: int, most: float) -> Flags | None:
    """By distinct combination and setting. None if there are more than `most`. Three or more take levels alone."""
    by_parameter: dict[str, list[NDArray[np.uint8]]] = {}
    for condition in (each for each in conditions if each.is_level or strength < 3):
        by_parameter.setdefault(condition.parameter, []).append(np.packbits(condition.holds))
    groups, count = [], 0
    for group in combinations(by_parameter.values(), strength):
        groups.append(group)
        if (count := count + prod(map(len, group))) > most:
            return None
    if not groups:
        return None
    cells = {np.bitwise_and.reduce(parts).tobytes(): None for group in groups for parts in product(*group)}
    packed = np.frombuffer(b"".join(cells), np.uint8).reshape(len(cells), -1)
    return np.unpackbits(packed[packed.any(axis=1)], axis=1, count=len(conditions[0].holds)).astype(bool)


def best_region(
    conditions: list[Condition], sums: Floats, sizes: Floats, squares: float, freedom: int
) -> tuple[Region, float]:
    """The combination in which one common shift explains the most of the settings' `sums`, and how much that is.

    `sizes` are the sums' variances for scores of variance 1, and `squares` is all there is to explain. Each further
    condition must gain more than the best of so many would by chance.
    """
    flags = np.array([each.holds for each in conditions], np.float32).reshape(len(conditions), len(sums))
    owners = pd.factorize(np.array([each.parameter for each in conditions], object))[0]

    def merit(gains: Floats, strength: int) -> Floats:
        charge = 2 * np.log(len(conditions) + 1) * strength - 2 * np.log(max(1, strength)) + 2 * bool(strength)
        return -freedom * np.log(np.maximum(1 - gains / (squares + 1e-300), 1e-6)) - charge

    beam: list[tuple[int, ...]] = [()]
    best, width = (
        (float(merit(sums.sum() ** 2 / sizes.sum(), 0)), beam),
        max(3, min(300, SEARCHED_CELLS // len(sums) // 8)),
    )
    for strength in range(1, min(MAX_STRENGTH, owners.max(initial=-1) + 1) + 1):
        inside = np.array([flags[list(cell)].prod(axis=0) for cell in beam])
        totals, counts = ((inside * part.astype(np.float32)) @ flags.T for part in (sums, sizes))
        merits = merit(totals.astype(float) ** 2 / (counts + 1e-9), strength).round(3)
        for row, cell in zip(merits, beam, strict=True):
            row[np.isin(owners, owners[list(cell)])] = -np.inf
        order = np.argsort(-merits, axis=None, kind="stable")[: 3 * width]
        grown = {tuple(sorted((*beam[n // len(flags)], n % len(flags)))): merits.flat[n] for n in order.tolist()}
        beam = [cell for cell, value in grown.items() if np.isfinite(value)][:width]
        if beam and grown[beam[0]] > best[0]:
            best = grown[beam[0]], [cell for cell in beam if grown[cell] >= grown[beam[0]] - 2e-3]
    return _region(conditions, best[1], len(sums)), best[0]


def _region(conditions: list[Condition], cells: list[tuple[int, ...]], settings: int) -> Region:
    def described() -> Iterator[tuple[str, Flags]]:
        for cell in cells:
            holds = np.logical_and.reduce([np.ones(settings, bool), *(conditions[n].holds for n in cell)])
            yield " and ".join(conditions[n].text for n in cell), holds

    (text, holds), *others = described()
    return Region(text, holds, [other for other, same in others if (same == holds).all()])
