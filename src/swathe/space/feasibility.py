"""Whether any setting meets the constraints, and if none does, which of them clash."""

import math
from dataclasses import replace

import numpy as np

from swathe.errors import SwatheError
from swathe.space.region import Space

DRAWS = (2**8, 2**14, *[2**18] * 8)


def require_satisfiable(space: Space) -> None:
    for group in space.groups:
        if group.constraints and not _satisfiable(group):
            needed = list(group.constraints)
            for constraint in group.constraints:
                rest = [other for other in needed if other is not constraint]
                if rest and not _satisfiable(replace(group, constraints=rest)):
                    needed = rest
            texts = " and ".join(f'"{constraint.text}"' for constraint in needed)
            if math.isinf(group.box_size):
                raise SwatheError(
                    f"constraints: none of {sum(DRAWS):,} random settings meets {texts}. Loosen it or change the "
                    "parameters' ranges; an equality needs parameters with steps."
                )
            raise SwatheError(
                f"constraints: no setting can meet {texts}: impossible with these levels. Loosen a constraint or "
                "widen the parameters' ranges."
            )


def _satisfiable(space: Space) -> bool:
    # Every job validates its study, so the usual case must be quick: a few random settings find a valid one.
    continuous = math.isinf(space.box_size)
    for seed, size in enumerate(DRAWS if continuous else DRAWS[:2]):
        if space.valid_at(space.random_points(np.random.default_rng(seed), size)).any():
            return True
    if continuous:
        return False
    from swathe.space.network import network_of
    from swathe.space.sat import SatSolver

    return SatSolver(network_of(space)).solve({}) is not None


def valid_share(space: Space) -> float:
    """An estimate of the fraction of the box that meets the constraints."""
    return math.prod(_sampled_fraction(group) for group in space.groups if group.constraints)


def _sampled_fraction(space: Space) -> float:
    quantiles = np.random.default_rng(0).random((DRAWS[1], len(space.parameters)))
    return float(space.valid_at(quantiles).mean())
