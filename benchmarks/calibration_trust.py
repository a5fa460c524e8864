"""How often 95% intervals hold a truth drawn from the prior: `calibration_trust.py TRUTHS RUNS [CASE ...]`."""

import sys

import numpy as np
import pandas as pd
from calibrating import calibrate
from joblib import Parallel, delayed
from known_functions import box

import swathe
from swathe.space.region import read_space
from swathe.space.sampling import random_quantiles


def epidemic(params, seed):
    """Agents on a network. Many outbreaks die out at once, and weekends go unreported."""
    infected = np.array(swathe.simulate("sir", params | {"nodes": 500, "steps": 60}, seed).series["infected"], float)
    return {"infected": np.where(np.arange(61) % 7 < 5, infected, np.nan)}


def ricker(params, seed):
    """Wood's (2010) chaotic population, seen through Poisson counts."""
    random, size, sizes = np.random.default_rng(seed), 1.0, []
    for shock in random.normal(0, params["sigma"], 100):
        sizes.append(size := size * np.exp(params["growth"] - size + shock))
    return {"count": random.poisson(params["phi"] * np.array(sizes))}


def awkward(params, seed):
    """Discrete and constrained parameters, heavy tails, zeros, a label, and a region where runs fail."""
    random, (a, b, n) = np.random.default_rng(seed), (params[name] for name in "abn")
    if a > 0.6 and random.random() < 0.9:
        raise OverflowError
    return {
        "wild": 1e6 * (a * (1 + (params["kind"] == "v")) + 0.05 * random.standard_t(2)),
        "count": random.poisson(3 * n * b**2),
        "size": n * np.exp(a + 0.15 * random.normal()),
        "ending": "early" if random.random() < b else "late",
    }


def decay(params, seed):
    """No noise of its own."""
    return {"level": params["start"] * np.exp(-params["rate"] * np.arange(12)) + params["floor"]}


CASES = {
    epidemic: (box(beta=(0.01, 0.15), gamma=(0.05, 0.4)) | {"initial": [1, 2, 3, 4]}, {}),
    ricker: (box(growth=(3, 5), sigma=(0.05, 0.6), phi=(5, 15)), {}),
    awkward: (box(a=(0, 1), b=(0, 1)) | {"n": [1, 2, 3, 4, 5], "kind": ["u", "v"]}, {"constraints": ["a + b < 1.3"]}),
    decay: (box(start=(1, 10), rate=(0.05, 1), floor=(0, 2)), {"noise": {"level": {"sd": 0.1}}}),
}


def trial(model, runs, seed):
    parameters, keys = CASES[model]
    space, random = read_space(parameters, keys.get("constraints", ())), np.random.default_rng(seed)
    prior = pd.DataFrame(space.at_quantiles(random_quantiles(space, 2000, seed)))
    for truth in prior.to_dict("records"):
        try:
            observed = model(truth, int(random.integers(2**31, 2**32)))
            break
        except ArithmeticError:
            continue
    for name, noise in keys.get("noise", {}).items():
        observed[name] = random.normal(observed[name], noise["sd"])
    tables, seconds = calibrate(parameters, model, seed, observed=observed, runs=runs, draws=2000, **keys)
    ends = tables["summary"].dropna(subset="low").set_index("parameter")
    row = {f"holds {name}": end.low <= truth[name] <= end.high for name, end in ends.iterrows()}
    row["width"] = np.mean([(end.high - end.low) / np.ptp(prior[name]) for name, end in ends.iterrows()])
    return row | {"fit passes": tables["checks"]["passed"][0], "seconds": seconds}


if __name__ == "__main__":
    truths, runs = map(int, sys.argv[1:3])
    for model in (model for model in CASES if model.__name__ in (sys.argv[3:] or [model.__name__])):
        table = pd.DataFrame(Parallel(-1)(delayed(trial)(model, runs, seed) for seed in range(truths)))
        print(f"{model.__name__}, {runs} runs:", ", ".join(f"{n} {v:.3g}" for n, v in table.mean().items()), flush=True)
