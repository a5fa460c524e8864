"""Second-order Sobol indices of a metamodel (Saltelli, 2002).

They are defined for independent inputs, so parameters that constraints link count as one.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from swathe.design.saltelli import saltelli_plan
from swathe.sensitivity.metamodel import Metamodel
from swathe.sensitivity.sobol import BLOCKS, intervals
from swathe.space.region import Space
from swathe.surrogates.results import Row

EVALUATIONS = 40_000
NOTABLE, MAX_MAPS = 0.02, 2


def second_order(space: Space, metamodel: Metamodel, blur: float) -> list[Row]:
    units = {group.title: group.names for group in space.groups}
    if len(units) < 2:
        return []
    size = np.clip(2 ** int(np.log2(EVALUATIONS / (2 + 2 * len(units)))), 512, 4096)
    plan = saltelli_plan(space, units, int(size), seed=0)
    # Each mixture of the first and second points gets its opposite.
    inside = np.array([[name in names for name in space.names] for names in units.values()])
    opposites = np.where(inside, plan.quantiles[:, :1], plan.quantiles[:, 1:2])
    both = plan._replace(quantiles=np.concatenate([plan.quantiles, opposites], axis=1))
    values = metamodel.mean(both.columns(space)).reshape(size, -1)
    ones, others = np.split(values[:, 2:], 2, axis=1)
    changes = np.split(np.stack([ones - values[:, :1], others - values[:, 1:2]]), BLOCKS, axis=1)
    products = np.array([one.T @ other for one, other in changes]) * BLOCKS / size / values[:, :2].var()
    blocks = (products + products.mT)[:, *np.triu_indices(len(units), 1)] / 2
    second, low, high = intervals(
        blocks.mean(axis=0)[:, None], blocks[..., None], values[:, :2].var(), metamodel, blur
    )[..., 0]
    rows = zip(combinations(units, 2), second, low, high, strict=True)
    return [
        dict(zip(("parameter", "other", "second", "low", "high"), (*pair, *rest), strict=True)) for pair, *rest in rows
    ]


def pairs_to_map(
    space: Space, rows: Sequence[Row], ranking: Mapping[str, float], *, always: bool
) -> list[tuple[str, str]]:
    """The strongest interactions, and linked parameters that both matter. `ranking` has the highest index first."""
    units = {
        group.title: [name for name in ranking if name in (*group.names, *group.remainders)] for group in space.groups
    }
    strengths = {(units[row["parameter"]][0], units[row["other"]][0]): row["second"] for row in rows}
    strengths |= {(names[0], names[1]): ranking[names[1]] / 2 for names in units.values() if len(names) > 1}
    pairs = [pair for pair in sorted(strengths, key=lambda pair: -strengths[pair]) if strengths[pair] >= NOTABLE]
    if always and len(leaders := list(ranking)) > 1:
        pairs = [(leaders[0], leaders[1]), *(pair for pair in pairs if set(pair) != set(leaders[:2]))]
    return pairs[:MAX_MAPS]
