"""The CPU seconds that one core takes to choose a round of an adaptive design, by goal, parameters and runs so far."""

import time
from itertools import product

import numpy as np
import pandas as pd
from adaptive_functions import waves

from swathe.adaptive.rounds import Evidence
from swathe.adaptive.settings import NO_KEYS
from swathe.design.kinds import Adaptive
from swathe.design.sampled import sequence
from swathe.space.region import read_space

GOALS = {
    "fit": {"fit": "y"},
    "boundary": {"boundary": "y > 0"},
    "minimise": {"minimise": "y"},
    "two objectives, a limit and failures": {"minimise": "y", "maximise": "z", "limits": "y + z < 1"},
}

for (size, batch), dimensions, (name, goal) in product([(150, 32), (2000, 400)], [5, 20], GOALS.items()):
    space, random = read_space({f"x{n}": {"min": 0, "max": 1} for n in range(dimensions)}), np.random.default_rng(0)
    points = (runs := pd.DataFrame(sequence(space, "sobol", size, 0, NO_KEYS))).to_numpy().T
    y, z = random.normal([waves(points), waves(points[::-1])], 0.2)
    runs = runs.assign(status=np.where((runs["x0"] > 0.8) & ("limits" in goal), "error", "ok"), y=y, z=z)
    began = time.process_time()
    evidence = Evidence(space, Adaptive(kind="adaptive", runs=size, goal=goal).goal, runs, size, 0, NO_KEYS)
    evidence.forecast(evidence.next_settings(batch))
    print(f"{size} runs, {dimensions} parameters, {name}: {time.process_time() - began:.1f} s", flush=True)
