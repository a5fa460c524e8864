"""Heatbugs, compiled. docs/heatbugs.md states the rules, and tests/heatbugs_oracle.py spells them out plainly.

While bugs act, a cell's sign says whether it is occupied, so one look gives both heat and room. Sets of neighbours are
8-bit masks, and a bug decides without branching.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from swathe.kernels.bits import choose, count_bits
from swathe.kernels.jit import inline, kernel
from swathe.kernels.streams import below, substream, word
from swathe.kernels.vectors import extreme_bits, load, sign_bits, store
from swathe.models.heatbugs.diffusion import diffuse
from swathe.models.heatbugs.grid import SIDE, STAY, STRIDE, Grid, cold_grid, neighbours, step

PLACES, IDEALS, HEATS, TURNS, MOVES = range(5)  # The random streams.
OCCUPIED = np.uint32(1 << 31)
BUG = np.dtype([("cell", "u4"), ("ideal", "f4"), ("heat", "f4"), ("padding", "f4")])
DRAW = np.dtype([("wander", "u4"), ("tie", "u2"), ("free", "u2")])  # One word a bug and tick.
Records = NDArray[Any]

_NTH_BIT = np.array([([bit for bit in range(8) if mask >> bit & 1] + [STAY] * 8)[:8] for mask in range(256)], np.uint8)


class Parameters(NamedTuple):
    bug_count: int
    min_ideal_temp: int
    max_ideal_temp: int
    min_output_heat: int
    max_output_heat: int
    evaporation_rate: float
    diffusion_rate: float
    random_move_chance: float
    ticks: int


def run(params: Mapping[str, Any], seed: int) -> dict[str, Any]:
    series = unhappiness(Parameters(*(params[name] for name in Parameters._fields)), uint64(seed), cold_grid())
    final = series[-params["window"] :]
    return {
        "avg_all": series.mean(),
        "avg_final": final.mean(),
        "std_final": final.std(),
        "min_final": final.min(),
        "max_final": final.max(),
        "unhappiness": series,
    }


@kernel
def unhappiness(parameters: Parameters, seed: uint64, grid: Grid) -> NDArray[np.float64]:
    """The bugs' mean unhappiness in each tick. `grid` is left with the last temperatures."""
    count = parameters.bug_count
    bugs = np.empty(count, BUG)
    _hatch(bugs, parameters, seed, np.arange(SIDE * SIDE))
    keep = np.float32((1 - parameters.diffusion_rate) * (1 - parameters.evaporation_rate))
    share = np.float32(parameters.diffusion_rate / 8 * (1 - parameters.evaporation_rate))
    wander_below = uint64(parameters.random_move_chance / 100 * 2.0**32)

    turn_words, move_words = np.empty((count + 1) // 2, uint64), np.empty(count, uint64)
    turns, draws = turn_words.view(np.uint32), move_words.view(DRAW)
    signs, whole_bugs = grid.view(np.uint32), bugs.view(np.float32)
    series = np.empty(parameters.ticks)
    for tick in range(parameters.ticks):
        diffuse(grid, keep, share)
        _fill(turn_words, substream(seed, TURNS), tick)
        _fill(move_words, substream(seed, MOVES), tick)
        for n in range(count):
            signs[bugs[n].cell] |= OCCUPIED
            _swap(whole_bugs, n, below(uint64(turns[n]) << uint64(32), n + 1))
        total = 0.0
        for n in range(count):
            total += _act(bugs[n], grid, draws[n], wander_below)
        for n in range(count):
            signs[bugs[n].cell] &= ~OCCUPIED
        series[tick] = total / count
    return series


@inline
def _act(bug: Any, grid: Grid, draw: Any, wander_below: uint64) -> np.float32:
    """Move one bug and emit its heat. Returns its unhappiness before that."""
    cell = uint64(bug.cell)
    here = abs(grid[cell])
    lack = bug.ideal - here
    around = neighbours(grid, cell)
    taken = sign_bits(around)
    best = _pick(extreme_bits(around, here, lack), draw.tie)
    # A random neighbour, or a random free one if that is taken, is just a random free one.
    diverted = (draw.wander < wander_below) | ((taken >> best) & uint64(1) != 0)
    direction = choose(diverted, _pick(taken ^ uint64(255), draw.free), best)
    target = step(cell, choose(lack == 0, uint64(STAY), direction))
    grid[cell] = here
    grid[target] = -(grid[target] + bug.heat)
    bug.cell = target
    return np.float32(abs(lack))


@inline
def _pick(directions: uint64, draw: np.uint16) -> uint64:
    """One of a set of directions, each as likely; STAY if the set is empty."""
    return uint64(_NTH_BIT[directions, uint64(count_bits(directions)) * uint64(draw) >> uint64(16)])


@inline
def _hatch(bugs: Records, parameters: Parameters, seed: uint64, places: NDArray[np.int64]) -> None:
    for n in range(len(bugs)):
        chosen = n + below(word(substream(seed, PLACES), n), len(places) - n)
        place, places[chosen] = places[chosen], places[n]
        bugs[n].cell = place // SIDE * STRIDE + place % SIDE
        bugs[n].ideal = _between(parameters.min_ideal_temp, parameters.max_ideal_temp, word(substream(seed, IDEALS), n))
        bugs[n].heat = _between(parameters.min_output_heat, parameters.max_output_heat, word(substream(seed, HEATS), n))


@inline
def _between(start: int, stop: int, bits: uint64) -> int:
    """A whole number from `start` towards `stop`, which it reaches only if the two are equal."""
    distance: int = below(bits, abs(stop - start))
    return start + distance if start < stop else start - distance


@inline
def _fill(words: NDArray[uint64], stream: uint64, tick: int) -> None:
    for n in range(len(words)):
        words[n] = word(stream, tick * len(words) + n)


@inline
def _swap(whole_bugs: Grid, first: int, second: int) -> None:
    held = load(whole_bugs, 4 * first, 4)
    store(whole_bugs, 4 * first, load(whole_bugs, 4 * second, 4))
    store(whole_bugs, 4 * second, held)
