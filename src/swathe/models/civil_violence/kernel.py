"""The days of the civil violence model, compiled. docs/civil-violence.md states the rules."""

from typing import NamedTuple

import numpy as np
from numpy import uint32, uint64
from numpy.typing import NDArray

from swathe.kernels.bits import choose
from swathe.kernels.jit import inline, kernel, routine
from swathe.kernels.prefetch import prefetch
from swathe.kernels.streams import below, draw, substream, word
from swathe.models.civil_violence.lattice import EMPTY, TAKEN, Ints, Lattice, cell_at, row_and_column, step, wrapped
from swathe.models.civil_violence.risk import risk
from swathe.models.civil_violence.sight import (
    ACTIVE,
    COMES,
    GOES,
    OFFICER,
    Sight,
    has_suspect,
    officers_and_actives,
    stamp,
)

Floats = NDArray[np.float64]
TURNS, EVENTS, PLACES, TRAITS = range(4)  # The random streams.
# An agent is one word: its cell, above that its daring in steps of 1/GRADES rounded up, and above that its kind.
CELL, GRADE_SHIFT, GRADES, TOP_GRADE = uint64(2**24 - 1), uint64(24), 48, 63
IS_ACTIVE, IS_DUE_OUT, IS_OFFICER = (uint64(kind << 30) for kind in (1, 2, 3))
ACTIVES, ARRESTS, IN_JAIL = range(3)
BATCH, AHEAD = 512, 8
SAMPLE_DAYS = 25


class Town(NamedTuple):
    lattice: Lattice
    sight: Sight
    agents: NDArray[uint32]  # The citizens, and then an entry for each turn that an officer has in a day.
    daring: Floats  # A citizen is active while officers / actives in sight is below this.
    officers: NDArray[uint32]  # Their cells.
    max_jail_term: int
    search_order: Ints
    active_at: NDArray[np.int32]  # By cell, the active citizen there, or -1.
    due_out: NDArray[np.int32]  # By day, a prisoner whose term ends then, or -1.
    also_due: NDArray[np.int32]  # By prisoner, the next whose term ends on the same day.
    arrests: Ints
    events: NDArray[uint64]
    today: Ints  # ACTIVES, ARRESTS and IN_JAIL.


@kernel
def traits(citizens: int, seed: uint64) -> Floats:
    """Each citizen's hardship and risk aversion."""
    drawn = np.empty((citizens, 2))
    for n in range(drawn.size):
        drawn[n >> 1, n & 1] = ((word(substream(seed, TRAITS), n) >> uint64(12)) + 0.5) / 2.0**52
    return drawn


@kernel
def live(town: Town, seed: uint64, risks: Floats, daily: Ints, unarrested: Floats) -> int:
    """Fill in each day's counts, and add up each citizen's 1 - P on sampled days. Returns how many days that was."""
    _populate(town, seed, np.arange(town.lattice.side**2))
    turns, stream = len(town.agents), substream(seed, TURNS)
    drawn, sampled = np.zeros(BATCH + AHEAD, uint64), 0
    for day in range(len(daily)):
        town.today[ARRESTS], prisoner = 0, town.due_out[day]
        while prisoner >= 0:
            town.agents[prisoner], prisoner = IS_DUE_OUT, town.also_due[prisoner]
        for start in range(0, turns, BATCH):
            for n in range(BATCH):
                bits = word(stream, day * turns + start + n)
                drawn[n] = uint64(below(bits, np.int64(uint32(turns)))) << uint64(3) | bits & uint64(7)
            _take_turns(town, drawn, min(BATCH, turns - start), day)
        for column in range(3):
            daily[day, column] = town.today[column]
        if (len(daily) - 1 - day) % SAMPLE_DAYS == 0:
            _add_safety(town, risks, unarrested)
            sampled += 1
    return sampled


@inline
def _populate(town: Town, seed: uint64, places: Ints) -> None:
    citizens = len(town.daring)
    for n in range(citizens + len(town.officers)):
        chosen = n + below(word(substream(seed, PLACES), n), len(places) - n)
        cell, places[chosen] = cell_at(town.lattice.side, places[chosen]), places[n]
        town.lattice.cells[cell] = TAKEN
        if n < citizens:
            town.agents[n] = _quiet_citizen(town.daring[n], cell)
        else:
            town.officers[n - citizens] = cell
            stamp(town.sight, np.int64(OFFICER + COMES), cell)
    for n in range(len(town.agents) - citizens):
        town.agents[citizens + n] = IS_OFFICER | uint64(n * len(town.officers) // (len(town.agents) - citizens))
    town.events[0] = substream(seed, EVENTS)


@inline
def _quiet_citizen(daring: float, cell: uint64) -> uint64:
    return uint64(min(np.ceil(daring * GRADES), TOP_GRADE)) << GRADE_SHIFT | cell


@inline
def _take_turns(town: Town, drawn: NDArray[uint64], count: int, day: int) -> None:
    turn = _quiet_turns(town.lattice, town.sight, town.agents, drawn, 0, count)
    while turn < count:
        who, direction = drawn[turn] >> uint64(3), drawn[turn] & uint64(7)
        agent = uint64(town.agents[who])
        if agent >= IS_OFFICER:
            _patrol(town, agent & CELL, direction, day)
        elif agent >= IS_DUE_OUT:
            _decide(town, who, _release(town, who))
        else:
            _decide(town, who, _roam(town, agent, direction) if agent >= IS_ACTIVE else agent & CELL)
        turn = _quiet_turns(town.lattice, town.sight, town.agents, drawn, turn + 1, count)


@inline
def _quiet_turns(
    lattice: Lattice, sight: Sight, agents: NDArray[uint32], drawn: NDArray[uint64], start: int, stop: int
) -> int:
    """Move quiet citizens, up to the first turn that is another agent's or whose citizen may then dare to act."""
    for turn in range(uint64(start), uint64(stop)):
        prefetch(agents, drawn[turn + uint64(AHEAD)] >> uint64(3))
        who = drawn[turn] >> uint64(3)
        agent = uint64(agents[who])
        if agent >= IS_ACTIVE:
            return np.int64(turn)  # type: ignore[return-value]
        cell, grade = step(lattice, agent & CELL, drawn[turn] & uint64(7)), np.int64(agent >> GRADE_SHIFT)
        agents[who] = agent & ~CELL | cell
        # Those who never act look at a cell that is always in the cache.
        officers, actives = officers_and_actives(sight, choose(grade == 0, uint64(0), cell))
        if (officers * GRADES < grade * (actives + 1)) | (grade == TOP_GRADE):
            return np.int64(turn)  # type: ignore[return-value]
    return stop


@inline
def _decide(town: Town, who: uint64, cell: uint64) -> None:
    was_active = town.agents[who] >= IS_ACTIVE
    officers, actives = officers_and_actives(town.sight, cell)
    dares = officers < town.daring[who] * (actives + (not was_active))
    town.agents[who] = uint64(town.agents[who]) & ~(CELL | IS_ACTIVE) | cell | IS_ACTIVE * uint64(dares)
    town.active_at[cell] = np.int64(who) if dares else -1
    if dares != was_active:
        stamp(town.sight, ACTIVE + (COMES if dares else GOES), cell)
        town.today[ACTIVES] += 1 if dares else -1


@inline
def _roam(town: Town, agent: uint64, direction: uint64) -> uint64:
    """An active citizen's step."""
    cell = step(town.lattice, agent & CELL, direction)
    if cell != agent & CELL:
        stamp(town.sight, ACTIVE + np.int64(direction), agent & CELL)
        town.active_at[agent & CELL] = -1
    return cell


@inline
def _release(town: Town, who: uint64) -> uint64:
    side = town.lattice.side
    cell = cell_at(side, draw(town.events, side * side))
    while town.lattice.cells[cell] != EMPTY:
        cell = cell_at(side, draw(town.events, side * side))
    town.agents[who], town.lattice.cells[cell] = _quiet_citizen(town.daring[who], cell), TAKEN
    town.today[IN_JAIL] -= 1
    return cell


@inline
def _patrol(town: Town, officer: uint64, direction: uint64, day: int) -> None:
    start = uint64(town.officers[officer])
    if has_suspect(town.sight, start):
        start = _arrest(town, start, day)
    town.officers[officer] = cell = step(town.lattice, start, direction)
    if cell != start:
        stamp(town.sight, OFFICER + np.int64(direction), start)


@inline
def _arrest(town: Town, start: uint64, day: int) -> uint64:
    """Jail the nearest active citizen, and jump to that cell."""
    side, cell, ties, nearest = town.lattice.side, start, 0, 2**62
    row, column = row_and_column(side, start)
    for n in range(len(town.search_order)):
        down, right, distance = town.search_order[n, 0], town.search_order[n, 1], town.search_order[n, 2]
        if distance > nearest:
            break
        other = uint64(wrapped(side, row + down) * (side + 2) + wrapped(side, column + right))
        if town.active_at[other] >= 0:
            ties, nearest = ties + 1, distance
            if draw(town.events, ties) == 0:  # Each of those equally near is as likely to be the last chosen.
                cell = other
    who, free_on = town.active_at[cell], day + draw(town.events, town.max_jail_term + 1)
    town.agents[who] = IS_DUE_OUT if free_on == day else town.lattice.jail
    if day < free_on < len(town.due_out):
        town.due_out[free_on], town.also_due[who] = who, town.due_out[free_on]
    town.active_at[cell], town.lattice.cells[start] = -1, EMPTY
    town.arrests[who] += 1
    town.today[ACTIVES] -= 1
    town.today[ARRESTS] += 1
    town.today[IN_JAIL] += 1
    stamp(town.sight, np.int64(ACTIVE + GOES), cell)
    stamp(town.sight, np.int64(OFFICER + GOES), start)
    stamp(town.sight, np.int64(OFFICER + COMES), cell)
    return cell


@routine
def _add_safety(town: Town, risks: Floats, unarrested: Floats) -> None:
    for who in range(len(unarrested)):
        agent = uint64(town.agents[who])
        if agent == town.lattice.jail or agent == IS_DUE_OUT:
            unarrested[who] += 1
        else:
            officers, actives = officers_and_actives(town.sight, agent & CELL)
            unarrested[who] += 1 - risk(risks, officers / (actives + (agent < IS_ACTIVE)))
