"""From the groups, vectors and shares that a study declares to plain parameters with dotted names."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, TypeGuard

import numpy as np
from pydantic import Field, TypeAdapter

from swathe.errors import SwatheError
from swathe.schema import Count, at
from swathe.space.nesting import Nesting
from swathe.space.parameters import DISTRIBUTIONS, Range
from swathe.space.shares import Shares

MAX_LENGTH = 1000
DECLARING_KEYS = {*Range.model_fields, "levels", "length", "shares"}
# A list under one of these is far likelier a misspelt declaration than a member of a group.
NO_MEMBERS = {*DECLARING_KEYS - {"beta", "gamma", "length", "step"}, "values", "choices", "range", "bounds", "uniform"}
_LENGTH = TypeAdapter[int](Annotated[Count, Field(le=MAX_LENGTH)])


def is_group(given: object) -> TypeGuard[Mapping[Any, Any]]:
    """Whether the keys are names of parameters. `beta` may be one of those, or a distribution."""
    if not isinstance(given, Mapping) or "shares" in given or _declares_one_parameter(given):
        return False
    return any(_is_member(key, entry) for key, entry in given.items())


def _declares_one_parameter(given: Mapping[Any, Any]) -> bool:
    return any(isinstance(given.get(key), bool | int | float | str) for key in DECLARING_KEYS - set(DISTRIBUTIONS))


def _is_member(key: object, entry: object) -> bool:
    if not isinstance(entry, Mapping):
        return isinstance(entry, list | tuple | range | np.ndarray) and key not in NO_MEMBERS
    if key in DISTRIBUTIONS and not entry.keys() <= {*DECLARING_KEYS, "label", "unit"}:
        return is_group(entry)
    return not DECLARING_KEYS.isdisjoint(entry) or is_group(entry)


class Declarations:
    def __init__(self, given: Mapping[str, Any]) -> None:
        self.parameters: dict[str, Any] = {}  # The entry of each plain one.
        self.shares: dict[str, list[str]] = {}  # With the last, which is no parameter.
        self.groups: set[str] = set()
        self._lengths: dict[str, int | None] = {}
        self._members: set[str] = set()  # Of vectors and shares, which take no others.
        for name, entry in given.items():
            self._add(name, entry)
        self.nesting = Nesting(self._lengths)
        self.refuse_clashes("parameters", [name for name in self.parameters if name not in self._members])
        for name in self._lengths:
            self._refuse_addition("parameters", name)

    def _add(self, name: str, entry: Any) -> None:
        if name in self.parameters or name in self._lengths:
            raise SwatheError(f"parameters.{name}: this is declared twice; keep one.")
        if is_group(entry):
            self._lengths[name] = None
            self.groups.add(name)
            members = {f"{name}.{key}": member for key, member in entry.items()}
        elif isinstance(entry, Mapping) and ("shares" in entry or "length" in entry):
            with at(f"parameters.{name}"):
                members = self._shares(name, entry) if "shares" in entry else self._vector(name, entry)
            self._members.update(members)
        else:
            self.parameters[name], members = entry, {}
        for member, given in members.items():
            self._add(member, given)

    def _shares(self, name: str, entry: Mapping[str, Any]) -> dict[str, Any]:
        shares = Shares.model_validate(entry)
        self.shares[name] = [f"{name}.{key}" for key in shares.members()]
        self._lengths[name] = shares.shares if isinstance(shares.shares, int) else None
        return dict.fromkeys(self.shares[name][:-1], shares.each())

    def _vector(self, name: str, entry: Mapping[str, Any]) -> dict[str, Any]:
        with at("length"):
            self._lengths[name] = length = _LENGTH.validate_python(entry["length"])
        each: Any = {key: value for key, value in entry.items() if key != "length"}
        if is_group(each):
            raise SwatheError("'length' makes a vector of one parameter, not of a group; give it to each member.")
        each = each["levels"] if each.keys() == {"levels"} else each
        return {f"{name}.{number}": each for number in range(1, length + 1)}

    def joined(self, fixed: Mapping[str, Any]) -> dict[str, Any]:
        """A fixed dict with the name of a group adds its entries to that."""
        flat: dict[str, Any] = {}
        for name, value in fixed.items():
            joins = name in self.groups and isinstance(value, Mapping)
            more = self.joined({f"{name}.{key}": entry for key, entry in value.items()}) if joins else {name: value}
            for twice in more.keys() & flat:
                raise SwatheError(f"fixed.{twice}: this is given twice; keep one.")
            flat |= more
        return flat

    def refuse_clashes(self, key: str, names: Collection[str]) -> None:
        for name in names:
            if name in self._lengths:
                raise SwatheError(f"{key}.{name}: '{name}' is also a group, a vector or shares; keep it in one place.")
            self._refuse_addition(key, name)

    def _refuse_addition(self, key: str, name: str) -> None:
        if (holder := self.nesting.holder(name)) and holder not in self.groups:
            raise SwatheError(f"{key}.{name}: nothing can be added to the vector or shares '{holder}'; rename it.")
