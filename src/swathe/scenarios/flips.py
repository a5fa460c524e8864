"""Short rules for where another level beats the one that is best overall."""

from collections.abc import Iterator

import numpy as np
from scipy.special import stdtr

from swathe.space.expressions import Columns
from swathe.space.region import Space
from swathe.surrogates.features import Floats
from swathe.surrogates.gaps import Box, Comparison, in_boxes
from swathe.surrogates.rules import short_number

MAX_CONDITIONS, MAX_CUTS, MAX_SETTINGS = 1200, 40, 20_000
SECOND_CONDITION = 1.15  # The factor by which it must raise the gain.
FALSE_ALARM = 0.02
MAX_RULES = 2
BORROWED = 2  # The degrees of freedom for which the noise over all settings counts in that at one.


def flips(space: Space, columns: Columns, gains: Floats, noise: Floats | None, rivals: int) -> Iterator[Box]:
    """Boxes of one or two conditions in which switching gains the most, and more than chance could in so many tried.

    `gains` has a mean for each setting. `noise` has their variances if the settings are all that there are.
    """
    columns = {name: values[:MAX_SETTINGS] for name, values in columns.items()}
    if not (conditions := list(_conditions(space, columns))):
        return
    flags = np.array([in_boxes([[condition]], columns) for condition in conditions], np.float32)
    gains, waiting = gains[:MAX_SETTINGS], np.ones(flags.shape[1], bool)
    for _ in range(MAX_RULES):
        totals = (flags * (gains * waiting).astype(np.float32)) @ flags.T
        single, pair = int(totals.diagonal().argmax()), np.unravel_index(totals.argmax(), totals.shape)
        chosen = sorted(map(int, pair)) if totals[pair] > SECOND_CONDITION * totals[single, single] else [single]
        inside = flags[chosen].all(axis=0) & waiting
        tried = rivals * len(conditions) ** len(chosen) / len(chosen)
        if _chance(gains[inside], None if noise is None else noise[:MAX_SETTINGS][inside]) * tried > FALSE_ALARM:
            return
        yield [conditions[number] for number in dict.fromkeys(chosen)]
        waiting &= ~inside


def moderated_variances(squares: np.ndarray, counts: np.ndarray) -> Floats:
    """Of each setting's mean, from its sum of squares. A few replicates can agree by chance, and seem free of noise."""
    pooled = squares.sum() / (counts - 1).sum()
    return (squares + BORROWED * pooled) / (counts - 1 + BORROWED) / counts


def _chance(gains: Floats, noise: Floats | None) -> float:
    if len(gains) < (1 if noise is not None else 5) or gains.mean() <= 0:
        return 1
    variance = gains.var(ddof=1) if noise is None else noise.mean()
    with np.errstate(divide="ignore"):
        t = gains.mean() / np.sqrt(variance / len(gains))
    return float(stdtr(len(gains) - 1 if noise is None else BORROWED + len(gains), -t))


def _conditions(space: Space, columns: Columns) -> Iterator[Comparison]:
    most = int(np.clip(MAX_CONDITIONS // (2 * len(columns) or 1), 4, MAX_CUTS))
    for name, values in columns.items():
        if space.parameters[name].kind == "number":
            distinct = np.unique(values).astype(float)
            for place in np.unique(np.arange(1, most) * len(distinct) // most):
                for sign in ("<=", ">") if place else ():
                    yield Comparison(name, sign, short_number(distinct[place - 1 : place + 1]))
        elif len(levels := list(dict.fromkeys(values.tolist()))) > 1:
            signs = ("==", "!=")[: 1 + (len(levels) > 2)]
            yield from (Comparison(name, sign, level) for level in levels[:most] for sign in signs)
