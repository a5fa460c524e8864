"""The CPU time of the method alone as the budget grows, for three parameters and three outputs."""

import numpy as np
from calibrating import calibrate
from known_functions import box


def model(params, seed):
    a, b, c = params.values()
    return dict(zip("xyz", np.random.default_rng(seed).normal([a + b, a * c, b - c**2], 0.05), strict=True))


for runs in (1000, 10_000, 100_000):
    prior, observed = box(a=(0, 1), b=(0, 1), c=(0, 1)), {"x": 0.9, "y": 0.3, "z": 0.0}
    print(f"{runs:,} runs: {calibrate(prior, model, observed=observed, runs=runs)[1]:.0f} s", flush=True)
