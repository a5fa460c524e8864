"""The models that ship with swathe: their parameters and ranges, apart from their kernels, which are slow to import."""

import importlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from swathe.errors import SwatheError, suggest
from swathe.files.digests import digest, package_sources
from swathe.graphs.methods import TOPOLOGIES
from swathe.models.base import Model, Simulator
from swathe.models.outputs import as_run
from swathe.models.revisions import decides_results, same_revision
from swathe.schema import at


class Input(NamedTuple):
    """A number between two bounds; a whole number if the default is an int."""

    default: float
    low: float
    high: float

    def accept(self, value: Any) -> float:
        whole = isinstance(self.default, int)
        if isinstance(value, bool) or not isinstance(value, Real) or not self.low <= float(value) <= self.high:
            raise SwatheError(
                f"{value!r} is outside the model's range; use a number from {self.low:,} to {self.high:,}."
            )
        if whole and float(value) % 1:
            raise SwatheError(
                f"{value!r} is not a whole number, as the model needs; use whole levels, step: 1 or round()."
            )
        return int(float(value)) if whole else float(value)


class Choice(NamedTuple):
    options: Sequence[str]

    @property
    def default(self) -> str:
        return self.options[0]

    def accept(self, value: Any) -> Any:
        if value not in self.options:
            raise SwatheError(f"{value!r} is not allowed. {suggest(value, self.options)}")
        return value


class GraphInput(NamedTuple):
    default: str = TOPOLOGIES[0]

    def accept(self, value: Any) -> Any:
        return value  # Reading it is the check.


class NodesInput(NamedTuple):
    """A number of nodes, or a list of their names."""

    default: int = 1

    def accept(self, value: Any) -> Any:
        if isinstance(value, str | Mapping):
            raise SwatheError(f"expected a number of nodes or a list of their names, such as [{value}].")
        return list(value) if isinstance(value, Iterable) else Input(1, 0, 2**28).accept(value)


class Definition(NamedTuple):
    module: str  # Has `run(params, seed)`, as a user's Python model does, or a network model's `RULE`.
    inputs: Mapping[str, Input | Choice | GraphInput | NodesInput]
    outputs: Sequence[str]
    series: Sequence[str]
    smallest: Mapping[str, Any]  # A run that takes no time once the kernel is compiled.
    maps: Mapping[str, tuple[str, str]] = {}  # Series that are square pictures, and what rises across and up them.
    per_agent: Sequence[str] = ()  # Series with a value for each agent.

    @property
    def timeless(self) -> list[str]:
        return [*self.maps, *self.per_agent]


def _on_network(name: str, series: Sequence[str], **rates: Input) -> Definition:
    inputs: dict[str, Input | Choice | GraphInput | NodesInput] = {
        "graph": GraphInput(),
        "nodes": Input(1000, 2, 2**28),
        "degree": Input(10, 2, 2**20),
        "rewiring": Input(0.1, 0, 1),
        "graph_seed": Input(0, 0, 2**31),
        "initial": NodesInput(),
        "initial_choice": Choice(("random", "degree")),
        "steps": Input(100, 1, 10_000_000),
    }
    outputs, smallest = ("final_size", "peak", "peak_step"), {"nodes": 12, "steps": 2, "initial": 6}
    return Definition(f"swathe.models.networks.{name}", {**inputs, **rates}, outputs, series, smallest)


NETWORK_MODELS = {
    "sir": _on_network("sir", ("susceptible", "infected", "recovered"), beta=Input(0.05, 0, 1), gamma=Input(0.1, 0, 1)),
    "rumour": _on_network(
        "rumour",
        ("ignorant", "spreader", "stifler"),
        spread=Input(0.05, 0, 1),
        refusal=Input(0.2, 0, 1),
        stifle=Input(0.1, 0, 1),
    ),
    "cascade": _on_network("cascade", ("working", "failed"), tolerance=Input(0.2, 0, 1), tolerance_sd=Input(0.1, 0, 1)),
}
DEFINITIONS = NETWORK_MODELS | {
    "heatbugs": Definition(
        "swathe.models.heatbugs.kernel",
        {
            "bug_count": Input(100, 1, 10_000),
            "min_ideal_temp": Input(10, 0, 10_000),
            "max_ideal_temp": Input(40, 0, 10_000),
            "min_output_heat": Input(5, 0, 10_000),
            "max_output_heat": Input(25, 0, 10_000),
            "evaporation_rate": Input(0.01, 0, 1),
            "diffusion_rate": Input(0.9, 0, 1),
            "random_move_chance": Input(0.0, 0, 100),
            "ticks": Input(25_000, 1, 100_000_000),
            "window": Input(500, 1, 100_000_000),
        },
        outputs=("avg_all", "avg_final", "std_final", "min_final", "max_final"),
        series=("unhappiness",),
        smallest={"ticks": 1},
    ),
    "civil_violence": Definition(
        "swathe.models.civil_violence.model",
        {
            "lattice_size": Input(240, 4, 4000),
            "citizen_vision": Input(14.0, 0, 100),
            "leo_vision": Input(14.0, 0, 100),
            "leo_speed": Input(4, 0, 50),
            "max_jail_term": Input(120, 0, 100_000_000),
            "leo_density": Input(0.01, 0, 1),
            "always_active_ratio": Input(0.025, 0, 0.5),
            "never_active_ratio": Input(0.5, 0, 1),
            "citizens": Input(40_000, 1, 16_000_000),
            "days": Input(5000, 1, 10_000_000),
            "outburst_threshold": Input(50.0, 0, 1000),
        },
        outputs=(
            *("actives_per_1000", "outbursts_per_year", "peak_actives_per_1000", "violence_rate"),
            *("arrests_always", "arrests_conditional", "unarrested_always", "unarrested_conditional"),
            *("unarrested_never", "waiting_time"),
        ),
        series=(
            *("actives", "arrests", "jailed", "arrests_map", "unarrested_map"),
            *("hardship", "risk_aversion", "citizen_arrests", "citizen_unarrested"),
        ),
        smallest={"lattice_size": 40, "citizens": 1, "days": 1},
        maps=dict.fromkeys(("arrests_map", "unarrested_map"), ("hardship", "risk aversion")),
        per_agent=("hardship", "risk_aversion", "citizen_arrests", "citizen_unarrested"),
    ),
}


class BuiltinModel(Model):
    builtin: str

    @property
    def definition(self) -> Definition:
        return DEFINITIONS[self.builtin]

    @property
    def label(self) -> str:
        return self.builtin

    def load(self) -> Simulator:
        kernel, timeless = importlib.import_module(self.definition.module), self.definition.timeless
        return lambda params, seed: as_run(kernel.run(self.accepted(params), seed), timeless)

    def accepted(self, params: Mapping[str, Any]) -> dict[str, Any]:
        return self.defaults() | {name: self._accept(name, value, name) for name, value in params.items()}

    def warm_up(self) -> None:
        self.load()(dict(self.definition.smallest), 0)

    def sources(self) -> dict[str, Path]:
        return {name: path for name, path in package_sources(self.definition.module).items() if decides_results(name)}

    def was_fingerprinted(self, fingerprint: str, files: Mapping[str, str]) -> bool:
        return fingerprint == digest(self.identity(), files) and same_revision(files, self.source_digests())

    def defaults(self) -> dict[str, Any]:
        return {name: item.default for name, item in self.definition.inputs.items()}

    def check(self, values: Mapping[str, Sequence[Any]], keys: Mapping[str, str], helpers: Collection[str]) -> None:
        for name, extremes in values.items():
            for value in extremes if self.takes(name) or name not in helpers else ():
                self._accept(name, value, keys[name])

    def takes(self, name: str) -> bool:
        return name in self.definition.inputs

    def known_outputs(self) -> Collection[str]:
        definition = self.definition
        return [*definition.outputs, *(name for name in definition.series if name not in definition.timeless)]

    def known_series(self) -> Collection[str]:
        return self.definition.series

    def _accept(self, name: str, value: Any, key: str) -> Any:
        inputs = self.definition.inputs
        with at(key):
            if name not in inputs:
                raise SwatheError(f"{self.builtin} has no parameter '{name}'. {suggest(name, inputs)}")
            return inputs[name].accept(value)
