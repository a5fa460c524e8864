"""A Python model that makes many runs in one call: `run(params: dict of arrays, seeds: array) -> dict of arrays`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swathe.errors import SwatheError
from swathe.models.agreement import DependentRunsError, differing
from swathe.models.outputs import Run, RunFailedError, as_run


class BatchSimulator:
    """`call` is the model, with its generators seeded by the last argument."""

    def __init__(self, call: Callable[[Any, Any, int], Any]) -> None:
        self._call, self._checked = call, 0

    def __call__(self, params: dict[str, Any], seed: int) -> Run:
        return self._runs({name: [value] for name, value in params.items()}, [seed])[0]

    def together(self, columns: Mapping[str, Sequence[Any]], seeds: Sequence[int]) -> list[Run]:
        """Two rows of the first batch, and of each that is much larger, are also run alone and must agree."""
        runs = self._runs(columns, seeds)
        if len(runs) > max(1, 4 * self._checked):
            for row in {len(runs) - 1, (len(runs) - 1) // 2}:
                alone = self({name: values[row] for name, values in columns.items()}, seeds[row])
                for name in differing(alone, runs[row]):
                    raise DependentRunsError(
                        f"with batch: true, a run must not depend on the others in its batch, but '{name}' of the run "
                        f"with seed {seeds[row]} differs when that is made alone. Draw each row's random numbers from "
                        "its own seed, and compute nothing across rows."
                    )
            self._checked = len(runs)
        return runs

    def _runs(self, columns: Mapping[str, Sequence[Any]], seeds: Sequence[int]) -> list[Run]:
        result = self._call({name: _as_array(values) for name, values in columns.items()}, np.array(seeds), seeds[0])
        if not hasattr(result, "items"):
            raise RunFailedError(f"the model returned {type(result).__name__}, not a dict of arrays")
        if (
            type(result) is dict
            and result
            and all(isinstance(name, str) and _holds_numbers(result[name], len(seeds)) for name in result)
        ):
            rows = zip(*(values.astype(float).tolist() for values in result.values()), strict=True)
            return [Run(dict(zip(result, row, strict=False)), {}) for row in rows]
        return list(map(as_run, _by_row(result, len(seeds), "")))


def _holds_numbers(values: Any, rows: int) -> bool:
    return type(values) is np.ndarray and values.shape == (rows,) and values.dtype.kind in "biuf"


def _as_array(values: Sequence[Any]) -> NDArray[Any]:
    kinds = set(map(type, values))
    if kinds <= {int, float} or kinds in ({bool}, {str}):
        return np.array(values)
    return np.fromiter(values, object, len(values))


def _by_row(result: Any, rows: int, prefix: str) -> list[dict[str, Any]]:
    columns = {}
    for name, values in result.items():
        if isinstance(values, Mapping):
            columns[name] = _by_row(values, rows, f"{prefix}{name}.")
        elif isinstance(values, str) or not bool(np.iterable(values)) or len(values) != rows:
            raise SwatheError(
                f"with batch: true, the model's result '{prefix}{name}' must have one entry for each seed."
            )
        else:
            flat = isinstance(values, np.ndarray) and values.ndim == 1
            columns[name] = values.tolist() if flat else list(getattr(values, "values", values))
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)] or [{}] * rows
