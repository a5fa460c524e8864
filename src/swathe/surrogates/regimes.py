"""Whether the runs at one setting fall into two groups, such as extinction and outbreak, with the mean between."""

from functools import cache

import numpy as np
from scipy.special import bdtrc

from swathe.space.region import Space
from swathe.surrogates.encoder import Encoder
from swathe.surrogates.features import Floats
from swathe.surrogates.gaps import shown_setting
from swathe.surrogates.magnitudes import Units
from swathe.surrogates.results import Row
from swathe.surrogates.samples import Samples

COLUMNS = "share lower upper upper_share example"
MAX_SETTINGS, MAX_RUNS, POOLED_RUNS = 2000, 200, 8
NULL_DRAWS = 4000
CUTS = (0.01, 0.001)  # Of a setting's p-value.
FALSE_ALARM = 0.002


def two_regimes(space: Space, samples: Samples, value: str) -> Row | None:
    """The least share of the settings that have two, and the clearest of them. It takes replicates.

    A setting counts if its runs split more cleanly than uniform ones would, the least favourable case with one mode.
    Where there are only two or three, those of its nearest neighbours join them.
    """
    samples = samples.take(samples.counts(value) > 1).at_most(MAX_SETTINGS)
    usable, random = np.isfinite(samples.values[value]), np.random.default_rng(0)
    units = Units.of(samples.values[value])
    values, setting = units.standard(samples.values[value][usable]), samples.setting[usable]
    if len(distinct := np.unique(values)) < 3:  # The mean of a flag is a share, and claims to be no run.
        return None
    values = values + np.diff(distinct).min() * (random.random(len(values)) - 0.5)  # Whole numbers are no regimes.
    runs = [part[:MAX_RUNS] for part in np.split(values, np.searchsorted(setting, range(1, len(samples))))]
    pools = _pools(space, samples, runs)
    chances, sides = np.ones(len(runs)), {}
    for size in {len(pool) for pool in pools if len(pool) >= 4}:
        numbers = [number for number, pool in enumerate(pools) if len(pool) == size]
        ordered = np.sort([pools[number] for number in numbers], axis=1)
        clarity, cuts = _cleanest_split(ordered)
        tails = (NULL_DRAWS + 1 - np.searchsorted(_null_clarity(size), clarity)) / (NULL_DRAWS + 1)
        for number, row, cut, tail in zip(numbers, ordered, cuts, tails, strict=True):
            if tail <= CUTS[0] and np.ptp(runs[number]) > (row[cut:].mean() - row[:cut].mean()) / 2:
                chances[number], sides[number] = tail, (row[:cut], row[cut:])
    counts = [(chances <= cut).sum() for cut in CUTS]
    if not sides or min(bdtrc(np.subtract(counts, 1), len(runs), CUTS)) > max(FALSE_ALARM, 0.011 * (len(runs) <= 10)):
        return None
    widest = max(
        sides,
        key=lambda n: (
            (np.median(sides[n][1]) - np.median(sides[n][0])) * (chances[n] <= np.median(chances[list(sides)]))
        ),
    )
    lower, upper = sides[widest]
    # The runs themselves, without the noise that was added to them.
    levels = units.restored(distinct[np.abs(distinct[:, None] - [np.median(lower), np.median(upper)]).argmin(axis=0)])
    return {
        "share": max(counts[0] / len(runs) - CUTS[0], 1 / len(runs)),
        "lower": levels[0],
        "upper": levels[1],
        "upper_share": len(upper) / (len(lower) + len(upper)),
        "example": shown_setting(samples.columns, widest),
    }


def _pools(space: Space, samples: Samples, runs: list[Floats]) -> list[Floats]:
    if min(map(len, runs)) >= 4:
        return runs
    inputs = Encoder.of(space, samples.columns)(samples.columns)
    squares = (inputs**2).sum(axis=1)
    nearest = (squares - 2 * inputs @ inputs.T).argsort(axis=1)[:, :POOLED_RUNS]
    return [
        replicates if len(replicates) >= 4 else np.concatenate([runs[other] for other in others])[:POOLED_RUNS]
        for replicates, others in zip(runs, nearest, strict=True)
    ]


def _cleanest_split(ordered: Floats) -> tuple[Floats, np.ndarray]:
    """For each row of sorted values, the largest share of its variance between two sides, and the lower's size."""
    size, centred = ordered.shape[1], ordered - ordered.mean(axis=1, keepdims=True)
    cuts = np.arange(least := max(2, size // 20), size - least + 1)
    between = centred.cumsum(axis=1)[:, cuts - 1] ** 2 * size / (cuts * (size - cuts))
    return between.max(axis=1) / ((centred**2).sum(axis=1) + 1e-300), cuts[between.argmax(axis=1)]


@cache
def _null_clarity(size: int) -> Floats:
    return np.sort(_cleanest_split(np.sort(np.random.default_rng(size).random((NULL_DRAWS, size))))[0])
