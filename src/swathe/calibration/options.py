"""The `calibration` section of a study file."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PlainValidator, TypeAdapter, ValidationInfo, model_validator

from swathe.errors import SwatheError, counted, suggest
from swathe.schema import Count, ExistingPath, Number, Section, Whole, at
from swathe.space.region import Space

MAX_RUNS, MAX_DRAWS, MAX_NAMES, MAX_PARAMETERS, MAX_VALUES = 1_000_000, 1_000_000, 100, 40, 200_000_000
# The runs made by the end of each round. They do not depend on the budget, so that a larger one extends a smaller.
ROUND_ENDS = (
    25,
    75,
    150,
    250,
    350,
    500,
    750,
    *(n * 10**k for k in range(4) for n in (1000, 1500, 2000, 3000, 5000, 7500)),
)


@dataclass(frozen=True)
class Series:
    steps: tuple[int, ...]  # In rising order.
    values: tuple[float, ...]


Observation = float | bool | str | Series


def _read_observed(given: Any, info: ValidationInfo) -> dict[str, Observation]:
    if isinstance(given, str | os.PathLike) or hasattr(given, "columns"):
        from swathe.calibration.data_files import read_observations  # With pandas, which most jobs need not wait for.

        is_file = isinstance(given, str | os.PathLike)
        given = read_observations(
            TypeAdapter[Path](ExistingPath).validate_python(given, context=info.context) if is_file else given
        )
    if not hasattr(given, "items") or not len(given):
        raise SwatheError("give the data by name, as in {peak: 310}, or a table file.")
    if len(given) > MAX_NAMES:
        raise SwatheError(
            f"there are {len(given):,} names, and the limit is {MAX_NAMES}; return such values as a series."
        )
    observed = {}
    for name, value in given.items():
        with at(name):
            observed[str(name)] = _observation(value)
    return observed


def _observation(given: Any) -> Observation:
    given = given.item() if isinstance(given, np.generic) else given
    if isinstance(given, bool | str):
        return given
    if isinstance(given, int | float) or given is None:
        return _finite(given)
    if not hasattr(given, "__iter__"):
        raise SwatheError("expected a number, a label, or a series as a list or by step.")
    pairs = [(_step(step), value) for step, value in (given.items() if hasattr(given, "items") else enumerate(given))]
    if not (pairs := sorted((step, _finite(value)) for step, value in pairs if value is not None and value == value)):
        raise SwatheError("this series has no value.")
    return Series(*zip(*pairs, strict=True))


def _step(given: Any) -> int:
    if not str(given).removesuffix(".0").isdecimal():
        raise SwatheError(f"a step is a whole number from 0 up, not {given}.")
    return int(float(given))


def _finite(given: Any) -> float:
    if not isinstance(given, int | float | np.number) or not math.isfinite(given):
        raise SwatheError(f"{given!r} is no finite number; leave out what was not observed.")
    return float(given)


class Noise(Section):
    """A normal error of measurement, whose two parts add in squares."""

    sd: Annotated[Number, Field(ge=0)] = 0
    relative: Annotated[Number, Field(ge=0)] = 0


class CalibrationOptions(Section):
    observed: Annotated[dict[str, Any], PlainValidator(_read_observed, json_schema_input_type=Any)]
    runs: Annotated[Whole, Field(ge=0, le=MAX_RUNS)] | None = None
    draws: Annotated[Count, Field(le=MAX_DRAWS)] = 10_000
    noise: dict[str, Noise] = {}

    @model_validator(mode="after")
    def _noise_is_of_numbers(self) -> Self:
        for name in self.noise:
            if name not in self.observed:
                raise SwatheError(f"noise: '{name}' is not observed. {suggest(name, self.observed)}")
            if isinstance(self.observed[name], str | bool):
                raise SwatheError(f"noise: '{name}' is no number.")
        return self

    @property
    def series(self) -> list[str]:
        return [name for name, given in self.observed.items() if isinstance(given, Series)]

    @property
    def round_sizes(self) -> list[int]:
        ends = [end for end in ROUND_ENDS if end < (self.runs or 0)]
        return np.diff([0, *ends, self.runs]).tolist() if self.runs else []

    def check(self, designs: Mapping[str, object], outputs: Sequence[str] | None, space: Space) -> None:
        if len(space.names) > MAX_PARAMETERS:
            raise SwatheError(
                f"there are {len(space.names):,} parameters, and the limit is {MAX_PARAMETERS}; fix some."
            )
        points = sum(len(given.steps) if isinstance(given, Series) else 1 for given in self.observed.values())
        if points * (self.runs or 0) > MAX_VALUES:
            raise SwatheError(
                f"{counted(points, 'observed value')} times {self.runs:,} runs is past the limit of {MAX_VALUES:,}."
            )
        for name in self.observed:
            if name in (*space.names, *space.derived):
                raise SwatheError(f"observed: '{name}' is a parameter; a known value of it goes under 'fixed'.")
            if outputs and name not in (*outputs, *self.series):
                raise SwatheError(f"observed: the model has no output '{name}'. {suggest(name, outputs)}")
