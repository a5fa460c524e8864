"""Whether two makings of one run gave the same."""

from typing import Any

import numpy as np

from swathe.errors import SwatheError
from swathe.models.outputs import Run

ROUNDING = 1e-9  # Linear algebra rounds a row differently in matrices of different sizes.


class DependentRunsError(SwatheError):
    """A run's result depends on other runs. Only a few are checked, so none of the model's can be trusted."""


def differing(one: Run, other: Run) -> list[str]:
    """The outputs and series that differ by more than rounding, or that only one has."""
    ours, theirs = ({**run.outputs, **run.series} for run in (one, other))
    return [name for name in {**ours, **theirs} if not _same(ours.get(name, ""), theirs.get(name, ""))]


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, str) or isinstance(b, str):
        return type(a) is type(b) and a == b
    return np.shape(a) == np.shape(b) and np.allclose(a, b, rtol=ROUNDING, atol=0, equal_nan=True)
