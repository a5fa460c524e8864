"""What a covering array is asked to cover. This is cheap enough for every reading of a study."""

import math
from collections.abc import Sequence
from itertools import chain, combinations, product

from swathe.errors import SwatheError, counted, suggest
from swathe.space.region import Space

MAX_STRENGTH = 6
MAX_LEVELS = 2**15 - 1
MAX_JOINED_SETS = 200_000
Group = tuple[Sequence[str], int]  # Parameters, and the strength wanted among them.


def overall_strength(space: Space, asked: int | None) -> int:
    return (space.strength or min(2, len(space.parameters))) if asked is None else asked


def groups_to_cover(space: Space, strength: int | None, extra: Sequence[Group] = ()) -> list[Group]:
    """Everything that the request and the space's own file ask for, checked."""
    parameters = space.discrete("a covering array")
    for name, parameter in parameters.items():
        if parameter.count > MAX_LEVELS:
            raise SwatheError(
                f"'{name}' has {parameter.count:,} levels; a covering array takes {MAX_LEVELS:,} at most."
            )
    strength = overall_strength(space, strength)
    groups = [(space.names, strength), *space.strengths, *extra]
    for names, order in groups:
        for name in names:
            if name not in parameters:
                raise SwatheError(f"there is no parameter '{name}'. {suggest(name, parameters)}")
        if len(set(names)) < len(names):
            raise SwatheError(f"the group {', '.join(names)} names a parameter twice.")
        if not 1 <= order <= (most := min(len(names), MAX_STRENGTH)):
            raise SwatheError(
                f"strength {order} is not possible for {counted(len(names), 'parameter')}; use 1 to {most}."
            )
    return _across_sub_models(space, strength) + groups[1:] if space.sub_models else groups


def _across_sub_models(space: Space, strength: int) -> list[Group]:
    """PICT treats a sub-model as one parameter, whose values hold every combination of the sub-model's order."""
    inside = {name for names, _ in space.sub_models for name in names}
    units = [(names, min(order or strength, len(names))) for names, order in space.sub_models]
    units += [([name], 1) for name in space.names if name not in inside]
    groups: list[Group] = []
    for chosen in combinations(units, min(strength, len(units))):
        variants = [chosen]
        if any(sum(not set(names).isdisjoint(linked.names) for names, _ in chosen) > 1 for linked in space.groups):
            # A sub-model's configurations are fixed first, so a constraint across its border leaves gaps.
            variants = [tuple((names, 1) for names, _ in chosen), *((unit,) for unit in chosen if unit[1] > 1)]
        for variant in variants:
            if len(groups) + math.prod(math.comb(len(names), order) for names, order in variant) > MAX_JOINED_SETS:
                raise SwatheError(f"the sub-models join over {MAX_JOINED_SETS:,} sets of parameters; lower an order.")
            for parts in product(*(combinations(names, order) for names, order in variant)):
                names = list(dict.fromkeys(chain(*parts)))
                groups.append((names, len(names)))
    return groups
