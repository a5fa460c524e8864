"""From what a model returns to outputs and series. Whatever is neither is named, so that it can be refused."""

import math
from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from swathe.errors import SwatheError

Value = float | str  # Text is a category, and NaN a missing value.
STEP_COLUMNS = ("step", "tick", "timestep", "time_step", "time", "t", "day", "week", "year", "generation")


class Run(NamedTuple):
    outputs: dict[str, Value]
    series: dict[str, NDArray[Any]]
    trace: Any = None  # Node states; `np.asarray` gives them in the shape (steps + 1, nodes).
    unstorable: Mapping[str, str] = {}  # By name, what the model gave that is neither an output nor a series.
    steps: Mapping[str, NDArray[Any]] = {}  # Of the series whose steps the model tells. The others count from 0.


class RunFailedError(RuntimeError):
    """A run failed in a way that the message tells in full."""


class RunCrashedError(RunFailedError):
    """A model's own process died of a signal."""

    def __init__(self, message: str, signal: int) -> None:
        super().__init__(message)
        self.signal = signal


def as_run(result: object, timeless: Collection[str] = ()) -> Run:
    """A series' last value is an output too, except in the `timeless` ones, which do not run over time."""
    if not isinstance(result, dict | Mapping):
        raise RunFailedError(f"the model returned {type(result).__name__}, not a dict of outputs")
    outputs: dict[str, Value] = {}
    series, unstorable, trace = {}, {}, None
    for name, value in _flattened(result, ""):
        if name in outputs or name in series:
            unstorable[name] = "given twice"
        elif type(value) in (float, int):
            outputs[name] = float(value)
        elif (scalar := _scalar(value)) is not None:
            outputs[name] = scalar
        elif (array := _numbers(value)) is not None:
            series[name] = array
            if name not in timeless:
                outputs[name] = float(array[-1]) if len(array) else math.nan
        elif name != "trace":
            unstorable[name] = _description(value)
    if "trace" not in outputs or "trace" in series:
        trace = result.get("trace")
    return Run(outputs, series, trace, unstorable, _steps_of(series) if series else {})


def _steps_of(series: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """A rising series that is named like time gives the steps of those beside it that have its length."""
    steps: dict[str, NDArray[Any]] = {}
    lasts = {name: name.rpartition(".")[2].lower() for name in series}
    for clock in sorted((n for n in series if lasts[n] in STEP_COLUMNS), key=lambda n: STEP_COLUMNS.index(lasts[n])):
        times, prefix = series[clock].astype(float).round(9), clock[: -len(lasts[clock])]  # Sums of 0.1 are inexact.
        if np.isfinite(times).all() and (np.diff(times) > 0).all():
            steps = {n: times for n in series if n.startswith(prefix) and len(series[n]) == len(times)} | steps
    return steps


def refuse_unstorable(unstorable: Mapping[str, str], advice: str) -> None:
    for name, description in unstorable.items():
        raise SwatheError(
            f"the model's result '{name}' is {description}, and swathe stores only numbers, text, None, flat "
            f"sequences of numbers, and dicts of those. Return it in such a form{advice}."
        )


def _flattened(result: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in result.items():
        name = f"{prefix}{key}"
        if type(value) in (float, int) or name == "trace" or not _has_names(value):
            yield name, value
        else:
            yield from _flattened(value, f"{name}.") if len(value) else [(name, None)]


def _has_names(value: Any) -> bool:
    """A mapping, or a pandas Series with text labels, whose last value would be an arbitrary one."""
    if isinstance(value, Mapping):
        return True
    labels = getattr(value, "index", None) if getattr(value, "ndim", 0) == 1 else None
    return labels is not None and len(labels) > 0 and isinstance(labels[0], str)


def _scalar(value: Any) -> Value | None:
    if value is None or type(value).__name__ in ("NAType", "MaskedConstant"):
        return math.nan
    if isinstance(value, str):
        return str.__str__(value).encode(errors="replace").decode()
    if isinstance(value, Real | Decimal | np.bool_):
        return float(value)
    if getattr(value, "shape", None) == () and (array := np.asarray(value)).dtype.kind in "biufU":
        return _scalar(array.item())
    return None


def _numbers(value: Any) -> NDArray[Any] | None:
    if len(getattr(value, "shape", ())) > 1:
        return None
    try:
        array = np.asarray(value)
    except ValueError:  # Ragged lists.
        return None
    if array.ndim != 1:
        return None
    if array.dtype == object:
        items = list(map(_scalar, array))
        return np.array(items) if all(isinstance(item, float) for item in items) else None
    if array.dtype.kind not in "biuf":
        return None
    return np.ma.filled(value.astype(float), np.nan) if hasattr(value, "filled") else array


def _description(value: Any) -> str:
    if len(shape := getattr(value, "shape", ())) > 1:
        return f"a table of shape {' x '.join(map(str, shape))}"
    if isinstance(value, list | tuple | np.ndarray):
        return "a sequence of other things than numbers"
    return f"of the type {type(value).__name__}"
