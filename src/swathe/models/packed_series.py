"""All of a run's series as one, for a comparison. The store keeps series by name, and only a run tells their names."""

import json
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from swathe.models.outputs import Run


def packed(run: Run, outputs: Sequence[str]) -> NDArray[np.float64] | None:
    """Those whose last value is an output: the size of a header, the header with their lengths, and their values."""
    if not (names := [name for name in outputs or run.outputs if name in run.series and name in run.outputs]):
        return None
    header = list(json.dumps({name: len(run.series[name]) for name in names}).encode())
    return np.concatenate([[len(header)], header, *(run.series[name] for name in names)], dtype=float)


def unpacked(values: NDArray[np.float64] | None) -> dict[str, NDArray[np.float64]]:
    if values is None:
        return {}
    start = 1 + int(values[0])
    lengths = json.loads(values[1:start].astype(np.uint8).tobytes())
    return dict(zip(lengths, np.split(values[start:], np.cumsum(list(lengths.values()))[:-1]), strict=True))
