"""False alarms and misses of the check of support: `support.py [EXAMPLES [SEED]]`."""

import logging
import sys
import time
from itertools import product

import numpy as np
from scipy.special import ndtr

from swathe.design.build import build
from swathe.design.kinds import KINDS
from swathe.space.region import read_space
from swathe.surrogates.gaps import describe
from swathe.surrogates.support import find_support

UNIT = {"min": 0, "max": 1}
LEVELS = [[True, False], list("xyz"), list("pqrstu"), [1, 2, 4, 8], {"min": 1, "max": 9, "step": 1}]
RANGES = [
    UNIT,
    {"min": 1e-4, "max": 10, "log": True},
    {"normal": {"mean": 5, "sd": 2}},
    {"exponential": {"mean": 3}},
    {"min": 0, "max": 500, "step": 1},
]


def mixed_space(random, kinds, count):
    """Half have a constraint."""
    parameters = {f"p{n}": kinds[random.integers(len(kinds))] for n in range(count)}
    linked = dict.fromkeys("ab", LEVELS[-1] if kinds is LEVELS else UNIT)
    return read_space(parameters | linked, [["a < b"], ["a + b > 1.2"], [], []][random.integers(4)])


def designed(random, space, **design):
    return build(KINDS[design["kind"]].model_validate(design), "main", space, int(random.integers(2**30)), {})


def sampled(kind, sizes, counts=(0, 2, 6, 12), failing=0.0):
    def example(random):
        size = int(random.choice(sizes))
        # A small sample can miss a named level, which is a true gap.
        space = mixed_space(random, RANGES + LEVELS * (size >= 100), random.choice(counts))
        columns = designed(random, space, kind=kind, size=size)
        return space, columns, random.random(len(columns["a"])) >= failing

    return example


def of_levels(counts, **design):
    def example(random):
        space = mixed_space(random, LEVELS, random.choice(counts))
        return space, designed(random, space, **design), None

    return example


def saltelli(random):
    space = mixed_space(random, RANGES + LEVELS, random.choice([1, 4, 10]))
    return space, designed(random, space, kind="saltelli", size=int(random.choice([64, 256]))), None


def cube(points, usable=None, constraints=()):
    space = read_space({f"x{n}": UNIT for n in range(points.shape[1])}, constraints)
    columns = dict(zip(space.names, points.T, strict=True))
    valid = space.valid(columns)
    return space, {name: values[valid] for name, values in columns.items()}, usable


def many_ranges(random):
    space = mixed_space(random, RANGES, random.choice([18, 38, 58]))
    return space, designed(random, space, kind="sobol", size=int(random.choice([128, 300, 1024]))), None


def grid(levels):
    def example(random):
        axis = np.linspace(0, 1, random.choice(levels))
        points = np.array(list(product(axis, repeat=random.integers(2, 4))))
        return cube(points, constraints=["x0 < x1"] * (len(axis) > 12 and random.random() < 0.5))

    return example


def altered(change, sizes=(60, 120, 500)):
    """`change` alters random points in place, or returns which of them have a value."""

    def example(random):
        points = random.random((random.choice(sizes), random.choice([3, 5, 10])))
        return cube(points, change(points.T, random))

    return example


def correlated(rho):
    def change(x, random):
        first, second = random.normal(size=(2, x.shape[1]))
        x[:2] = ndtr([first, rho * first + np.sqrt(1 - rho**2) * second])

    return change


def following(function):
    def change(x, random):
        x[0] = (function(x) + 0.03 * random.normal(size=x.shape[1])).clip(0, 1)

    return change


def unrun(region, sizes=(120, 500)):
    def example(random):
        points = random.random((random.choice(sizes), random.choice([3, 5, 10])))
        return cube(points[~region(points.T)])

    return example


def one_at_a_time(random):
    count, steps = random.choice([2, 4, 10]), random.choice([9, 11, 21])
    return cube(np.vstack([np.where(row, np.linspace(0, 1, steps)[:, None], 0.5) for row in np.eye(count)]))


def with_levels(region, failing):
    def example(random):
        space = read_space({"k": list("pqrs"), "m": list("xyz"), "n": [1, 2, 3, 4, 5], "a": UNIT})
        columns = designed(random, space, kind="random", size=int(random.choice([200, 500])))
        kept = ~region(columns)
        return (space, columns, kept) if failing else (space, {n: v[kept] for n, v in columns.items()}, None)

    return example


SOUND = {
    "random": sampled("random", [100, 300, 2000]),
    "Sobol": sampled("sobol", [128, 512]),
    "Sobol, 20 to 60 ranges": many_ranges,
    "Latin": sampled("latin", [100, 400]),
    "10 to 40 random settings": sampled("random", [10, 20, 40]),
    "60 parameters": sampled("random", [150, 600], [58]),
    "15% random failures": sampled("random", [40, 150, 1000], failing=0.15),
    "covering": of_levels([2, 4, 7], kind="covering", strength=2),
    "Sobol over levels": of_levels([4, 7, 12], kind="sobol", size=256),
    "factorial": of_levels([0, 1, 3], kind="factorial"),
    "Saltelli": saltelli,
    "grid of 9 to 21 values": grid([9, 11, 16, 21]),
}
FLAWED = {
    "grid of 2 to 7 values": grid([2, 3, 4, 5, 7]),
    "a quarter of a range not run": unrun(lambda x: x[0] > 0.75),
    "a tenth of a range fails": altered(lambda x, _: x[0] < 0.9),
    "a corner of 8% fails": altered(lambda x, _: x[0] + x[1] < 1.6, (120, 500)),
    "a quarter of a square not run": unrun(lambda x: (x[:2] > 0.5).all(axis=0)),
    "an eighth of a cube not run": unrun(lambda x: (x[:3] > 0.5).all(axis=0), [500]),
    "correlation 0.9": altered(correlated(0.9)),
    "correlation 0.9, 30 settings": altered(correlated(0.9), [30]),
    "correlation 0.7": altered(correlated(0.7)),
    "a wave": altered(following(lambda x: 0.5 + 0.5 * np.sin(9 * x[1]))),
    "a sum of two others": altered(following(lambda x: x[1] + x[2] - 0.5)),
    "a product of two others": altered(following(lambda x: 0.5 + 4 * (x[1] - 0.5) * (x[2] - 0.5))),
    "one at a time": one_at_a_time,
    "a numeric level fails": with_levels(lambda c: c["n"] == 3, True),
    "a pair of levels fails": with_levels(lambda c: (c["k"] == "q") & (c["m"] == "y"), True),
    "a pair of levels not run": with_levels(lambda c: (c["k"] == "q") & (c["m"] == "y"), False),
}

if __name__ == "__main__":
    examples, seed = map(int, [*sys.argv[1:], *["40", "1000"][len(sys.argv) - 1 :]])
    logging.disable()
    for title, kinds in (("Sound", SOUND), ("Flawed", FLAWED)):
        print(f"{title} designs with a gap, of {examples}")
        for name, example in kinds.items():
            supports = [find_support(*example(np.random.default_rng([seed, n]))) for n in range(examples)]
            alarms = [describe(support.gaps) for support in supports if support.gaps]
            print(f"  {name:32}{len(alarms):4}  {''.join(alarms[:1])[:150]}", flush=True)
    million = cube(np.random.default_rng(seed).random((10**6, 10)))
    began = time.process_time()
    find_support(*million)
    print(f"A million settings of 10 parameters: {time.process_time() - began:.1f} s")
