"""Susceptible, infected, recovered."""

import numpy as np
from numpy import uint64

from swathe.graphs.graph import Nodes
from swathe.kernels.jit import inline, kernel
from swathe.models.networks.engine import Law, Rank, ceilings_of, chance_at, chances, deciding, uniform_of
from swathe.models.networks.parts import Part
from swathe.models.networks.simulation import Params, Rule


def _law(params: Params, part: Part, factor: float, seed: uint64, top_degree: int) -> Law:
    infection = chances(params["beta"] * factor, top_degree)
    return Law(np.array([params["gamma"]]), infection, np.zeros(0), ceilings_of(infection, params["gamma"]))


@inline
def _next(law: Law, node: uint64, state: int, exposure: float, degrees: Nodes, bits: uint64) -> tuple[int, bool]:
    chance = (state == 0) * chance_at(law.by_exposure, exposure) + (state == 1) * law.rates[0]
    after = state + (uniform_of(bits) < chance)
    return after, (after == 1) | (after == 0) & (exposure > 0)


_decide = deciding(_next)


@kernel
def _advance(part: Part, rank: Rank, law: Law, seed: uint64, step: int, mixed: float) -> None:
    _decide(part, rank, law, seed, step, mixed)


RULE = Rule(("susceptible", "infected", "recovered"), _law, _advance)
