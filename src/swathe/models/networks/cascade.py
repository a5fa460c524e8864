"""Cascading failure: a node fails once the failed share of its neighbours reaches its threshold."""

import numpy as np
from numpy import uint64
from scipy.special import ndtri

from swathe.graphs.graph import Nodes
from swathe.kernels.jit import inline, kernel
from swathe.models.networks.engine import ALWAYS, Law, Rank, deciding, node_uniforms
from swathe.models.networks.parts import Part
from swathe.models.networks.simulation import Params, Rule


def _law(params: Params, part: Part, factor: float, seed: uint64, top_degree: int) -> Law:
    return Law(
        np.array([params["tolerance"] * factor, params["tolerance_sd"] * factor]),
        np.zeros(0),
        ndtri(node_uniforms(part.keys, seed)),
        np.full(4 * top_degree + 4, ALWAYS),
    )


@inline
def _next(law: Law, node: uint64, state: int, exposure: float, degrees: Nodes, bits: uint64) -> tuple[int, bool]:
    threshold = law.rates[0] + law.rates[1] * law.by_node[node]
    return state | (exposure > 0) & (exposure / degrees[node] >= threshold), False


_decide = deciding(_next)


@kernel
def _advance(part: Part, rank: Rank, law: Law, seed: uint64, step: int, mixed: float) -> None:
    _decide(part, rank, law, seed, step, mixed)


RULE = Rule(("working", "failed"), _law, _advance, peak_of_new=True)
