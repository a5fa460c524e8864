"""Designs in which every setting of the other parameters is run at each level of a policy."""

from dataclasses import replace

import numpy as np

from swathe.design.sampled import first_of_each, take
from swathe.space.expressions import Call, Columns, substitute
from swathe.space.keys import setting_keys
from swathe.space.region import Constraint, Space


def without_policy(space: Space, policy: str) -> Space:
    """The settings of the other parameters at which some level of the policy is valid."""
    others = space.part(name for name in space.names if name != policy)
    linking = tuple(constraint.expression for constraint in space.constraints if policy in constraint.names)
    cases = tuple(substitute(Call("and", linking), {policy: level}) for level in space.policy(policy).values.tolist())
    somewhere = Constraint(f"some level of {policy} is valid", Call("or", cases))
    return replace(others, constraints=[*others.constraints, somewhere]) if somewhere.names else others


def crossed(space: Space, policy: str, columns: Columns) -> Columns:
    """Any values of the policy that the rows have are replaced."""
    levels, rows = space.policy(policy).values, len(next(iter(columns.values())))
    wider = {n: np.tile(levels, rows) if n == policy else columns[n].repeat(len(levels)) for n in space.names}
    return take(wider, space.valid(wider) & first_of_each(setting_keys(wider), np.zeros(0, np.uint64)))
