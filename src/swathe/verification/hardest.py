"""The search for the faults that aggregate curves hide best."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swathe.verification.options import DetectorOptions

LAW_RUNS = 100


class Curves(NamedTuple):
    shares: NDArray[np.float64]  # Of the nodes, by run, state and step.
    checksums: NDArray[np.float64]  # Of each run's trace.


def compare_curves(correct: Curves, faulty: Curves) -> dict[str, Any]:
    """For runs with the same seeds. The distance is the root mean square gap between mean shares of nodes."""
    sides = {"correct": correct.shares[:, 1], "faulty": faulty.shares[:, 1]}
    return {
        "distance": np.sqrt(((correct.shares - faulty.shares).mean(axis=0) ** 2).mean()),
        "changed_runs": np.count_nonzero(correct.checksums != faulty.checksums),
        **{f"{side}_mean": shares.mean(axis=0) for side, shares in sides.items()},
        **{f"{side}_sd": shares.std(axis=0) for side, shares in sides.items()},
    }


def fill_slots(searched: pd.DataFrame, options: DetectorOptions) -> pd.DataFrame:
    """The configurations by distance. The hardest get a `slot`; those with a resolution fault are the withheld ones."""
    ranked = searched.sort_values(["distance", "setting", "fault"], ignore_index=True)
    ranked["withheld"], ranked["slot"] = ranked["well_mixed"] > 0, pd.Series(dtype="Int64")
    for withheld, first, count in ((False, 0, options.hardest), (True, options.hardest, options.withheld)):
        rows = ranked.index[(ranked["withheld"] == withheld) & (ranked["changed_runs"] > 0)][:count]
        ranked.loc[rows, "slot"] = first + np.arange(len(rows))
    return ranked


def replicates_of(slot: int, options: DetectorOptions, *, faulty: bool) -> range:
    """Each side of each slot has its own, and all come after those of the search."""
    first = options.search_runs + (2 * slot + faulty) * options.runs
    return range(first, first + options.runs)


def law_replicates(options: DetectorOptions) -> range:
    """Of the correct runs from which `temporal` learns the law. They come after all slots."""
    first = replicates_of(options.hardest + options.withheld, options, faulty=False).start
    return range(first, first + LAW_RUNS)
