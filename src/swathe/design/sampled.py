"""Sobol, random, Latin hypercube and factorial designs. All rows are valid and distinct."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from swathe.design.kinds import MAX_ROWS, refuse_huge
from swathe.design.sobol_points import SobolPoints
from swathe.errors import SwatheError
from swathe.space.expressions import Columns
from swathe.space.keys import Keys, setting_keys
from swathe.space.region import Space
from swathe.space.sampling import Quantiles, random_quantiles, valid_blocks


def take(columns: Columns, rows: np.ndarray | slice) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def _joined(parts: Sequence[Columns]) -> Columns:
    return parts[0] if len(parts) == 1 else {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def first_of_each(keys: Keys, excluded: Keys) -> np.ndarray:
    """Which rows are neither excluded nor repeats."""
    index = pd.Index(keys)
    return ~index.duplicated() & ~index.isin(excluded)


def sequence(space: Space, kind: str, size: int, seed: int, excluded: Keys) -> Columns:
    """The first `size` new settings of a sequence, so a larger design begins with a smaller one.

    A small space may run out of settings; the design is then shorter.
    """
    dimensions, random = len(space.parameters), np.random.default_rng(seed)
    sobol = SobolPoints(dimensions, 48, random) if kind == "sobol" else None
    blocks = valid_blocks(space, sobol.draw if sobol else lambda n: random.random((n, dimensions)), seed)
    return _distinct(space, blocks, size, excluded)


def _distinct(space: Space, blocks: Iterator[Quantiles], size: int, excluded: Keys) -> Columns:
    parts: list[Columns] = []
    seen, count = excluded, 0
    while count < size:
        # Once repeats show, draw more at a time: a round that then finds nothing new means that nothing is left.
        batch, fresh, drawn = max(size - count, 12 * len(seen) if parts and count > size / 12 else 0, 256), [], 0
        while drawn < min(batch, MAX_ROWS):
            fresh.append(space.at_quantiles(block := next(blocks)))
            drawn += len(block)
        columns = {name: np.concatenate([part.pop(name) for part in fresh]) for name in space.parameters}
        keys = setting_keys(columns)
        new = np.flatnonzero(first_of_each(keys, seen))[: size - count]
        if not len(new) and parts:
            break
        parts.append(take(columns, new))
        seen, count = np.concatenate([seen, keys[new]]), count + len(new)
    return _joined(parts)


def latin(space: Space, size: int, seed: int, excluded: Keys) -> Columns:
    """One row in each of `size` equally likely slices of every parameter.

    Under constraints the slices are those of the valid region, each valid random point moves to the slices of its
    ranks (Stein, 1987), and the few that this would make invalid stay where they were.
    """
    pool = random_quantiles(space, max(size, min(20 * size, 2**18)) if space.constraints else size, seed)
    points = pool[:size]
    moved = (points.argsort(axis=0).argsort(axis=0) + np.random.default_rng([seed, 2]).random(points.shape)) / size
    for group in space.groups:
        if group.constraints:
            columns = space.positions(group.names)
            for column in columns:
                moved[:, column] = np.sort(pool[:, column])[(moved[:, column] * len(pool)).astype(int)]
            broken = np.flatnonzero(~group.valid_at(moved[:, columns]))[:, None], columns
            moved[broken] = points[broken]
    design: Columns = space.at_quantiles(moved)
    keys = setting_keys(design)
    design = take(design, new := first_of_each(keys, excluded))
    if new.all():
        return design
    rest = sequence(space, "random", size - new.sum(), seed + 1, np.concatenate([excluded, keys]))
    return _joined([design, rest])


def factorial(space: Space) -> Columns:
    """Every valid setting."""
    groups = [_every_valid(group) for group in space.groups]
    sizes = [len(next(iter(group.values()))) for group in groups]
    refuse_huge(total := np.prod(sizes, dtype=float))
    columns: dict[str, np.ndarray] = {}
    later = int(total)
    for group, size in zip(groups, sizes, strict=True):
        later //= size
        columns |= {name: np.tile(np.repeat(v, later), int(total) // (later * size)) for name, v in group.items()}
    return {name: columns[name] for name in space.parameters}


def _every_valid(group: Space) -> Columns:
    columns: Columns = {}
    count = 1
    for name, parameter in group.discrete("a factorial design").items():
        if count * parameter.count > 20 * MAX_ROWS:
            raise SwatheError(f"the constraints on {', '.join(group.names)} link too many levels to list them all.")
        known, parts, step = group.part([*columns, name]), [], max(1, 2**20 // parameter.count)
        for start in range(0, count, step):
            rows = np.arange(start, min(count, start + step))
            wider = {**take(columns, rows.repeat(parameter.count)), name: np.tile(parameter.values, len(rows))}
            parts.append(take(wider, known.valid(wider)))
        columns = _joined(parts)
        count = len(columns[name])
    return columns
