"""Errors and intervals of total indices where the truth is known: `sensitivity_accuracy.py [DESIGNS [SEED]]`."""

import sys
import time

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from known_functions import FUNCTIONS

import swathe

CASES = [("Ishigami", 100), ("Ishigami", 200), ("g", 100), ("g", 200), ("g", 500), ("borehole", 100)]
CASES += [("jump", 200), ("ridge", 200), ("corner", 100), ("lognormal", 200)]


def measure(name, size, noise, seed):
    known, began = FUNCTIONS[name], time.perf_counter()
    found = swathe.sensitivity_indices(known.parameters, known.runs(size, noise, seed))
    return {
        "error": np.abs(found["total"] - known.totals).max(skipna=False),
        "inside": ((found["total_low"] <= known.totals) & (known.totals <= found["total_high"])).mean(),
        "half_width": (found["total_high"] - found["total_low"]).median() / 2,
        "seconds": time.perf_counter() - began,
        "metamodel": found.attrs["fits"]["y"]["metamodel"],
    }


if __name__ == "__main__":
    designs, first = map(int, [*sys.argv[1:], *["10", "0"][len(sys.argv) - 1 :]])
    print("function     runs  noise   error  inside  half-width  seconds  usual metamodel")
    with Parallel(-1) as parallel:
        for (name, size), noise in ((case, noise) for case in CASES for noise in (0, 0.1)):
            table = pd.DataFrame(parallel(delayed(measure)(name, size, noise, first + n) for n in range(designs)))
            middle = table.median(numeric_only=True, skipna=False)
            print(
                f"{name:12}{size:5}{noise:7}{middle['error']:8.4f}{table['inside'].mean():8.2f}"
                f"{middle['half_width']:12.4f}{middle['seconds']:9.1f}  {table['metamodel'].mode()[0]}",
                flush=True,
            )
