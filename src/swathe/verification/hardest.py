"""The search for the faults that aggregate curves hide best."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from swathe.models.outputs import Run
from swathe.verification.options import DetectorOptions


def compare_curves(correct: Sequence[Run], faulty: Sequence[Run]) -> dict[str, Any]:
    """For runs with the same seeds. The distance is the root mean square gap between mean shares of nodes."""
    shares = [
        np.array([list(run.series.values()) for run in runs]) / runs[0].trace.shape[1] for runs in (correct, faulty)
    ]
    summaries: dict[str, Callable[..., Any]] = {"mean": np.mean, "sd": np.std}
    return {
        "distance": np.sqrt(((shares[0] - shares[1]).mean(axis=0) ** 2).mean()),
        "changed_runs": sum(one.trace != other.trace for one, other in zip(correct, faulty, strict=True)),
        **{
            f"{side}_{name}": summary(own[:, 1], axis=0)
            for side, own in zip(("correct", "faulty"), shares, strict=True)
            for name, summary in summaries.items()
        },
    }


def fill_slots(searched: pd.DataFrame, settings: DetectorOptions) -> pd.DataFrame:
    """The configurations by distance. The hardest get a `slot`; those with a resolution fault are the withheld ones."""
    ranked = searched.sort_values(["distance", "setting", "fault"], ignore_index=True)
    ranked["withheld"], ranked["slot"] = ranked["well_mixed"] > 0, pd.Series(dtype="Int64")
    for withheld, first, count in ((False, 0, settings.hardest), (True, settings.hardest, settings.withheld)):
        rows = ranked.index[(ranked["withheld"] == withheld) & (ranked["changed_runs"] > 0)][:count]
        ranked.loc[rows, "slot"] = first + np.arange(len(rows))
    return ranked


def replicates_of(slot: int, settings: DetectorOptions, *, faulty: bool) -> np.ndarray:
    """Each side of each slot has its own, and all come after those of the search."""
    return settings.search_runs + (2 * slot + faulty) * settings.runs + np.arange(settings.runs)
