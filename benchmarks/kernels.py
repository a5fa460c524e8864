"""The speed of Heatbugs and civil violence, beside any other kernels in the folder that SWATHE_YARDSTICKS names.

There, heatbugs.py offers `run(params, seed)`, and civil_violence.py offers `sim(days=, seed=, snap=, ...)`.
"""

from functools import partial

import numpy as np
import pandas as pd
from measuring import CHECKOUT, cpu_seconds, yardsticks

import swathe
from swathe.models.heatbugs.kernel import Parameters
from swathe.space.sampling import random_quantiles
from swathe.study.spaces import load_inputs

CITIES = {  # Days, seeds, the lattice's side, citizens, vision and the density of officers.
    "nominal": (1000, 8, 240, 40_000, 14, 0.01),
    "constant outbursts": (200, 2, 240, 40_000, 14, 0.003),
    "vision 5": (200, 2, 240, 40_000, 5, 0.01),
    "vision 20": (200, 2, 240, 40_000, 20, 0.01),
    "1,000 citizens": (5000, 3, 38, 1000, 14, 0.01),
    "400,000 citizens": (50, 1, 760, 400_000, 14, 0.01),
}


def compare(label, units, cases, ours, theirs):
    """Turn about, so that a drifting machine slows both alike."""
    kernels = [ours, theirs] if theirs else [ours]
    times = np.sum([[cpu_seconds(kernel, case) for kernel in kernels] for case in cases], axis=0) / units * 1e9
    against = f" against {times[1]:,.1f}; {times[1] / times[0]:.2f}x" if theirs else ""
    print(f"{label}: {times[0]:,.1f} ns{against}", flush=True)


def time_heatbugs(other, settings=24, ticks=5000):
    space = load_inputs(CHECKOUT / "config/heatbugs-paper.yaml").space
    rows = pd.DataFrame(space.at_quantiles(random_quantiles(space, settings, seed=0)))
    cases = rows.assign(bug_count=200, ticks=ticks)[list(Parameters._fields)].to_dict("records")
    ours, theirs = partial(swathe.simulate, "heatbugs", seed=1), other and partial(other.run, seed=1)
    for kernel in filter(None, (ours, theirs)):  # Compiles them.
        kernel(cases[0])
    compare("Heatbugs, a tick", settings * ticks, cases, ours, theirs)


def time_civil_violence(other, label, days, seeds, side, citizens, vision, density):
    params = {"lattice_size": side, "citizens": citizens, "citizen_vision": vision, "leo_vision": vision}

    def ours(seed, days=days):
        swathe.simulate("civil_violence", params | {"leo_density": density, "days": days}, seed)

    def theirs(seed, days=days):
        other.sim(L=side, N=citizens, v=vision, w=vision, rho=density, days=days, snap=25, seed=seed)

    for kernel in (ours, theirs) if other else (ours,):
        kernel(0, days=1)
    turns = seeds * days * (citizens + 4 * density * side**2)
    compare(f"Civil violence, {label}, a turn", turns, range(seeds), ours, other and theirs)


if __name__ == "__main__":
    heatbugs, civil_violence = yardsticks("heatbugs", "civil_violence")
    time_heatbugs(heatbugs)
    for label, city in CITIES.items():
        time_civil_violence(civil_violence, label, *city)
