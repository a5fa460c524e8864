"""The civil violence model as its rules read: every look scans a disc. It shares only the kernel's random numbers."""

import math
from itertools import count

import numpy as np
from heatbugs_oracle import NEIGHBOURS, word

TURNS, EVENTS, PLACES, TRAITS = range(4)


def words(seed, purpose, first=0):
    return (word(seed, purpose, index) for index in count(first))


def below(bits, limit):
    return (bits >> 32) * limit >> 32


def risk(ratio):
    mean = 62.6716 * ratio
    return 1 - math.exp(-mean) * sum(mean**i / math.factorial(i) for i in range(16))


def simulate(p, seed):
    """The daily actives, arrests and prisoners, each citizen's arrests, and each one's 1 - P on the last day."""
    side, citizens, speed = p["lattice_size"], p["citizens"], p["leo_speed"]
    officers, never = round(p["leo_density"] * side**2), p["never_active_ratio"]
    illegitimacy = 2 * p["always_active_ratio"] / (1 - never) ** 2
    turns, events, places, traits = words(seed, TURNS), words(seed, EVENTS, 1), words(seed, PLACES), words(seed, TRAITS)
    cells, where = list(range(side**2)), []
    for n in range(citizens + officers):
        chosen = n + below(next(places), len(cells) - n)
        cells[n], cells[chosen] = cells[chosen], cells[n]
        where.append(divmod(cells[n], side))
    hardship, aversion = np.reshape([((next(traits) >> 12) + 0.5) / 2**52 for _ in range(2 * citizens)], (-1, 2)).T
    who_is_at, active, free_on, arrests = {cell: n for n, cell in enumerate(where)}, set(), {}, [0] * citizens
    line = range(-((side - 1) // 2), side // 2 + 1)
    discs = {
        r: [(y, x) for y in line for x in line if y * y + x * x <= r * r]
        for r in (p["citizen_vision"], p["leo_vision"])
    }

    def in_sight(n, radius):
        for y, x in discs[radius]:
            if (cell := ((where[n][0] + y) % side, (where[n][1] + x) % side)) in who_is_at:
                yield y * y + x * x, who_is_at[cell]

    def move(n, cell):
        if cell not in who_is_at:
            who_is_at.pop(where[n], None)
            where[n], who_is_at[cell] = cell, n

    def perceived_risk(n):
        others = [other for _, other in in_sight(n, p["citizen_vision"]) if other != n]
        return risk(sum(other >= citizens for other in others) / (1 + len(active.intersection(others))))

    def arrest(officer, day):
        suspects = [(distance, n) for distance, n in in_sight(officer, p["leo_vision"]) if n in active]
        if suspects:
            nearest = [n for distance, n in suspects if distance == min(suspects)[0]]
            caught = [n for seen, n in zip(count(1), nearest) if below(next(events), seen) == 0][-1]
            free_on[caught] = day + below(next(events), p["max_jail_term"] + 1)
            arrests[caught] += 1
            active.remove(caught)
            del who_is_at[where[caught]]
            move(officer, where[caught])
            where[caught] = None

    daily = []
    for day in range(p["days"]):
        before = sum(arrests)
        for _ in range(citizens + speed * officers):
            bits = next(turns)
            n, (dy, dx) = below(bits, citizens + speed * officers), NEIGHBOURS[bits & 7]
            if n >= citizens:
                n = citizens + (n - citizens) // speed
                arrest(n, day)
            if n not in free_on:
                move(n, ((where[n][0] + dy) % side, (where[n][1] + dx) % side))
            elif day >= free_on[n]:
                del free_on[n]
                while where[n] is None:
                    move(n, divmod(below(next(events), side**2), side))
            if n < citizens and n not in free_on:
                dares = hardship[n] * illegitimacy - aversion[n] * perceived_risk(n) > never * illegitimacy
                active.add(n) if dares else active.discard(n)
        daily.append((len(active), sum(arrests) - before, len(free_on)))
    return np.array(daily), arrests, [1 if n in free_on else 1 - perceived_risk(n) for n in range(citizens)]
