"""How often paired intervals hold the truth, and what pairing saves: `scenario_accuracy.py [TRIALS]`."""

import sys
import tempfile

import numpy as np
import pandas as pd

import swathe

RANGE, GRID = {"min": 0, "max": 1}, [0.25, 0.5, 0.75]
# The other parameter, settings, replicates, a run from it, the policy and a shared draw, and the true difference.
CASES = {
    "normal": (RANGE, 30, 2, lambda x, act, u, own: x + act * x + u + own - 0.5, 0.5),
    "8 settings": (RANGE, 8, 1, lambda x, act, u, own: x + act * x + u + own, 0.5),
    "skewed": (RANGE, 40, 1, lambda x, act, u, own: (1 + act) * np.log(u) ** 2, 2),
    "yes or no": (RANGE, 40, 2, lambda x, act, u, own: 1.0 * (u < x * (1 - 0.2 * act)), -0.1),
    "rare changes": (RANGE, 50, 1, lambda x, act, u, own: 1.0 * (u < 0.5 - 0.02 * act), -0.02),
    "factorial": (GRID, 3, 4, lambda x, act, u, own: act * x - np.log(own) + u, 0.5),
    "failures": (RANGE, 60, 1, lambda x, act, u, own: np.where(act & (x > 0.85), np.nan, act * x + own), 0.5),
    "no difference": (RANGE, 100, 2, lambda x, act, u, own: x + u + own, 0),
}
BUILT_IN = [
    ("sir", {"initial": 5}, "beta", [0.03, 0.027], "final_size"),
    ("sir", {"initial": 5}, "beta", [0.03, 0.015], "final_size"),
    ("cascade", {"initial": 5, "tolerance_sd": 0.15}, "tolerance", [0.4, 0.42], "final_size"),
]


def coverage(trials):
    for name, (parameter, settings, replicates, run, truth) in CASES.items():
        held, wrong, flips = [], 0, 0
        for seed in range(trials):
            random = np.random.default_rng(seed)
            x = (random.random(settings) if parameter is RANGE else np.array(GRID)).repeat(replicates)
            runs = pd.DataFrame({"x": np.tile(x, 2), "act": np.repeat([False, True], len(x))})
            runs["y"] = run(runs["x"], runs["act"], np.tile(random.random(len(x)), 2), random.random(len(runs)))
            try:
                tables = swathe.scenario_tables(
                    {"x": parameter, "act": [False, True]}, runs, "y", by="act", better="higher"
                )
            except swathe.SwatheError:  # Too many runs failed.
                continue
            contrast, winner = tables["contrasts"].iloc[1], tables["winners"].iloc[0]
            held.append(contrast["low"] <= truth <= contrast["high"])
            wrong += winner["settled"] and np.sign(contrast["difference"]) != np.sign(truth)
            flips += len(tables["flips"]) > 0
        print(f"{name}: {np.mean(held):.1%} of {len(held)} hold; {wrong} false winners, {flips} flips", flush=True)


def pairing():
    for model, fixed, policy, levels, output in BUILT_IN:
        study = {"model": model, "fixed": fixed, "parameters": {policy: levels}, "replicates": 400}
        study |= {"designs": {"all": {"kind": "factorial"}}}
        variances = []
        for seeds in ([], [policy]):
            with tempfile.TemporaryDirectory() as results:
                campaign = swathe.Campaign(study | {"common_seeds": seeds}, name="pairs", results=results)
                runs = campaign.evaluate([{policy: level} for level in levels])
            variances.append(runs.pivot(index="replicate", columns=policy, values=output).diff(axis=1).var().iloc[1])
        print(f"{model}, {output} at {policy} = {levels}: {variances[0] / variances[1]:.1f} times fewer runs")


if __name__ == "__main__":
    coverage(int(sys.argv[1]) if sys.argv[1:] else 200)
    pairing()
