"""A NetLogo model, as far as an experiment has to know it."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from swathe.errors import SwatheError, suggest
from swathe.netlogo.language import Value, as_level, constant

DIMENSIONS = (*(f"{end}-p{axis}cor" for axis in "xyz" for end in ("min", "max")), "world-width", "world-height")


@dataclass(frozen=True)
class Input:
    """A variable that an experiment can set."""

    name: str
    kind: Literal["slider", "switch", "chooser", "input box", "dimension"]
    value: Value
    choices: tuple[Value, ...] = ()
    limits: tuple[str, str, str] = ("", "", "")  # A slider's least, most and step, each of which may be a reporter.
    unit: str = ""

    @property
    def is_bulky(self) -> bool:
        """A table repeats each value that the experiment sets, in every row."""
        return isinstance(self.value, str) and ("\n" in self.value or len(self.value) > 200)

    def accept(self, given: object) -> Value:
        """A study's value as NetLogo must get it. NetLogo itself would drop the run, or cut a fraction off."""
        value = _as_value(given)
        if self.kind == "chooser":
            for choice in self.choices:
                if constant(value) in (constant(choice), constant(as_level(choice))):
                    return choice
            raise SwatheError(
                f"the chooser has no choice {constant(value)}; it has {', '.join(map(constant, self.choices))}."
            )
        if _kind_of(value) != _kind_of(self.value):
            raise SwatheError(f"this {self.kind} takes {_kind_of(self.value)}, not {constant(value)}.")
        if self.kind == "dimension" and isinstance(value, float) and not value.is_integer():
            raise SwatheError(f"the world's size takes whole numbers, not {value}; give it a step.")
        return value


def _as_value(given: object) -> Value:
    if isinstance(given, list | tuple):
        return tuple(map(_as_value, given))
    if isinstance(given, str) or (isinstance(given, int | float) and math.isfinite(given)):
        return given
    raise SwatheError(f"NetLogo has no value such as {given!r}.")


def _kind_of(value: Value) -> str:
    return {bool: "true or false", str: "text", tuple: "a list"}.get(type(value), "a number")


class Button(NamedTuple):
    code: str
    forever: bool
    agents: str  # Observer, turtle, patch or link.


class Display(NamedTuple):
    """A monitor with its reporter, or a plot's pen with its commands."""

    title: str
    code: str


class Experiment(NamedTuple):
    name: str
    commands: dict[str, str]  # By BehaviorSpace's names, such as setup and exitCondition.
    steps: int
    reporters: list[str]
    variables: list[str]


@dataclass
class NetLogoModel:
    version: int  # Of the file's format: 6 or 7.
    is_3d: bool
    code: str
    world: list[int] = field(default_factory=list)  # Its edges, and whether each axis wraps.
    inputs: list[Input] = field(default_factory=list)
    buttons: list[Button] = field(default_factory=list)
    monitors: list[Display] = field(default_factory=list)
    pens: list[Display] = field(default_factory=list)
    experiments: list[Experiment] = field(default_factory=list)

    def find(self, name: str) -> Input | None:
        if name.lower() in (*DIMENSIONS, "world-depth"):
            return Input(name.lower(), "dimension", 0)
        return next((each for each in self.inputs if each.name.lower() == name.lower()), None)

    def require(self, name: str) -> Input:
        if variable := self.find(name):
            return variable
        raise SwatheError(
            f"the NetLogo model has no slider, switch, chooser or input box '{name}', and clear-all would wipe any "
            f"other global. {suggest(name, (each.name for each in self.inputs))}"
        )
