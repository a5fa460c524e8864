"""Between the flat names of columns, such as `disease.beta`, and the dicts and lists that a model is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Nesting:
    """Only what the study declares as a dict or a list is one. Any other dot is just a part of a name."""

    lengths: Mapping[str, int | None] = field(default_factory=dict)  # Of each list, by its flat name; None for a dict.

    def holder(self, name: str) -> str:
        """The innermost dict or list that has this value, or an empty text."""
        while (name := name.rpartition(".")[0]) and name not in self.lengths:
            pass
        return name

    def key(self, name: str) -> str:
        """Its name within its holder."""
        return name[len(holder) + 1 :] if (holder := self.holder(name)) else name

    def outwards(self, name: str) -> list[str]:
        """The name, and then each dict or list around it."""
        return [name, *self.outwards(holder)] if (holder := self.holder(name)) else [name]

    def nested(self, values: dict[str, Any], as_list: Callable[[list[Any]], Any] = list) -> dict[str, Any]:
        if not self.lengths:
            return values
        made: dict[str, dict[str, Any]] = {"": {}}

        def place(name: str, value: Any) -> None:
            if (holder := self.holder(name)) not in made:
                place(holder, made.setdefault(holder, {}))
            made[holder][self.key(name)] = value

        for name, value in values.items():
            place(name, value)
        for name, length in self.lengths.items():
            if length and name in made:
                place(name, as_list([made[name][str(number)] for number in range(1, length + 1)]))
        return made[""]


def named_in(values: Mapping[str, Any], name: str) -> list[Any]:
    """The value of this name, or else the entry of a dict or list that its dots lead to. Empty if there is none."""
    if name in values:
        return [values[name]]
    for place in (place for place, letter in enumerate(name) if letter == "."):
        if name[:place] in values and (inner := named_in(entries_of(values[name[:place]]), name[place + 1 :])):
            return inner
    return []


def entries_of(value: Any) -> dict[str, Any]:
    """Those of a list are numbered from 1."""
    if isinstance(value, Mapping):
        return {str(key): entry for key, entry in value.items()}
    listed = isinstance(value, list | tuple) or int(getattr(value, "ndim", 0)) > 0
    return {str(number): entry for number, entry in enumerate(value, 1)} if listed else {}
