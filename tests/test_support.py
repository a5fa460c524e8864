from itertools import product

import numpy as np
import pytest

from swathe.design.build import build
from swathe.design.kinds import KINDS
from swathe.prediction.archive import CLASSES
from swathe.prediction.packing import pack, unpack
from swathe.space.region import read_space
from swathe.surrogates.gaps import describe
from swathe.surrogates.support import find_support

UNIT = {"min": 0, "max": 1}
LEVELS = {"k": list("pqrs"), "flag": [True, False], "n": [1, 2, 4, 8, 16]}
RANGES = {"a": UNIT, "b": UNIT, "c": UNIT, "bell": {"normal": {"mean": 5, "sd": 2}}}
SPACE = read_space(LEVELS | RANGES)


def designed(space, **design):
    return dict(build(KINDS[design["kind"]].model_validate(design), "main", space, 0, {}))


def take(columns, rows):
    return {name: values[rows] for name, values in columns.items()}


@pytest.mark.parametrize(
    ("parameters", "constraints", "design"),
    [
        (LEVELS | RANGES, ["a < b", "k != 'q' or n > 2"], {"kind": "random", "size": 500}),
        (RANGES | {"rate": {"min": 1e-9, "max": 1, "log": True}}, [], {"kind": "latin", "size": 15}),
        ({f"p{n}": UNIT for n in range(30)}, [], {"kind": "sobol", "size": 128}),
        (LEVELS | RANGES, [], {"kind": "saltelli", "size": 32}),
        (LEVELS | {"m": [1, 2, 3]}, ["k != 'q' or n > 2"], {"kind": "factorial"}),
    ],
)
def test_sound_designs_have_no_gap_even_with_random_failures(parameters, constraints, design):
    space = read_space(parameters, constraints)
    columns = designed(space, **design)
    usable = np.random.default_rng(0).random(len(columns[space.names[0]])) > 0.1
    assert describe(find_support(space, columns, usable).gaps) == ""


@pytest.mark.parametrize("failing", [False, True])
@pytest.mark.parametrize(
    ("region", "names", "share"),
    [
        (lambda c: c["k"] == "q", {"k"}, 0.25),
        (lambda c: c["n"] == 4, {"n"}, 0.2),
        (lambda c: c["a"] > 0.85, {"a"}, 0.15),
        (lambda c: (c["k"] == "q") & c["flag"], {"k", "flag"}, 0.125),
        (lambda c: abs(c["a"] + c["b"] - c["c"] - 0.5) > 0.4, {"a", "b", "c"}, 0.44),
    ],
)
def test_a_gap_is_named_and_told_from_the_rest_after_storing(region, names, share, failing):
    columns, new = designed(SPACE, kind="random", size=600), designed(SPACE, kind="latin", size=1000)
    kept = ~region(columns)
    support = find_support(SPACE, columns, kept) if failing else find_support(SPACE, take(columns, kept))
    support = unpack(pack(support), CLASSES)
    assert {name for gap in support.gaps for name in gap.names} == names
    assert ("mend the model" in describe(support.gaps)) == failing
    assert support.share == pytest.approx(share, abs=0.04)
    assert (support.supports(new) != region(new)).mean() > 0.95


def test_a_grid_is_coarse_or_fine():
    points = np.array(list(product([0, 0.25, 0.5, 0.75, 1], np.linspace(0, 1, 11))))
    bell = np.random.default_rng(0).normal(5, 2, len(points))
    space = read_space({name: RANGES[name] for name in ("a", "b", "bell")})
    support = find_support(space, {"a": points[:, 0], "b": points[:, 1], "bell": bell})
    assert [(gap.kind, gap.names) for gap in support.gaps] == [("coarse", ["a"])]
    assert "a: [0, 0.25, 0.5, 0.75, 1]" in describe(support.gaps)
    new = {"a": np.array([0.25, 0.4]), "b": np.full(2, 0.33), "bell": np.full(2, 5)}
    assert support.supports(new).tolist() == [True, False]
