"""The models that ship with swathe: their parameters and ranges, apart from their kernels, which are slow to import."""

import importlib
from collections.abc import Collection, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from swathe.errors import SwatheError, suggest
from swathe.models.base import Model, Run, Simulator, as_run
from swathe.schema import at
from swathe.sources import package_sources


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


class Definition(NamedTuple):
    module: str  # Has `run(params, seed)`, as a user's Python model does.
    inputs: Mapping[str, Input]
    outputs: Sequence[str]
    series: Sequence[str]
    smallest: Mapping[str, Any]  # A run that takes no time once the kernel is compiled.
    maps: Mapping[str, tuple[str, str]] = {}  # Series that are square pictures, and what rises across and up them.


DEFINITIONS = {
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
    ),
}


class BuiltinModel(Model):
    name: str

    @property
    def definition(self) -> Definition:
        return DEFINITIONS[self.name]

    @property
    def label(self) -> str:
        return self.name

    def load(self) -> Simulator:
        kernel, defaults = importlib.import_module(self.definition.module), self.defaults()

        def simulate(params: dict[str, Any], seed: int) -> Run:
            accepted = {name: self._accept(name, value, name) for name, value in params.items()}
            return as_run(kernel.run(defaults | accepted, seed))

        return simulate

    def warm_up(self, simulate: Simulator) -> None:
        simulate(dict(self.definition.smallest), 0)

    def sources(self) -> dict[str, Path]:
        return package_sources(self.definition.module)

    def defaults(self) -> dict[str, Any]:
        return {name: item.default for name, item in self.definition.inputs.items()}

    def check(self, values: Mapping[str, Sequence[Any]], keys: Mapping[str, str], helpers: Collection[str]) -> None:
        for name, extremes in values.items():
            for value in extremes if self.takes(name) or name not in helpers else ():
                self._accept(name, value, keys[name])

    def takes(self, name: str) -> bool:
        return name in self.definition.inputs

    def known_outputs(self) -> Collection[str]:
        return self.definition.outputs

    def known_series(self) -> Collection[str]:
        return self.definition.series

    def _accept(self, name: str, value: Any, key: str) -> Any:
        inputs = self.definition.inputs
        with at(key):
            if name not in inputs:
                raise SwatheError(f"{self.name} has no parameter '{name}'. {suggest(name, inputs)}")
            return inputs[name].accept(value)
