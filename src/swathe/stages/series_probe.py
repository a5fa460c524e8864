"""Recording the series that a model gives, though the study does not name them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swathe.files.digests import digest
from swathe.models.base import Model, Simulator
from swathe.models.outputs import Run
from swathe.study.probe import Probe
from swathe.study.study import Study

PACKED = "(other series)"


def with_all_series(study: Study, model: Model, role: str) -> Study:
    """The study of this model, which also keeps the series `PACKED`: all those whose last value is an output."""
    outputs, series = study.options.outputs, study.options.series
    name = f"series {digest(sorted(outputs), sorted(series.keep))}"
    probe = SeriesProbe(name, model, role=role, outputs=outputs, kept=series.keep)
    options = study.options.model_copy(update={"series": series.model_copy(update={"keep": [*series.keep, PACKED]})})
    return replace(study, options=options).probed(probe)


@dataclass(frozen=True, kw_only=True)
class SeriesProbe(Probe):
    """The store keeps series by name, and names are known only once a run is made. So they go in as one series."""

    outputs: Sequence[str]  # Empty for all.
    kept: Sequence[str]

    def load(self) -> Simulator:
        simulate: Any = self.model.load()

        def packing(params: dict[str, Any], seed: int) -> Run:
            return self._packed(simulate(params, seed))

        # For a batch model.
        vars(packing)["together"] = lambda columns, seeds: list(map(self._packed, simulate.together(columns, seeds)))
        return packing

    def _packed(self, run: Run) -> Run:
        """The size of a header, the header with each series' name and length, and then their values."""
        if not run.outputs and not run.series:
            return run
        names = [n for n in self.outputs or run.outputs if n in run.series and n in run.outputs and n not in self.kept]
        header = list(json.dumps({name: len(run.series[name]) for name in names}).encode())
        packed = np.concatenate([[len(header)], header, *(run.series[name] for name in names)], dtype=float)
        return run._replace(series=run.series | {PACKED: packed})


def unpacked(packed: NDArray[np.float64] | None) -> dict[str, NDArray[np.float64]]:
    """A failed run has None."""
    if packed is None:
        return {}
    start = 1 + int(packed[0])
    lengths = json.loads(packed[1:start].astype(np.uint8).tobytes())
    return dict(zip(lengths, np.split(packed[start:], np.cumsum(list(lengths.values()))[:-1]), strict=False))
