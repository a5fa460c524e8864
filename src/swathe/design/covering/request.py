"""The checks on a request for a covering array that are cheap enough for every reading of a study."""

from collections.abc import Sequence

from swathe.errors import SwatheError, suggest
from swathe.space.region import Space

MAX_STRENGTH = 6
MAX_LEVELS = 2**15 - 1
Group = tuple[Sequence[str], int]  # Parameters, and the strength wanted among them.


def check_request(space: Space, strength: int, groups: Sequence[Group]) -> None:
    parameters = space.discrete("a covering array")
    for name, parameter in parameters.items():
        if parameter.count > MAX_LEVELS:
            raise SwatheError(
                f"'{name}' has {parameter.count:,} levels; a covering array takes {MAX_LEVELS:,} at most."
            )
    for names, wanted in [(space.names, strength), *groups]:
        for name in names:
            if name not in parameters:
                raise SwatheError(f"there is no parameter '{name}'. {suggest(name, parameters)}")
        if len(set(names)) < len(names):
            raise SwatheError(f"the group {', '.join(names)} names a parameter twice.")
        if not 1 <= wanted <= min(len(names), MAX_STRENGTH):
            raise SwatheError(
                f"strength {wanted} is not possible for {len(names)} parameter(s); "
                f"use 1 to {min(len(names), MAX_STRENGTH)}."
            )
